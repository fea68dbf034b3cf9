"""Writing a backup, checking one, and going back to it."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from doorkeep.access.backup import checksum, transfer
from doorkeep.access.backup.reconcile import Reconciliation, reconcile
from doorkeep.access.stores import backup_files
from doorkeep.access.stores.database import Database, StoreDamaged
from doorkeep.errors import DoorkeepError
from doorkeep.files import written_atomically
from doorkeep.scheduling.waiting import in_thread


def back_up(database: Database, path: Path, *, overwrite: bool) -> None:
    if path.resolve() in database.files:
        raise DoorkeepError(f"{path} is the database itself. Choose another name.")
    with written_atomically(path, overwrite=overwrite, mode=0o600) as draft:
        # Pages are copied unread, and damaged ones must not take the place of a good backup.
        check = in_thread(database.check_pages)
        with backup_files.new_backup(draft) as copy:
            transfer.overwrite(database, copy)
        checksum.append(draft)
        check.result()


@contextmanager
def checked_copy(path: Path) -> Iterator[Database]:
    """A private copy of a backup in today's format, or an error if it is damaged or foreign."""
    if not (path.is_file() and os.access(path, os.R_OK)):
        raise DoorkeepError(f"There is no file to read at {path}. Name one that `backup` wrote.")
    if checksum.is_broken(path):
        raise _unusable(path)
    with ExitStack() as stack:
        try:
            copy = stack.enter_context(backup_files.private_copy(path))
        except StoreDamaged as error:
            raise _unusable(path) from error
        yield copy


def restore(copy: Database, database: Database) -> Reconciliation:
    """`database` has to be open `exclusive`. It changes in one transaction, at the very end."""
    outcome = database.read(lambda current: copy.write(lambda old: reconcile(old, current)))
    if outcome.erased:
        copy.scrub("applicants")
    transfer.overwrite(copy, database)
    return outcome


def _unusable(path: Path) -> DoorkeepError:
    return DoorkeepError(
        f"{path} is damaged or is no backup. Nothing was changed. Try another backup."
    )
