"""Running an example the way a reader who pasted it would."""

import ast
import json
import os
import shutil
import subprocess
import sys

_COMMANDS = {
    "curl": ["bash"],
    "Python": [sys.executable, "-"],
    "PowerShell": ["pwsh", "-NoProfile", "-NonInteractive", "-Command", "-"],
}
# PowerShell joins in wherever it is installed.
LANGUAGES = ["curl", "Python", *(["PowerShell"] if shutil.which("pwsh") else [])]


def output_of(language, example, key=None):
    environment = os.environ | {
        "DOORKEEP_KEY": key or "",
        "no_proxy": "*",
        "NO_PROXY": "127.0.0.1",
        "POWERSHELL_TELEMETRY_OPTOUT": "1",
        "POWERSHELL_UPDATECHECK": "Off",
        "TERM": "dumb",
    }
    done = subprocess.run(
        _COMMANDS[language],
        input=f"{example}\n\n".encode(),
        env=environment,
        capture_output=True,
        timeout=120,
    )
    assert done.returncode == 0, done.stderr.decode()
    return done.stdout.decode()


def run_example(language, example, key=None):
    """The reply that the example prints."""
    printed = output_of(language, example, key)
    return ast.literal_eval(printed) if language == "Python" else json.loads(printed)
