"""One configuration as a worker serves it. A reload makes the next one beside it."""

import gc
from collections.abc import Sequence
from typing import Self

from doorkeep.config.exposure import check_servable
from doorkeep.config.service import Config
from doorkeep.scheduling.waiting import in_thread
from doorkeep.server.tls import server_context
from doorkeep.webapp.factory import create_app
from doorkeep.webapp.service import Overrides


class LoadedApp:
    """Each request holds its app in a `with` block, so that it outlives the reload."""

    def __init__(self, config: Config, overrides: Overrides, hosts: Sequence[str]) -> None:
        check_servable(config, hosts)
        self.config = config
        self.tls = server_context(config)
        self.app = create_app(config, overrides)
        self.service = self.app.service
        self._requests = 0
        self._retired = False

    def open(self, *, store_may_be_down: bool = False) -> Self:
        self.service.open(store_may_be_down=store_may_be_down)
        return self

    def load_models(self) -> Self:
        self.service.load_models()
        return self

    def retire(self) -> None:
        self._retired = True
        self._close_if_unused()

    def __enter__(self) -> Self:
        self._requests += 1
        return self

    def __exit__(self, *_: object) -> None:
        self._requests -= 1
        if self._retired:
            self._close_if_unused()

    def _close_if_unused(self) -> None:
        if not self._requests:
            in_thread(self._close)

    def _close(self) -> None:
        self.service.close()
        del self.app, self.service
        gc.collect()  # an app is full of cycles, and they hold the old weights
