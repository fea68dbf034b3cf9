"""The instance's service as `gunicorn wsgi:app` and the `flask` command find it."""

import os
import sys
import threading
from collections.abc import Iterable
from functools import partial
from wsgiref.types import StartResponse, WSGIEnvironment

from flask import Flask

from doorkeep.access.commands import access
from doorkeep.config.instance import find_instance
from doorkeep.config.loading import load_config
from doorkeep.errors import ConfigError
from doorkeep.server.launch_spec import LaunchSpec


class InstanceApp(Flask):
    """Reads nothing until it is served, so `flask access` works whatever state the models are in.

    doorkeep's worker takes `spec` and builds the service anew for each reload. Called directly, as
    by `flask run` or a test client, this builds it once.
    """

    def __init__(self) -> None:
        under_gunicorn = os.environ.get("SERVER_SOFTWARE", "").startswith("gunicorn")
        if under_gunicorn and "doorkeep.server.worker" not in sys.modules:
            raise ConfigError("doorkeep needs its gunicorn.conf.py. Name it with -c.")
        super().__init__("doorkeep", static_folder=None, instance_path=str(find_instance()))
        self.spec = LaunchSpec(partial(load_config, find_instance()))
        self.cli.add_command(access)
        self._started: Flask | None = None
        self._lock = threading.Lock()

    def wsgi_app(self, environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        from doorkeep.webapp.factory import started_app

        with self._lock:
            self._started = self._started or started_app(self.spec.read_config())
        return self._started(environ, start_response)
