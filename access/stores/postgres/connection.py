"""Connections that never wait without a bound, and never show their password."""

import math
import re
import time
from typing import Any, TypeVar

import psycopg
from psycopg.abc import PQGen
from psycopg.conninfo import conninfo_to_dict
from psycopg.types.numeric import Int8BinaryDumper

from doorkeep.access.stores.row_lists import MAX_PREPARED_STATEMENTS
from doorkeep.errors import ConfigError

T = TypeVar("T")

SCHEMA = "doorkeep"

# Where the URL does not say otherwise. Keepalives find a server that vanished without closing.
_DEFAULTS = {
    "application_name": "doorkeep",
    "keepalives_idle": 10,
    "keepalives_interval": 5,
    "keepalives_count": 3,
}
_SETTINGS = {
    "search_path": SCHEMA,
    "client_encoding": "UTF8",
    # Each query has one right index. A plan made while `hits` was empty would scan it for good.
    "plan_cache_mode": "force_generic_plan",
    "enable_seqscan": "off",
    "enable_bitmapscan": "off",
    "jit": "off",
}
# A call is served only once its count is on disk. A stricter setting, for replicas, stays.
_COMMIT_SYNCHRONOUSLY = """
    SELECT set_config('synchronous_commit', 'on', false)
    WHERE current_setting('synchronous_commit') = 'off'"""


class PostgresConnection(psycopg.Connection[tuple[Any, ...]]):
    deadline = math.inf

    def wait(self, gen: PQGen[T], interval: float = 0.1, timeout: float | None = None) -> T:
        """The server's own timeouts are no help when it is the server that hangs."""
        if math.isinf(self.deadline):
            return super().wait(gen, interval, timeout)
        try:
            return super().wait(gen, interval, max(self.deadline - time.monotonic(), 0.001))
        except psycopg.OperationalError as error:
            if time.monotonic() < self.deadline:
                raise
            self.pgconn.finish()
            raise psycopg.OperationalError("it did not answer in time") from error


def parse_url(url: str, wait_seconds: float) -> dict[str, Any]:
    try:
        given: dict[str, Any] = conninfo_to_dict(url)
    except (psycopg.Error, UnicodeError):  # the message would quote the URL
        given = {"host": "@"}
    # After a bare @ or / in a password, its rest is taken for one of these, and would be shown.
    shown = f"{given.get('host', '')}{given.get('dbname', '')}"
    if "@" in shown or not re.fullmatch(r"[0-9,]*", given.get("port", "")):
        raise ConfigError(
            "The PostgreSQL URL is malformed. Write postgresql://user:password@host:5432/name, "
            "with any @, / or % in the password as %40, %2F or %25."
        )
    return {**_DEFAULTS, "connect_timeout": math.ceil(wait_seconds), **given}


def describe(parameters: dict[str, Any]) -> str:
    place = ":".join(parameters[part] for part in ("host", "port") if part in parameters)
    return f"postgresql://{place}/{parameters.get('dbname', '')}"


def configure(connection: PostgresConnection, wait_seconds: float) -> None:
    connection.deadline = time.monotonic() + wait_seconds
    connection.autocommit = True
    connection.prepared_max = MAX_PREPARED_STATEMENTS
    connection.cursor_factory = psycopg.RawCursor
    connection.server_cursor_factory = psycopg.RawServerCursor
    # One type for every number, or each statement would be prepared once for each size.
    connection.adapters.register_dumper(int, Int8BinaryDumper)
    # The server gives up too: a host that dies in a transaction must not keep a key locked.
    milliseconds = math.ceil(wait_seconds * 1000)
    limits = {"lock_timeout": milliseconds, "idle_in_transaction_session_timeout": milliseconds}
    statements = [f"SET {name} = '{value}'" for name, value in (_SETTINGS | limits).items()]
    connection.execute("; ".join([*statements, _COMMIT_SYNCHRONOUSLY]))
