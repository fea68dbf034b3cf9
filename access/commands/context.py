"""The store and settings that an owner's command works with."""

import gc
from contextlib import closing
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path

import click

from doorkeep.access.backup import backups, checksum
from doorkeep.access.stores import markers
from doorkeep.access.stores.database import Database, StoreInUse
from doorkeep.access.stores.migrate import StoreOutdated
from doorkeep.access.stores.opening import open_instance_store, open_store
from doorkeep.config.instance import CONFIG_FILE
from doorkeep.config.loading import load_access_settings, load_currency, load_title, read_settings
from doorkeep.config.locations import database_from_here, is_database_file
from doorkeep.config.service import Access
from doorkeep.errors import DoorkeepError
from doorkeep.files import expand_home
from doorkeep.registry import KINDS

CONTEXT_KEY = "doorkeep.context"
_WAIT_SECONDS = 15


@dataclass
class CommandContext:
    instance: Path
    db_option: str | None

    @cached_property
    def settings(self) -> Access:
        return load_access_settings(self._home)

    @cached_property
    def currency(self) -> str:
        return load_currency(self._home)

    @cached_property
    def title(self) -> str:
        return load_title(self._home)

    @property
    def unpriced_provider_routes(self) -> list[str]:
        """Their paths. From the file as it is, since a mistake in a route stops no command."""
        settings = read_settings(self._home)
        tables = [settings[kind] for kind in KINDS if isinstance(settings.get(kind), list)]
        routes = [route for table in tables for route in table if isinstance(route, dict)]
        return [str(r.get("path")) for r in routes if "provider" in r and "price" not in r]

    @property
    def location(self) -> str:
        return (
            self.settings.database if self.db_option is None else database_from_here(self.db_option)
        )

    def open(self, *, create: bool = False, exclusive: bool = False) -> Database:
        """Closed when the command ends. `create` makes no store in place of a lost one."""
        # A backup that is changed as it lies is no store of the instance's.
        is_own = self.db_option is None or self._instance_of_file or create
        opener = open_instance_store if is_own else open_store
        attempt = partial(
            opener, self.location, self._home, create=create, wait_seconds=_WAIT_SECONDS
        )
        try:
            store = attempt(exclusive=exclusive, upgrade=exclusive)
        except StoreOutdated as outdated:
            try:
                attempt(exclusive=True).close()
            except StoreInUse:
                raise DoorkeepError(
                    f"{outdated}, after which the earlier doorkeep that has it open could serve "
                    "nobody. Stop every service on it, and run this again."
                ) from None
            store = attempt()
        return _closed_at_the_end(store)

    def open_to_read(self) -> Database:
        """A backup is read from a copy, so that it keeps its format and its checksum."""
        return self._copy_of_backup or self.open()

    def open_new(self, other: str | None = None) -> Database:
        """A store to fill, for this command alone. It is made if there is none, even if lost."""
        location = self.location if other is None else database_from_here(other)
        store = open_store(
            location, self.instance, create=True, wait_seconds=_WAIT_SECONDS, exclusive=True
        )
        markers.mark(self._home, store.name)
        return _closed_at_the_end(store)

    @property
    def _home(self) -> Path:
        return self._instance_of_file or self.instance

    @cached_property
    def _copy_of_backup(self) -> Database | None:
        is_file = self.db_option is not None and is_database_file(self.db_option)
        if not (is_file and checksum.is_sealed(file := Path(self.location))):
            return None
        return click.get_current_context().with_resource(backups.checked_copy(file))

    @cached_property
    def _instance_of_file(self) -> Path | None:
        """With --db, that file's own instance goes before the current one."""
        if self.db_option is None or not is_database_file(self.db_option):
            return None
        file = Path(self.location)
        if not (file.parent / CONFIG_FILE).is_file():
            return None
        named = file.parent / expand_home(load_access_settings(file.parent).database)
        return file.parent if named.resolve() == file.resolve() else None


def _closed_at_the_end(store: Database) -> Database:
    return click.get_current_context().with_resource(closing(store))


def pause_garbage_collector() -> None:
    """Until the command ends. Rows hold no cycles, and searching many of them for some is slow."""
    gc.disable()
    click.get_current_context().call_on_close(gc.enable)


def current_context() -> CommandContext:
    context: CommandContext = click.get_current_context().meta[CONTEXT_KEY]
    return context
