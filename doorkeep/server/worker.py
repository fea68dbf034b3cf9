"""doorkeep's gunicorn worker: one event loop that runs the WSGI app in a greenlet per connection.

gunicorn's threaded worker lets two idle clients freeze it, and gevent must patch `ssl` before the
owner's script imports it. The master imports this module, so the heavy imports wait for the fork.
"""

import signal
from typing import Any

from gunicorn.workers.base import Worker

from doorkeep.server.launch_spec import LaunchSpec
from doorkeep.server.shared_state import SharedState

STOP_SIGNALS = (signal.SIGTERM, signal.SIGINT, signal.SIGQUIT)
HANDLED_SIGNALS = (*STOP_SIGNALS, signal.SIGHUP)


class DoorkeepWorker(Worker):  # type: ignore[misc]
    # Set by the master before the fork.
    shared_state: SharedState

    def init_signals(self) -> None:
        """`HANDLED_SIGNALS` stay blocked, as the master left them, until the loop runs."""
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        signal.signal(signal.SIGABRT, signal.SIG_DFL)
        signal.signal(signal.SIGUSR1, self.handle_usr1)

    def run(self) -> None:
        import uvloop

        from doorkeep.server.worker_loop import WorkerLoop

        application: Any = self.wsgi
        spec = application if isinstance(application, LaunchSpec) else application.spec
        loop = uvloop.new_event_loop()
        raise SystemExit(loop.run_until_complete(WorkerLoop(self, spec).run()))
