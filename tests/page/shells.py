"""Running an example the way a reader who pasted it would."""

import ast
import io
import json
import os
import shutil
import subprocess
from contextlib import redirect_stdout
from unittest import mock

_SHELLS = {
    "curl": ["bash"],
    "PowerShell": ["pwsh", "-NoProfile", "-NonInteractive", "-Command", "-"],
}
# PowerShell joins in wherever it is installed.
LANGUAGES = ["curl", "Python", *(["PowerShell"] if shutil.which("pwsh") else [])]
CLIENTS = ["OpenAI", "Anthropic"]


def output_of(language, example, key=None):
    variables = {
        "DOORKEEP_KEY": key or "",
        "no_proxy": "*",
        "NO_PROXY": "127.0.0.1",
        "POWERSHELL_TELEMETRY_OPTOUT": "1",
        "POWERSHELL_UPDATECHECK": "Off",
        "TERM": "dumb",
    }
    with mock.patch.dict(os.environ, variables):
        return _in_shell(language, example) if language in _SHELLS else _in_python(example)


def _in_shell(language, example):
    script = f"{example}\n\n".encode()
    done = subprocess.run(_SHELLS[language], input=script, capture_output=True, timeout=120)
    assert done.returncode == 0, done.stderr.decode()
    return done.stdout.decode()


def _in_python(example):
    """In this process, since importing a client takes far longer than using it."""
    with redirect_stdout(io.StringIO()) as output:
        exec(example, {"__name__": "__main__"})
    return output.getvalue()


def run_example(language, example, key=None):
    """The reply that the example prints."""
    printed = output_of(language, example, key)
    return ast.literal_eval(printed) if language == "Python" else json.loads(printed)
