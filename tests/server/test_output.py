"""The log on a pipe, a socket or a terminal."""

import os
import pty
import re
import signal
import socket
import subprocess
import threading
from contextlib import suppress

import psutil
import pytest
from hypothesis import given
from hypothesis import strategies as st

from doorkeep.server.output_backlog import OutputBacklog
from tests.support.raw import connect, head, read_to_end
from tests.support.server import CHECKOUT, DOORKEEP, GUNICORN, eventually

DROPPED = re.compile(rb"Dropped (\d+) lines")
OPENERS = {
    "pipe": os.pipe,
    "socket": lambda: [end.detach() for end in socket.socketpair()],
    "terminal": pty.openpty,
}


class Output:
    """Nothing reads it until `flow`."""

    def __init__(self, kind):
        self._outlet, self.inlet = OPENERS[kind]()
        self.data = bytearray()
        self._reader = threading.Thread(target=self._read, daemon=True)

    def fill(self):
        os.set_blocking(self.inlet, False)
        with suppress(BlockingIOError):
            while True:
                os.write(self.inlet, b"\n" * 512)
        os.set_blocking(self.inlet, True)
        return self

    def flow(self):
        self._reader.start()

    def to_the_end(self):
        self._reader.join(60)
        return self.data

    def _read(self):
        with suppress(OSError):  # how a terminal ends
            while piece := os.read(self._outlet, 65_536):
                self.data += piece
        os.close(self._outlet)


def launch(server, output, command=(*DOORKEEP, "serve", "--port", "0")):
    server.process = subprocess.Popen(
        command,
        env={**os.environ, "DOORKEEP_INSTANCE": str(server.folder)},
        cwd=CHECKOUT,
        stdout=output.inlet,
        stderr=output.inlet,
        start_new_session=True,
    )
    os.close(output.inlet)
    return server


def await_ready(server):
    (listener,) = eventually(lambda: psutil.Process(server.process.pid).net_connections("tcp"))
    server.port = listener.laddr.port
    server.url = f"http://127.0.0.1:{server.port}"
    eventually(lambda: server.get("/ready").ok)
    return server


def ask(server, times):
    request = {"start": "GET /health HTTP/1.1", "length": None}
    with connect(server) as connection:
        last = head(server, None, "Connection: close", **request)
        connection.sendall(head(server, **request) * (times - 1) + last)
        assert read_to_end(connection).count(b"HTTP/1.1 200") == times


@pytest.mark.parametrize("kind", OPENERS)
def test_a_log_that_nobody_reads_holds_up_no_start_request_reload_or_stop(make_server, kind):
    server = await_ready(launch(make_server(), Output(kind).fill()))
    ask(server, 600)
    server.workers[0].kill()  # of which gunicorn's master tells
    server.configure({**server.settings, "title": "Reloaded"})
    assert server.get("/health", headers={"Host": "warned.example"}).status_code == 400
    server.process.send_signal(signal.SIGHUP)
    eventually(lambda: "Reloaded" in server.get("/openapi.json").text)
    assert server.stop() == 0


def test_a_log_that_nobody_reads_does_not_keep_a_failed_start_alive(make_server):
    server = launch(make_server(access={"token": "env:UNSET"}), Output("pipe").fill())
    assert server.process.wait(60) == 1


def test_dropped_lines_are_counted_and_a_stop_loses_none(make_server):
    output = Output("pipe")
    server = await_ready(launch(make_server(), output, [*GUNICORN, "-b", "127.0.0.1:0"]))
    for _ in range(12):
        ask(server, 1000)
    output.flow()
    dropped = int(eventually(lambda: DROPPED.search(output.data))[1])
    ask(server, 1000)
    assert server.stop() == 0
    lines = re.findall(rb"(?m)^\S+ id=\w{32} .* route=/health .* ms=[\d.]+$", output.to_the_end())
    assert 0 < dropped == 13_000 - len(lines)
    assert len(DROPPED.findall(output.data)) == 1


def test_a_stop_waits_for_a_reader_that_is_behind(make_server):
    output = Output("pipe")
    server = await_ready(launch(make_server(), output))
    ask(server, 1000)
    (worker,) = server.workers
    server.process.terminate()
    eventually(lambda: not worker.is_running())
    output.flow()
    assert output.to_the_end().count(b"route=/health") == 1000


@given(st.lists(st.integers(-60, 40).filter(bool), max_size=60))
def test_however_lines_are_written_and_read_each_is_passed_on_whole_or_counted(steps):
    lines = [b"line %d\n" % number for number in range(100)]
    unwritten, passed_on, backlog = b"".join(lines), b"", OutputBacklog(200)
    backlog.end()  # so that peeking does not wait
    for step in [*(step * 3 if step > 0 else step for step in steps), 1000, *[-1000] * 3]:
        if step > 0 and unwritten:
            backlog.add(unwritten[:step])
            unwritten = unwritten[step:]
        elif step < 0:
            passed_on += (piece := backlog.peek(-step))
            backlog.remove(len(piece))
    position = 0
    for line in passed_on.splitlines(keepends=True):
        notice = DROPPED.search(line)
        assert notice or line == lines[position]
        position += int(notice[1]) if notice else 1
    assert position == len(lines)


def test_an_endless_line_is_not_kept():
    backlog = OutputBacklog(200)
    for _ in range(100):
        backlog.add(b"x" * 100)
    assert len(backlog.peek(10_000)) < 600
