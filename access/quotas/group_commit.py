"""One transaction for the writes of requests that arrive together, whoever makes them."""

from collections.abc import Callable, Hashable, Sequence
from functools import partial
from typing import Generic, TypeVar

from doorkeep.access.stores.database import Database, LockTimeout, Transaction
from doorkeep.scheduling.coalescing import Coalescer

Item = TypeVar("Item")
T = TypeVar("T")

# Bounds how long the store is held, and how many locks and statements it has to keep.
_MAX_TOGETHER = 64
# How long writes wait together for a lock that may concern only one of them.
_SHARED_WAIT_SECONDS = 0.1


class GroupCommit(Generic[Item, T]):
    def __init__(
        self,
        database: Database,
        write: Callable[[list[Item], Transaction], Sequence[T]],
        owner: Callable[[Item], Hashable],
    ) -> None:
        """`write` gives a result other than None for each item. `owner` tells whose an item is."""
        self._database, self._write, self._owner = database, write, owner
        self._groups: Coalescer[Item, T | None] = Coalescer(_MAX_TOGETHER)

    def run(self, item: Item) -> T:
        """Committed when this returns."""
        result = self._groups.run(None, item, self._commit)
        return self.run_apart(self._owner(item), item) if result is None else result

    def run_apart(self, name: Hashable, item: Item) -> T:
        """Together only with items of that name, which must all have one owner."""
        result = self._groups.run(name, item, self._commit)
        assert result is not None
        return result

    def _commit(self, items: list[Item]) -> Sequence[T | None]:
        """None for all if several owners met a lock, so that only its own goes on waiting."""
        if len(items) == 1 or len(set(map(self._owner, items))) == 1:
            return self._database.write(partial(self._write, items))
        try:
            return self._database.write(partial(self._write_unless_locked, items))
        except LockTimeout:
            return [None] * len(items)

    def _write_unless_locked(self, items: list[Item], transaction: Transaction) -> Sequence[T]:
        transaction.limit_lock_wait(_SHARED_WAIT_SECONDS)
        return self._write(items, transaction)
