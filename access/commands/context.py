"""The store and settings that an owner's command works with."""

from contextlib import closing
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import click

from doorkeep.access.stores.database import Database
from doorkeep.access.stores.opening import open_store
from doorkeep.config.instance import CONFIG_FILE
from doorkeep.config.loading import load_access_settings
from doorkeep.config.locations import database_from_here, is_database_file
from doorkeep.config.service import Access
from doorkeep.files import expand_home

CONTEXT_KEY = "doorkeep.context"
_WAIT_SECONDS = 15


@dataclass
class CommandContext:
    instance: Path
    db_option: str | None

    @cached_property
    def settings(self) -> Access:
        """With --db, that file's own instance goes before the current one."""
        if self.db_option is not None and is_database_file(self.db_option):
            file = Path(self.location)
            if (file.parent / CONFIG_FILE).is_file():
                beside = load_access_settings(file.parent)
                if (file.parent / expand_home(beside.database)).resolve() == file.resolve():
                    return beside
        return load_access_settings(self.instance)

    @property
    def location(self) -> str:
        return (
            self.settings.database if self.db_option is None else database_from_here(self.db_option)
        )

    def open(self, *, create: bool = False, exclusive: bool = False) -> Database:
        """Closed when the command ends."""
        return self._open(self.location, create, exclusive)

    def open_other(self, location: str) -> Database:
        """A store to fill, for this command alone."""
        return self._open(database_from_here(location), True, True)

    def _open(self, location: str, create: bool, exclusive: bool) -> Database:
        store = open_store(
            location, self.instance, create=create, wait_seconds=_WAIT_SECONDS, exclusive=exclusive
        )
        return click.get_current_context().with_resource(closing(store))


def current_context() -> CommandContext:
    context: CommandContext = click.get_current_context().meta[CONTEXT_KEY]
    return context
