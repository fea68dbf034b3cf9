"""A throw-away PostgreSQL cluster on a free loopback port. The system's own is never touched."""

import itertools
import os
import pwd
import shutil
import signal
import subprocess
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import psycopg

from tests.support.server import eventually, free_port

PASSWORD = "s3cret-of-the-test-cluster"
MISSING = "PostgreSQL is not installed: apt install postgresql, or brew install postgresql"
PGBOUNCER = shutil.which("pgbouncer", path=f"{os.environ['PATH']}:/usr/sbin")


def find_binaries():
    """The folder with initdb. Debian keeps it off the PATH."""
    if on_path := shutil.which("initdb"):
        return Path(on_path).resolve().parent
    found = Path("/usr/lib/postgresql").glob("*/bin/initdb")
    return max((path.parent for path in found), key=lambda p: float(p.parent.name), default=None)


class Cluster:
    """Its databases belong to an ordinary role with a password, as an owner's would."""

    def __init__(self, folder):
        self._binaries = find_binaries()
        self._folder = folder
        self._numbers = itertools.count()
        self._process = None
        self._identity = {}
        self.data = folder / "data"
        if os.geteuid() == 0:  # PostgreSQL refuses to run as root
            user = pwd.getpwnam("postgres")
            os.chown(folder, user.pw_uid, user.pw_gid)
            self._identity = {"user": user.pw_uid, "group": user.pw_gid, "extra_groups": []}
        self.port = free_port()

    def create(self):
        (self._folder / "password").write_text(PASSWORD)
        (self._folder / "password").chmod(0o644)
        options = ["--username=admin", "--pwfile=password", "--auth=password", "--no-sync"]
        options += ["--encoding=UTF8", "--locale=C", "--wal-segsize=1"]
        assert self._spawn("initdb", *options).wait() == 0, self.log
        self.start()
        self.administer(f"CREATE ROLE owner LOGIN PASSWORD '{PASSWORD}'")

    @property
    def log(self):
        return (self._folder / "log").read_text()

    def start(self):
        settings = [f"port={self.port}", "listen_addresses=127.0.0.1", "unix_socket_directories="]
        self._process = self._spawn("postgres", *(f"--{setting}" for setting in settings))
        give_up_at = time.monotonic() + 60
        while True:
            with suppress(psycopg.OperationalError):
                return self.administer("SELECT 1")
            assert self._process.poll() is None, self.log
            assert time.monotonic() < give_up_at, self.log
            time.sleep(0.02)

    def stop(self):
        self._process.send_signal(signal.SIGINT)
        self._process.wait(60)

    def crash(self):
        """`kill -9` for every process, so that whatever was only in memory is lost."""
        members = self._freeze()
        for member in members:
            with suppress(psutil.NoSuchProcess):
                member.kill()
        self._process.wait()
        while any(_is_alive(member) for member in members):
            time.sleep(0.01)

    @contextmanager
    def hanging(self):
        members = self._freeze()
        try:
            yield
        finally:
            for member in members:
                with suppress(psutil.NoSuchProcess):
                    member.resume()

    def close(self):
        if self._process and self._process.poll() is None:
            self._process.send_signal(signal.SIGQUIT)
            self._process.wait(60)

    def url(self, name, user="owner"):
        return f"postgresql://{user}:{PASSWORD}@127.0.0.1:{self.port}/{name}"

    def administer(self, sql, name="postgres"):
        with psycopg.connect(self.url(name, "admin"), autocommit=True) as connection:
            cursor = connection.execute(sql)
            return cursor.fetchall() if cursor.description else None

    def new_database(self, options=""):
        name = f"store{next(self._numbers)}"
        self.administer(f"CREATE DATABASE {name} OWNER owner {options}")
        return self.url(name)

    @contextmanager
    def pgbouncer(self, url):
        """Yields a function from a pool mode to a URL that reaches `url`'s database that way."""
        port, target = free_port(), f"host=127.0.0.1 port={self.port} dbname={url.split('/')[-1]}"
        modes = ("session", "transaction", "statement")
        lines = ["[databases]", *(f"{mode} = {target} pool_mode={mode}" for mode in modes)]
        lines += ["[pgbouncer]", "listen_addr = 127.0.0.1", f"listen_port = {port}"]
        lines += ["unix_socket_dir =", "auth_type = plain", "auth_file = users.txt"]
        files = {"pgbouncer.ini": "\n".join(lines), "users.txt": f'"owner" "{PASSWORD}"'}
        for name, text in files.items():
            (self._folder / name).write_text(f"{text}\n")
            (self._folder / name).chmod(0o644)
        process = self._run([PGBOUNCER, "pgbouncer.ini"])
        try:
            eventually(lambda: f"listening on 127.0.0.1:{port}" in self.log)
            yield f"postgresql://owner:{PASSWORD}@127.0.0.1:{port}/{{}}".format
        finally:
            process.kill()
            process.wait()

    def _freeze(self):
        # The parent first, so that it starts no others.
        parent = psutil.Process(self._process.pid)
        parent.suspend()
        members = [parent, *parent.children()]
        for member in members:
            with suppress(psutil.NoSuchProcess):
                member.suspend()
        return members

    def _spawn(self, program, *arguments):
        return self._run([self._binaries / program, "-D", self.data, *arguments])

    def _run(self, command):
        with (self._folder / "log").open("a") as log:
            return subprocess.Popen(
                command,
                cwd=self._folder,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                **self._identity,
            )


def _is_alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE
    return False


@contextmanager
def running_cluster():
    if find_binaries() is None:
        raise SystemExit(MISSING)
    # Not under pytest's own folder, which the postgres user cannot enter.
    with tempfile.TemporaryDirectory(prefix="doorkeep-postgres-") as folder:
        cluster = Cluster(Path(folder))
        try:
            cluster.create()
            yield cluster
        finally:
            cluster.close()
