"""A real gunicorn on a free loopback port."""

import os
import re
import signal
import socket
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

import psutil
import requests
from requests.adapters import HTTPAdapter

from tests.support.forking import ForkedCommand
from tests.support.instance import ServedInstance, bearer

CHECKOUT = Path(__file__).parents[2]
DOORKEEP = [sys.executable, "-m", "doorkeep"]
GUNICORN = [sys.executable, "-m", "gunicorn", "wsgi:app"]


def eventually(condition, seconds=60):
    """The first true result of `condition`."""
    give_up_at = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < give_up_at, f"{condition} did not come true in {seconds} s"
        time.sleep(0.01)
    return result


def free_port():
    """For a program that cannot take port 0 and say which it got."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


class _FromAddress(HTTPAdapter):
    def __init__(self, address):
        self._address = address
        super().__init__()

    def init_poolmanager(self, *arguments, **options):
        super().init_poolmanager(*arguments, source_address=(self._address, 0), **options)


def new_session(source=None, verify=True):
    """`source` is the loopback address to call from, which makes it another peer."""
    session = requests.Session()
    session.trust_env = False
    session.verify = verify
    for scheme in ("http://", "https://") if source else ():
        session.mount(scheme, _FromAddress(source))
    return session


class Server(ServedInstance):
    def __init__(self, folder):
        super().__init__(folder)
        self.verify = True
        self.process = None
        self._log_file = folder.with_suffix(".log")

    def launch(self, command=None, *, env=None, cwd=None):
        """Start without waiting. By default `doorkeep serve` on any free port, which is forked.

        A test of Python's own start, such as of what it imports, has to name its command.
        """
        env = {**os.environ, "DOORKEEP_INSTANCE": str(self.folder), **(env or {})}
        cwd = cwd or self.folder.parent
        if command is None:
            self.process = ForkedCommand(["serve", "--port", "0"], env, cwd, self._log_file)
            return self
        with self._log_file.open("w") as log:
            self.process = subprocess.Popen(
                list(map(str, command)),
                env=env,
                cwd=cwd,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        return self

    def start(self, command=None, **options):
        self.launch(command, **options)
        self.url = self.await_log(r"Serving .* at (\S+)\n")[1]
        self.port = urlsplit(self.url).port
        return self

    def failure(self, command=None, **options):
        """The output of a start that has to fail."""
        assert self.launch(command, **options).process.wait(60) != 0
        assert "Traceback" not in self.log
        return self.log

    @property
    def log(self):
        return self._log_file.read_text()

    def await_log(self, pattern, seconds=120):
        def look():
            running = self.process.poll() is None
            found = re.search(pattern, self.log)
            assert found or running, self.log
            return found

        return eventually(look, seconds)

    def reload(self):
        """Send SIGHUP and return the line that tells how it went."""
        done = len(re.findall("Reload", self.log))
        self.process.send_signal(signal.SIGHUP)
        return eventually(lambda: re.findall(r"Reload.*\n", self.log)[done:])[0]

    @property
    def workers(self):
        return psutil.Process(self.process.pid).children()

    def request(self, method, path, key=None, *, source=None, headers=None, **options):
        headers = {**(bearer(key) if key else {}), **(headers or {})}
        options.setdefault("timeout", 60)
        with new_session(source, self.verify) as session:
            return session.request(method, self.url + path, headers=headers, **options)

    def stop(self):
        self.process.terminate()
        return self.process.wait(60)

    def kill(self):
        """`kill -9` for the master and its workers."""
        if self.process and self.process.returncode is None:
            with suppress(ProcessLookupError):
                os.killpg(self.process.pid, signal.SIGKILL)
            self.process.kill()  # in case it has no group of its own yet
            self.process.wait()


def open_connections(server):
    connections = server.workers[0].net_connections()
    return [each for each in connections if each.status != "LISTEN"]
