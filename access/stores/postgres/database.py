"""A pool of connections behind the store's interface. Its tables live in their own schema."""

import logging
import math
import re
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from functools import partial
from typing import Any, TypeVar

import psycopg
from psycopg.errors import DeadlockDetected, LockNotAvailable
from psycopg.pq import TransactionStatus
from psycopg_pool import ConnectionPool, PoolTimeout

from doorkeep.access.clock import Clock
from doorkeep.access.stores.database import (
    CommitUnknown,
    Database,
    LockTimeout,
    StoreInUse,
    StoreUnavailable,
    Transaction,
)
from doorkeep.access.stores.postgres.connection import (
    SCHEMA,
    PostgresConnection,
    configure,
    describe,
    parse_url,
)
from doorkeep.access.stores.postgres.poolers import shares_sessions
from doorkeep.access.stores.postgres.transaction import PostgresTransaction, lock_id
from doorkeep.errors import DoorkeepError
from doorkeep.scheduling.waiting import blocking

T = TypeVar("T")

MAX_CONNECTIONS = 8
# Every connection holds this lock in shared mode, except an exclusive one.
_PRESENCE = lock_id("presence")
_OLDER_SNAPSHOTS = """
    SELECT count(*) FROM pg_stat_activity
    WHERE datname = current_database() AND pid <> pg_backend_pid()
    AND greatest(age(backend_xmin), age(backend_xid)) >= age(CAST($1 AS xid))"""

# They warn of each lost connection. The owner is told once, through StoreUnavailable.
logging.getLogger("psycopg").addHandler(logging.NullHandler())


def _in_postgres_dialect(migration: str) -> str:
    migration = migration.replace(" WITHOUT ROWID", "").replace("-- PostgreSQL:", "")
    return re.sub(r"\bTEXT\b", 'TEXT COLLATE "C"', migration)


class PostgresDatabase(Database):
    keeps_scrubbed_rows = ("PostgreSQL's own WAL",)

    def __init__(
        self, url: str, *, wait_seconds: float, clock: Clock | None = None, exclusive: bool = False
    ) -> None:
        parameters = parse_url(url, wait_seconds)
        self.name = describe(parameters)
        self._wait_seconds = wait_seconds
        self._clock = clock
        self._exclusive = exclusive
        # A thread for each waiting request would leave the few that can work no time to run.
        self._threads = ThreadPoolExecutor(MAX_CONNECTIONS, thread_name_prefix="postgres")
        # Not through the pool, which would hide a wrong host or password behind a timeout.
        connect = partial(PostgresConnection.connect, **parameters, autocommit=True)
        with self._explained(), closing(connect()) as first:
            self._check_pooler(first, connect)
            self._configure(first)
            self._check_encoding(first)
        self._pool = ConnectionPool(
            connection_class=PostgresConnection,
            kwargs={**parameters, "prepare_threshold": 1},
            configure=self._configure,
            min_size=1,
            max_size=1 if exclusive else MAX_CONNECTIONS,
            # The pool's pauses double for as long as it tries. Each request starts it afresh.
            reconnect_timeout=0.25,
            num_workers=1,
            open=True,
        )

    def read(self, work: Callable[[Transaction], T]) -> T:
        return self._queue("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY", work)

    def write(self, work: Callable[[Transaction], T], *, durable: bool = False) -> T:
        # Under a subject's lock, each statement has to see what the last holder committed.
        return self._queue("BEGIN ISOLATION LEVEL READ COMMITTED", work)

    def schema_version(self, transaction: Transaction) -> int:
        query = "SELECT tablename FROM pg_tables WHERE schemaname = ?"
        tables = transaction.execute(query, (SCHEMA,)).fetchall()
        if not tables:
            return 0
        if ("doorkeep_format",) not in tables:
            raise DoorkeepError(
                f"The schema {SCHEMA} in {self.name} is another program's. Use another database."
            )
        return int(transaction.execute("SELECT max(version) FROM doorkeep_format").fetchone()[0])

    def apply_migration(self, transaction: Transaction, version: int, sql: str) -> None:
        # Asked first, since even IF NOT EXISTS needs the right to create a schema.
        query = "SELECT 1 FROM pg_namespace WHERE nspname = ?"
        if not transaction.execute(query, (SCHEMA,)).fetchone():
            transaction.execute(f"CREATE SCHEMA {SCHEMA}")
        transaction.execute("CREATE TABLE IF NOT EXISTS doorkeep_format (version BIGINT NOT NULL)")
        transaction.execute(_in_postgres_dialect(sql))
        transaction.execute("INSERT INTO doorkeep_format VALUES (?)", (version,))

    def prepare(self) -> None:
        """Each connection is prepared when it is made."""

    def copy_pages_to(self, target: Database) -> bool:
        return False

    def check_pages(self) -> None:
        """No page is ever copied."""

    def scrub(self, table: str) -> None:
        with self._explained(), self._borrowed(time.monotonic() + self._wait_seconds) as connection:
            # The rewrite would keep the old rows for any transaction that can still see them.
            (mark,) = connection.execute("SELECT txid_current() % 4294967296").fetchall()[0]
            while connection.execute(_OLDER_SNAPSHOTS, (str(mark),)).fetchall()[0][0]:
                if time.monotonic() + 0.1 > connection.deadline:
                    raise psycopg.OperationalError("a long transaction is open. Run this again")
                time.sleep(0.02)
            connection.deadline = math.inf
            connection.execute(f"VACUUM FULL {table}".encode())

    def maintain(self) -> None:
        """After a restart of the server, this reconnects, and so holds `_PRESENCE` again."""
        self.read(lambda transaction: transaction.now())

    def close(self) -> None:
        self._pool.close(timeout=1)
        self._threads.shutdown(wait=False)

    def _queue(self, begin: str, work: Callable[[Transaction], T]) -> T:
        """Those ahead in the queue have earlier deadlines, so this one's turn comes in time."""
        deadline = time.monotonic() + self._wait_seconds
        return blocking(self._run, begin, work, deadline, threads=self._threads)

    def _run(self, begin: str, work: Callable[[Transaction], T], deadline: float) -> T:
        with self._explained():
            while True:
                with self._borrowed(deadline) as connection:
                    transaction = PostgresTransaction(connection, self._clock)
                    try:
                        return transaction.run(begin, work)
                    except psycopg.Error as error:
                        rolled_back = error.diag.severity_nonlocalized == "ERROR"
                        if transaction.past_retrying and not rolled_back:
                            raise CommitUnknown(self._explain(error)) from error
                        # A connection that broke while it was idle is found out only here.
                        lost = connection.closed and not transaction.past_retrying
                        undone = lost or isinstance(error, DeadlockDetected)
                        if not undone or time.monotonic() >= deadline:
                            raise

    @contextmanager
    def _borrowed(self, deadline: float) -> Iterator[PostgresConnection]:
        # Under overload, whoever heads the queue must still have time to finish. Otherwise every
        # transaction would be cut off, and its connection with it.
        connection = self._pool.getconn(deadline - time.monotonic() - self._wait_seconds / 4)
        connection.deadline = deadline
        try:
            yield connection
        finally:
            if connection.pgconn.transaction_status != TransactionStatus.IDLE:
                try:
                    connection.rollback()
                except psycopg.Error:
                    connection.pgconn.finish()
            self._pool.putconn(connection)

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except PoolTimeout as error:
            reason = "no connection within the time allowed. Is the server up, and keeping up?"
            raise StoreUnavailable(f"Cannot use {self.name}: {reason}") from error
        except LockNotAvailable as error:
            raise LockTimeout(self._explain(error)) from error
        except psycopg.Error as error:
            raise StoreUnavailable(self._explain(error)) from error

    def _explain(self, error: psycopg.Error) -> str:
        # Only the first line: the others may quote a row.
        reason = str(error).partition("\n")[0].rstrip(". ")
        return f"Cannot use {self.name}: {reason}."

    def _configure(self, connection: PostgresConnection) -> None:
        configure(connection, self._wait_seconds)
        if not self._exclusive:
            connection.execute("SELECT pg_advisory_lock_shared($1)", (_PRESENCE,))
            return
        # The server may not yet have noticed that a service has just left.
        for _ in range(5):
            if connection.execute("SELECT pg_try_advisory_lock($1)", (_PRESENCE,)).fetchall()[0][0]:
                return
            time.sleep(0.05)
        raise StoreInUse(self.name)

    def _check_pooler(
        self, first: PostgresConnection, connect: Callable[[], PostgresConnection]
    ) -> None:
        if shares_sessions(first, connect, self._wait_seconds):
            raise DoorkeepError(
                f"{self.name} is a pooler that shares server sessions, such as PgBouncer in "
                "transaction mode, and doorkeep's locks need a session of their own. Set "
                "pool_mode = session for this database, or name PostgreSQL's own port."
            )

    def _check_encoding(self, connection: psycopg.Connection[Any]) -> None:
        if connection.info.parameter_status("server_encoding") not in ("UTF8", "SQL_ASCII"):
            raise DoorkeepError(
                f"{self.name} cannot hold every applicant's text. "
                "Create it with: createdb --encoding UTF8 --template template0"
            )
