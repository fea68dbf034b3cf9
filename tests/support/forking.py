"""A doorkeep command, forked from a process that has done the imports: most of a start."""

import atexit
import multiprocessing
import os
import subprocess
import sys

from doorkeep.cli import main

_FORKS = multiprocessing.get_context("forkserver")
_FORKS.set_forkserver_preload(
    [
        __name__,
        "doorkeep.cli.serve",
        "doorkeep.models.llm.model",
        "doorkeep.models.tabular.model",
        "doorkeep.server.master",
        "doorkeep.server.worker_loop",
        "doorkeep.webapp.factory",
    ]
)


class ForkedCommand:
    """Like a `Popen` in a session of its own, with all its output in `log_file`."""

    def __init__(self, arguments, env, cwd, log_file):
        log_file.write_bytes(b"")
        self._process = _FORKS.Process(target=_run, args=(arguments, env, cwd, log_file))
        self._process.start()
        self.pid = self._process.pid
        self.terminate, self.kill = self._process.terminate, self._process.kill

    def poll(self):
        return self._process.exitcode

    returncode = property(poll)

    def wait(self, timeout=None):
        self._process.join(timeout)
        if self.poll() is None:
            raise subprocess.TimeoutExpired("doorkeep", timeout)
        return self.poll()

    def send_signal(self, number):
        os.kill(self.pid, number)


def _run(arguments, env, cwd, log_file):
    os.setsid()
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(env)
    with log_file.open("ab") as log:
        for stream in (sys.stdout, sys.stderr):
            os.dup2(log.fileno(), stream.fileno())
    sys.argv = ["doorkeep", *arguments]
    try:
        main()
    finally:
        atexit._run_exitfuncs()  # multiprocessing leaves without them
