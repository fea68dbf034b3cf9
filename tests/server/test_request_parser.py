"""The parser alone, on a connection whose reads the test chooses."""

import io
from itertools import pairwise
from types import SimpleNamespace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from doorkeep.config.service import Limits
from doorkeep.errors import RequestError
from doorkeep.server.connection import ConnectionClosed
from doorkeep.server.request_parser import RequestParser

LIMITS = Limits(headers=8, header_bytes=256, target_bytes=256)
POST = b"POST /a HTTP/1.1\r\nHost: h\r\n"
CHUNKED = POST + b"Transfer-Encoding: chunked\r\n\r\n"
UPGRADE = b"Connection: Upgrade, HTTP2-Settings\r\nUpgrade: h2c\r\nHTTP2-Settings: AAMA\r\n"
NEXT = b"GET /next HTTP/1.1\r\nHost: h\r\n\r\n"


class Reads:
    """A connection that gives these reads and is then closed by its peer."""

    has_input = False

    def __init__(self, reads):
        self._reads = filter(None, reads)
        self.greenlet = SimpleNamespace(caller_gone=False, stopping=False)

    def receive(self, unless_stopping):
        if data := next(self._reads, None):
            return data
        self.greenlet.caller_gone = True
        raise ConnectionClosed

    def send(self, data):
        pass

    def flush(self):
        pass

    def allow_time_for(self, size):
        pass


def parse(reads, limits=LIMITS):
    """Each request's environ with its `body`, and then the code of a refusal, if there is one."""
    parser, results = RequestParser(Reads(reads), limits), []
    try:
        while not results or parser.can_be_followed:
            parser.finish()
            parser.await_start()
            parser.read_head(environ := {})
            results.append({**environ, "body": parser.read(2**20)})
    except RequestError as error:
        results.append(error.code)
    except ConnectionClosed:
        pass
    return results


def bytewise(data):
    return [data[index : index + 1] for index in range(len(data))]


def chunks(pieces, trailers=b""):
    return b"".join(b"%x;a=b\r\n%b\r\n" % (len(each), each) for each in pieces) + (
        b"0\r\n%b\r\n" % trailers
    )


@st.composite
def requests(draw):
    """A request's bytes and its body. Its sizes lie on both sides of the limits."""
    sizes = st.sampled_from([0, 1, 1, 5, 5, 5, 20, 20, 253, 254, 255, 256])
    fields = st.lists(sizes.map(lambda size: b"X: %b\r\n" % (b"v" * size)), max_size=7)
    pieces = draw(st.lists(st.sampled_from([b"x", b"\r\n\r\n", b"0\r\n\r\n", NEXT]), max_size=3))
    body = b"".join(pieces)
    head = b"POST /%b HTTP/1.1\r\nHost: h\r\n" % (b"t" * draw(sizes))
    head += draw(st.sampled_from([b"", UPGRADE, b"Expect: 100-continue\r\n"]))
    head += b"".join(draw(fields))
    framings = [
        b"Content-Length: %d\r\n\r\n%b" % (len(body), body),
        b"Transfer-Encoding: chunked\r\n\r\n" + chunks(pieces, b"".join(draw(fields))),
    ]
    return head + draw(st.sampled_from(framings)), body


@st.composite
def damaged_streams(draw):
    data = b"".join(request for request, _ in draw(st.lists(requests(), min_size=1, max_size=3)))
    edges = [index for index, byte in enumerate(data) if byte in b"\r\n :;"]
    for index in draw(st.lists(st.sampled_from(edges), max_size=2)):
        new = draw(st.sampled_from([b"", b"\r", b"\n", b"\r\n", b" ", b"\t", b"\0", b"0", b":"]))
        data = data[:index] + new + data[index + draw(st.integers(0, 1)) :]
    return data


@settings(max_examples=200)
@given(damaged_streams(), st.data())
def test_however_requests_are_split_into_reads_the_result_is_the_same(stream, data):
    cuts = sorted(data.draw(st.lists(st.integers(0, len(stream)), max_size=6)))
    reads = [stream[start:end] for start, end in pairwise([0, *cuts, len(stream)])]
    assert parse(reads) == parse(bytewise(stream)) == parse([stream])


@given(st.lists(requests(), min_size=1, max_size=4), st.sampled_from([b"", b"\r\n"]))
def test_pipelined_requests_keep_their_own_bodies(sent, between):
    parsed = parse([between.join(request for request, _ in sent)], Limits())
    assert [each["body"] for each in parsed] == [body for _, body in sent]


@pytest.mark.parametrize("upgrade", [b"", UPGRADE], ids=["plain", "upgrade"])
@pytest.mark.parametrize(
    "rest",
    [
        b"Content-Length: 1\r\nContent-Length: 1\r\n\r\nx",
        b"Content-Length: 1, 1\r\n\r\nx",
        b"Content-Length: +1\r\n\r\nx",
        b"Content-Length: 1_0\r\n\r\n0123456789",
        b"Content-Length:\r\n\r\n",
        b"Content-Length: 99999999999999999999999\r\n\r\n",
        b"Content-Length : 1\r\n\r\nx",
        b"Content-Length: 5\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n",
        b"Transfer-Encoding: chunked\r\nContent-Length: 5\r\n\r\n0\r\n\r\n",
        b"Transfer-Encoding:\r\nContent-Length: 1\r\n\r\nx",
        b"Transfer-Encoding: identity\r\n\r\n",
        b"Transfer-Encoding: gzip, chunked\r\n\r\n0\r\n\r\n",
        b"Transfer-Encoding: chunked\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n",
        b"Transfer-Encoding: \x0bchunked\r\n\r\n0\r\n\r\n",
        b"Transfer-Encoding:\r\n chunked\r\n\r\n0\r\n\r\n",
        b"X: a\r\n folded\r\n\r\n",
        b"X: a\nContent-Length: 1\r\n\r\nx",
        b"X: a\rContent-Length: 1\r\n\r\nx",
        b"X: a\r\n\n",
        b"X: a\0b\r\n\r\n",
        b": nameless\r\n\r\n",
        b"host: h\r\n\r\n",
        *(
            b"Transfer-Encoding: chunked\r\n\r\n" + framing
            for framing in [
                b"\r\n0\r\n\r\n",
                b"0x1\r\nx\r\n0\r\n\r\n",
                b"-1\r\nx\r\n0\r\n\r\n",
                b"1 \r\nx\r\n0\r\n\r\n",
                b"1\nx\r\n0\r\n\r\n",
                b"1;a\nx\r\n0\r\n\r\n",
                b'1;a="\r\nx\r\n0\r\n\r\n',
                b"1\r\nxx\r\n0\r\n\r\n",
                b"1\r\nx\n0\r\n\r\n",
                b"10000000000000001\r\nx\r\n0\r\n\r\n",
                b"0\r\nno colon\r\n\r\n",
                b"0\r\n\n",
            ]
        ),
    ],
)
def test_what_two_servers_could_read_differently_is_refused(upgrade, rest):
    request = POST + upgrade + rest + NEXT
    assert parse([request]) == parse(bytewise(request)) == ["invalid_request"]


@pytest.mark.parametrize(
    "start",
    [
        b"GET /a\r\n",
        b"GET /a\n",
        b"GET /a HTTP/2.0\r\n",
        b"GET /a HTTP/1.1\n",
        b"GET /a b HTTP/1.1\r\n",
        b"GET /a HTTP/1.1\r\n X: a\r\n",
        b"POST /a HTTP/1.0\r\nTransfer-Encoding: chunked\r\n",
    ],
)
def test_only_http_1_is_spoken(start):
    request = start + b"Host: h\r\n\r\n0\r\n\r\n"
    assert parse([request]) == parse(bytewise(request)) == ["invalid_request"]


@pytest.mark.parametrize("body", [b"\r\n", b"Content-Length: 1\r\n\r\nx"])
@pytest.mark.parametrize(
    ("start", "followed"),
    [
        (POST + b"Connection: keep-alive\r\n", True),
        (POST + b"Connection: TE, Close\r\n", False),
        (POST + UPGRADE + b"Connection: close\r\n", False),
        (b"POST /a HTTP/1.0\r\nConnection: keep-alive\r\n", False),
    ],
)
def test_nothing_is_read_after_a_last_request(start, body, followed):
    assert len(parse([start + body + NEXT])) == 1 + followed


def test_trailers_never_become_headers():
    first, second = parse([CHUNKED + chunks([b"x"], b"Authorization: Bearer k\r\n") + NEXT])
    assert (first["body"], second["PATH_INFO"]) == (b"x", "/next")
    assert "HTTP_AUTHORIZATION" not in first | second


def test_values_lose_their_padding_and_repeats_are_joined():
    length = b"Content-Length: %b1 \r\n" % (b"0" * 5000)
    (environ,) = parse(
        [POST + b"A: \t1 \t\r\na:2\r\nB:\r\nX_Y: 3\r\n" + length + b"\r\nx"], Limits()
    )
    assert (environ["HTTP_A"], environ["HTTP_B"], environ["CONTENT_LENGTH"]) == ("1,2", "", "1")
    assert "HTTP_X_Y" not in environ


@pytest.mark.parametrize(
    ("opening", "endless", "expected"),
    [
        (b"GET /", b"a", "target_too_long"),
        (b"GET", b" ", "target_too_long"),
        (POST, b"a", "headers_too_large"),
        (POST + b"X:", b" ", "headers_too_large"),
        (POST + b"X: ", b"a", "headers_too_large"),
        (POST, b"X: a\r\n", "headers_too_large"),
        (POST, b"X: %b\r\n" % (b"a" * 8000), "headers_too_large"),
        (CHUNKED, b"0", "invalid_request"),
        (CHUNKED + b"1;", b"a", "invalid_request"),
        (CHUNKED + b"0\r\nX: ", b"a", "headers_too_large"),
        (CHUNKED + b"0\r\n", b"X: a\r\n", "headers_too_large"),
    ],
    ids=lambda value: value[-12:],
)
def test_nothing_endless_is_buffered(opening, endless, expected):
    source = io.BytesIO(opening + endless * (2**20 // len(endless)))
    assert parse(iter(lambda: source.read(1000), b""), Limits()) == [expected]
    assert source.tell() < 2**18 + 2000
