"""What the access rules need from a database. Each back end implements this and no more."""

import shlex
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, Protocol, TypeVar

from doorkeep.errors import DoorkeepError

T = TypeVar("T")
Batch = list[tuple[Any, ...]]

BATCH_ROWS = 5000


def access_command(store_name: str) -> str:
    """For advice, which without --db would act on whatever store the current folder has."""
    # A server's name lacks the user and the password.
    return f"doorkeep access --db {'URL' if '://' in store_name else shlex.quote(store_name)}"


class StoreUnavailable(DoorkeepError):
    """The store cannot be reached or written. The message is for the owner."""


class CommitUnknown(StoreUnavailable):
    """The commit was cut off, and may have been stored. After any other failure, it was not."""


class StoreBusy(StoreUnavailable):
    """Another process kept a lock for longer than this one may wait."""


class LockTimeout(StoreBusy):
    """Another transaction kept one of the subjects locked. Others may well be free."""


class StoreDamaged(StoreUnavailable):
    """The store's content is at fault, rather than a lock, a permission or the disk."""


class NoStore(StoreUnavailable):
    """Nothing of doorkeep's is at that place."""

    def __init__(self, message: str, name: str, *, has_leftovers: bool = False) -> None:
        super().__init__(message)
        self.name = name
        # Whether a store that was there has left something behind.
        self.has_leftovers = has_leftovers


class StoreLost(StoreUnavailable):
    def __init__(self, name: str) -> None:
        command = access_command(name)
        super().__init__(
            f"The store of keys at {name} is gone, and none was made in its place. Put it back, or "
            f"run `{command} restore BACKUP --new`. To start again with no keys, run "
            f"`{command} init`."
        )


class StoreInUse(DoorkeepError):
    def __init__(self, name: object) -> None:
        super().__init__(
            f"{name} is in use. Stop every doorkeep service on it, and run this again."
        )


class Rows(Protocol):
    def fetchone(self) -> Any: ...

    def fetchall(self) -> list[Any]: ...


class Transaction(Protocol):
    def execute(self, sql: str, parameters: Sequence[Any] = (), /) -> Rows:
        """Run one statement of portable SQL, with `?` placeholders.

        A back end may hold it back until some result is fetched, and then send all in one trip.
        """

    def stream(self, sql: str, parameters: Sequence[Any] = (), /) -> Iterator[Batch]:
        """A result of any size. The transaction may then take as long as it needs."""

    def replace_rows(self, table: str, batches: Iterable[Batch]) -> None:
        """Make these the table's only rows, however long that takes."""

    def lock(self, *subjects: str) -> None:
        """Keep other writers of these subjects waiting until this transaction ends.

        Name them in one call where possible: the back end takes them in a fixed order.
        """

    def limit_lock_wait(self, seconds: float) -> None:
        """Have `lock` raise `LockTimeout` after this time."""

    def lift_time_limits(self) -> None:
        """Let this transaction take as long as it needs, but for the wait for each `lock`."""

    def now(self) -> int:
        """The store's time. Ask after `lock`, so that it never runs backwards for a subject."""


class Database(ABC):
    """Methods never block an event loop, and raise `StoreUnavailable` for any failure."""

    # For messages. It holds no password.
    name: str
    # What the store consists of on this machine, with links resolved.
    files: tuple[Path, ...] = ()
    # For messages: what still holds the rows that `scrub` has removed.
    keeps_scrubbed_rows: tuple[str, ...] = ()

    @abstractmethod
    def read(self, work: Callable[[Transaction], T]) -> T:
        """Run `work`, which writes nothing, on one consistent view."""

    @abstractmethod
    def write(self, work: Callable[[Transaction], T], *, durable: bool = False) -> T:
        """Run `work` and commit, or roll back if it raises. It may be run more than once.

        A commit survives the death of the process; a `durable` one survives a power cut too.
        """

    @abstractmethod
    def schema_version(self, transaction: Transaction) -> int:
        """0 for an empty database. Raises for one that belongs to another program."""

    @abstractmethod
    def apply_migration(self, transaction: Transaction, version: int, sql: str) -> None:
        """Run a migration's statements and record its version, inside `transaction`."""

    @abstractmethod
    def prepare(self) -> None:
        """Finish opening. Called once the database is known to be ours, and is migrated."""

    @abstractmethod
    def copy_pages_to(self, target: "Database") -> bool:
        """Replace all that `target` holds by one consistent view of this, in one transaction.

        Returns False, having done nothing, where the two can only exchange rows.
        """

    @abstractmethod
    def check_pages(self) -> None:
        """Raise `StoreDamaged` for damage that `copy_pages_to` would pass on unnoticed."""

    @abstractmethod
    def scrub(self, table: str) -> None:
        """Rewrite a table, so that its files keep nothing of what was deleted or overwritten."""

    @abstractmethod
    def maintain(self) -> None:
        """The back end's own upkeep. A service calls this every second, off the request path."""

    @abstractmethod
    def close(self) -> None: ...
