"""Running gunicorn in the foreground of this process."""

import signal
import sys
import threading

from doorkeep.errors import ConfigError, DoorkeepError
from doorkeep.server.launch_spec import LaunchSpec


def serve(spec: LaunchSpec) -> None:
    """Returns once the service has been stopped with SIGTERM or Ctrl+C."""
    if sys.platform == "win32":
        raise DoorkeepError("gunicorn does not run on native Windows. Serve from WSL.")
    if threading.current_thread() is not threading.main_thread():
        raise DoorkeepError("serve() handles signals, so it must run in the main thread.")
    from gunicorn.app.base import BaseApplication
    from gunicorn.arbiter import Arbiter

    from doorkeep.server.master import StartFailed, gunicorn_settings

    settings = gunicorn_settings(spec.read_config())

    class Application(BaseApplication):  # type: ignore[misc]
        def load_config(self) -> None:
            for name, value in settings.items():
                self.cfg.set(name, value)

        def load(self) -> LaunchSpec:
            return spec

    handlers = {number: signal.getsignal(number) for number in (*Arbiter.SIGNALS, signal.SIGCHLD)}
    blocked = signal.pthread_sigmask(signal.SIG_BLOCK, ())
    sys.stdout.flush()  # or each worker would print again what is still buffered
    try:
        Application().run()
    except StartFailed as failure:
        raise ConfigError(failure.message) from None
    except SystemExit as leaving:
        if leaving.code:
            raise
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
        signal.pthread_sigmask(signal.SIG_SETMASK, blocked)
