"""Native TLS: the checks on the two PEM files, and the context made from them."""

import errno
import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, NoReturn

from doorkeep.config.service import Config
from doorkeep.errors import ConfigError

if TYPE_CHECKING:
    import ssl

_MAX_PEM_BYTES = 65_536
# For TLS 1.2. Every suite of TLS 1.3 is AEAD.
_AEAD_SUITES = "ECDHE+AESGCM:ECDHE+CHACHA20"


def tls_available() -> bool:
    """Whether this Python can serve TLS."""
    try:
        import ssl
    except ImportError:
        return False
    return ssl.HAS_TLSv1_2 or ssl.HAS_TLSv1_3


def server_context(config: Config) -> "ssl.SSLContext | None":
    server = config.server
    if server.certificate is None or server.private_key is None:
        return None
    if not tls_available():
        raise ConfigError("This Python was built without TLS. Use another, or a proxy for TLS.")
    import ssl

    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.minimum_version = ssl.TLSVersion.TLSv1_2
    context.options |= ssl.OP_NO_RENEGOTIATION
    context.set_ciphers(_AEAD_SUITES)
    context.set_alpn_protocols(["http/1.1"])
    chain_path, key_path = config.locate(server.certificate), config.locate(server.private_key)
    with (
        _checked(chain_path, "server.certificate", private=False) as chain,
        _checked(key_path, "server.private_key", private=True) as key,
    ):
        try:
            context.load_cert_chain(chain, key, password=lambda: _refuse_encrypted(key_path))
        except ssl.SSLError as error:
            raise ConfigError(
                f"Cannot serve TLS with {chain_path} and {key_path} ({error.reason or 'not PEM'}). "
                "They must be PEM files: the certificate chain, and that certificate's own key."
            ) from error
    return context


def _refuse_encrypted(path: Path) -> NoReturn:
    raise ConfigError(
        f"server.private_key: {path} is encrypted. "
        "Make a plain copy with: openssl pkey -in ENCRYPTED -out PLAIN"
    )


@contextmanager
def _checked(path: Path, setting: str, *, private: bool) -> Iterator[str]:
    """A name for the open descriptor, so that OpenSSL loads the very file that was checked."""
    try:
        # Without O_NONBLOCK, a named pipe would hang the start.
        descriptor = os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
    except OSError as error:
        if error.errno == errno.ELOOP:
            raise ConfigError(f"{setting}: {path} is a symlink. Name the file itself.") from error
        raise ConfigError(f"{setting}: cannot read {path}: {error.strerror}.") from error
    try:
        if problem := _problem(os.fstat(descriptor), private=private):
            raise ConfigError(f"{setting}: {path} {problem}.")
        yield f"/dev/fd/{descriptor}"
    finally:
        os.close(descriptor)


def _problem(status: os.stat_result, *, private: bool) -> str | None:
    if not stat.S_ISREG(status.st_mode):
        return "must be a regular file"
    if not 1 <= status.st_size <= _MAX_PEM_BYTES:
        return f"must hold 1 to {_MAX_PEM_BYTES} bytes"
    if private and status.st_uid != os.geteuid():
        return "must belong to the user who runs the service: use chown"
    if private and status.st_mode & 0o077:
        return "must be closed to other users: use chmod 600"
    return None
