"""HTTP by hand, for what a well-behaved client library will not send."""

import json
import socket
import ssl
from functools import cache
from http.client import HTTPResponse
from pathlib import Path

import trustme

from tests.support.instance import BODY

PAYLOAD = json.dumps(BODY).encode()


def add_tls(server, **more_server_settings):
    """Give a server that has not started a certificate, and trust it."""
    authority = trustme.CA()
    leaf = authority.issue_cert("127.0.0.1", "localhost", "api.lab.example")
    leaf.cert_chain_pems[0].write_to_path(server.folder / "chain.pem")
    leaf.private_key_pem.write_to_path(server.folder / "key.pem")
    (server.folder / "key.pem").chmod(0o600)
    authority.cert_pem.write_to_path(server.folder / "authority.pem")
    files = {"certificate": "chain.pem", "private_key": "key.pem", **more_server_settings}
    server.settings["server"] = {**server.settings.get("server", {}), **files}
    server.configure(server.settings)
    server.verify = str(server.folder / "authority.pem")
    return server


def connect(server, source="127.0.0.1", *, handshake=True, receive_buffer=None):
    connection = socket.socket()
    connection.settimeout(30)
    if receive_buffer:
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, receive_buffer)
    connection.bind((source, 0))
    connection.connect(("127.0.0.1", server.port))
    if server.verify is True or not handshake:
        return connection
    context = _trusting(Path(server.verify).read_text())
    return context.wrap_socket(connection, server_hostname="127.0.0.1")


@cache
def _trusting(authority):
    return ssl.create_default_context(cadata=authority)


def head(server, key=None, *lines, start="POST /predict HTTP/1.1", length=len(PAYLOAD)):  # noqa: B008
    fields = [start, f"Host: 127.0.0.1:{server.port}", "Content-Type: application/json", *lines]
    fields += [f"Authorization: Bearer {key}"] if key else []
    fields += [f"Content-Length: {length}"] if length is not None else []
    return "\r\n".join([*fields, "", ""]).encode("latin-1")


def read_reply(connection):
    reply = HTTPResponse(connection)
    reply.begin()
    reply.body = reply.read()
    reply.code_name = json.loads(reply.body).get("error", {}).get("code")
    return reply


def exchange(server, data):
    with connect(server) as connection:
        connection.sendall(data)
        return read_reply(connection)


def read_to_end(connection):
    received = b""
    try:
        while piece := connection.recv(65_536):
            received += piece
    except (ConnectionError, ssl.SSLError):
        pass
    return received
