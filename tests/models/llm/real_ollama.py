"""A real Ollama on loopback, serving SmolLM2-135M-Instruct or another small model."""

import os
import shutil
import signal
import subprocess
import time
from contextlib import contextmanager, suppress

import pytest
import requests

from tests.support.server import free_port

MODEL = "smol"
CONTEXT_TOKENS = 512

_WEIGHTS = "HuggingFaceTB/SmolLM2-135M-Instruct"
_FILES = ["config.json", "model.safetensors", "tokenizer.json", "tokenizer_config.json"]
_TEMPLATE = """{{- if .Tools }}<|im_start|>system
Tools: {{ range .Tools }}{{ .Function.Name }} {{ end }}<|im_end|>
{{ end }}{{- range .Messages }}<|im_start|>{{ .Role }}
{{ .Content }}{{ if .ToolCalls }}Call:{{ range .ToolCalls -}}
{{ " " }}{{ .Function.Name }} {{ .Function.Arguments }}
{{- end }}{{ end }}<|im_end|>
{{ end }}<|im_start|>assistant
"""
_MODELFILE = f'''FROM .
TEMPLATE """{_TEMPLATE}"""
PARAMETER stop <|im_end|>
PARAMETER num_ctx {CONTEXT_TOKENS}
PARAMETER num_thread 1
'''


def serving_smollm(folder):
    return serving(folder, MODEL, _model_folder)


@contextmanager
def serving(folder, name, write_source):
    """Yields the server's address. Everything that it writes stays in `folder`."""
    if not shutil.which("ollama"):
        pytest.skip("needs `ollama` on PATH; .ci/install-ollama installs it")
    url = f"http://127.0.0.1:{free_port()}"
    env = {
        "PATH": os.environ["PATH"],
        "HOME": str(folder),
        "OLLAMA_HOST": url,
        "OLLAMA_NO_CLOUD": "1",
    }
    with (folder / "ollama.log").open("wb") as log:
        server = subprocess.Popen(
            ["ollama", "serve"], env=env, stdout=log, stderr=log, start_new_session=True
        )
    try:
        source = write_source(folder / "source")
        _await_start(url, server)
        subprocess.run(["ollama", "create", name], cwd=source, env=env, check=True)
        yield url
    finally:
        with suppress(ProcessLookupError):
            os.killpg(server.pid, signal.SIGKILL)
        server.wait()
        # pytest keeps its last temporary folders, and these hold the weights several times over.
        for bulky in ("source", ".ollama"):
            shutil.rmtree(folder / bulky, ignore_errors=True)


def copy_from_hub(repository, folder):
    from huggingface_hub import hf_hub_download

    folder.mkdir()
    for name in _FILES:
        # Ollama refuses the symbolic links of which the download cache is made.
        shutil.copyfile(hf_hub_download(repository, name), folder / name)


def _model_folder(folder):
    copy_from_hub(_WEIGHTS, folder)
    (folder / "Modelfile").write_text(_MODELFILE)
    return folder


def _await_start(url, server):
    deadline = time.monotonic() + 60
    while server.poll() is None and time.monotonic() < deadline:
        with suppress(requests.ConnectionError):
            requests.get(url, timeout=60)
            return
        time.sleep(0.05)
    pytest.fail("Ollama did not start; see ollama.log in the test's folder")
