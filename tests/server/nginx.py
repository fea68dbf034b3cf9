"""nginx, running the manual's recipe."""

import os
import shutil
import subprocess
from contextlib import contextmanager

from tests.support.manual import examples
from tests.support.server import eventually

NGINX = shutil.which("nginx", path=f"{os.environ['PATH']}:/usr/sbin")


@contextmanager
def running_nginx(folder, listen, backend, prefix=()):
    """`folder` has the TLS files, and `prefix` goes before the command."""
    (recipe,) = examples("docs/deployment.md", "nginx")
    recipe = recipe.replace("127.0.0.1:8000", backend).replace(" 443", f" {listen}")
    recipe = recipe.replace("/etc/ssl/doorkeep", str(folder))
    kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    scratch = "".join(f"{kind}_temp_path {kind};" for kind in kinds)
    (folder / "nginx.conf").write_text(
        "daemon off; master_process off; pid nginx.pid; events {}"
        f"http {{ access_log off; {scratch}\n{recipe} }}"
    )
    command = [*prefix, NGINX, "-p", folder, "-c", "nginx.conf", "-e", "stderr"]
    with subprocess.Popen(command) as nginx:
        try:
            # It writes this once it listens.
            eventually((folder / "nginx.pid").exists, seconds=20)
            yield
        finally:
            nginx.terminate()
