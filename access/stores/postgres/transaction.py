"""One transaction, in as few round trips as its reads allow."""

import hashlib
import itertools
import math
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from functools import lru_cache
from typing import Any, TypeVar

from doorkeep.access.clock import Clock
from doorkeep.access.stores.database import BATCH_ROWS, Batch, Rows
from doorkeep.access.stores.postgres.connection import PostgresConnection
from doorkeep.access.stores.row_lists import MAX_PREPARED_STATEMENTS

T = TypeVar("T")

_NOW = "CAST(extract(epoch FROM clock_timestamp()) * 1000000 AS BIGINT)"
# The aggregate makes the server read its clock only when it holds every lock.
_LOCK = f"SELECT {_NOW}, count(pg_advisory_xact_lock(id)) FROM unnest(CAST(? AS BIGINT[])) AS id"
_LIFT_TIME_LIMITS = """
    SET LOCAL idle_in_transaction_session_timeout = 0; SET LOCAL statement_timeout = 0;
    SET LOCAL enable_seqscan = on"""


def lock_id(subject: str) -> int:
    return int.from_bytes(hashlib.sha256(f"doorkeep {subject}".encode()).digest()[:8], signed=True)


@lru_cache(maxsize=MAX_PREPARED_STATEMENTS)
def _numbered(sql: str) -> bytes:
    numbers = itertools.count(1)
    return re.sub(r"\?", lambda _: f"${next(numbers)}", sql).encode()


class PostgresTransaction:
    """Statements queue in a pipeline until a result is fetched, so writes go with the commit."""

    def __init__(self, connection: PostgresConnection, clock: Clock | None) -> None:
        self._connection = connection
        self._clock = clock
        self._now: int | None = None
        self._pipeline = ExitStack()
        self._cursor_numbers = itertools.count()
        # From here on, a broken connection leaves it unknown what was done.
        self.past_retrying = False

    def run(self, begin: str, work: Callable[["PostgresTransaction"], T]) -> T:
        with self._pipeline:
            self._pipeline.enter_context(self._connection.pipeline())
            self.execute(begin)
            result = work(self)
            self.past_retrying = True
            self.execute("COMMIT")
        return result

    def execute(self, sql: str, parameters: Sequence[Any] = (), /) -> Rows:
        return self._connection.execute(_numbered(sql), parameters)

    def lock(self, *subjects: str) -> None:
        # By name, since an ID sorts before whatever a transaction that holds it locks next.
        ids = ",".join(str(lock_id(subject)) for subject in sorted(subjects))
        self._now = self.execute(_LOCK, (f"{{{ids}}}",)).fetchone()[0]

    def limit_lock_wait(self, seconds: float) -> None:
        self.execute(f"SET LOCAL lock_timeout = {math.ceil(seconds * 1000):d}")

    def now(self) -> int:
        if self._clock:
            return self._clock()
        if self._now is None:
            self._now = int(self.execute(f"SELECT {_NOW}").fetchone()[0])
        return self._now

    def stream(self, sql: str, parameters: Sequence[Any] = (), /) -> Iterator[Batch]:
        self.lift_time_limits()
        with self._connection.cursor(f"rows_{next(self._cursor_numbers)}") as cursor:
            cursor.execute(_numbered(sql), parameters)
            while rows := cursor.fetchmany(BATCH_ROWS):
                yield rows

    def replace_rows(self, table: str, batches: Iterable[Batch]) -> None:
        self.lift_time_limits()
        self.execute(f"TRUNCATE {table}")
        with self._connection.cursor().copy(_numbered(f"COPY {table} FROM STDIN")) as copy:
            for row in itertools.chain.from_iterable(batches):
                copy.write_row(row)

    def lift_time_limits(self) -> None:
        """Lift the time limits, and leave the pipeline, in which bulk statements cannot run."""
        self.past_retrying = True
        self._pipeline.close()
        self._connection.execute(_LIFT_TIME_LIMITS, prepare=False)
        self._connection.deadline = math.inf
