"""Other projects' clients, which have a virtualenv of their own."""

import os
import subprocess

import pytest

PYTHON = os.environ.get("DOORKEEP_TEST_FRAMEWORKS")
NO_TELEMETRY = {
    "OPENAI_AGENTS_DISABLE_TRACING": "1",
    "LANGSMITH_TRACING": "false",
    "OTEL_SDK_DISABLED": "true",
}

needs_frameworks = pytest.mark.skipif(
    not PYTHON, reason="needs DOORKEEP_TEST_FRAMEWORKS, a Python from .ci/install-frameworks"
)


def run_frameworks(*arguments, env):
    """What that Python printed."""
    command, env = [PYTHON, "-I", *map(str, arguments)], {**NO_TELEMETRY, **env}
    done = subprocess.run(command, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout
