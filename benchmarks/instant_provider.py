"""An OpenAI-compatible provider that costs next to nothing. Arguments: the port.

It answers at once, except that the model "steady" streams a word 30 times a second for as long as
it is read.
"""

import asyncio
import json
import re
import sys
from typing import Any

import uvloop

WORDS = [f"word{number} " for number in range(20)]
EVENTS_PER_SECOND = 30
STEADY_WORD = "harbour "

_COMMON = {"id": "chatcmpl-1", "created": 1, "model": "instant"}
_USAGE = {"prompt_tokens": 12, "completion_tokens": len(WORDS), "total_tokens": 12 + len(WORDS)}
_LENGTH = re.compile(rb"(?i)content-length: (\d+)")
# Parsing a long prompt would take longer than a gateway does.
_ASKS_FOR_STREAM = re.compile(rb'"stream": ?true')
_SHORT_BYTES = 4096


def _response(content_type: str, body: str) -> bytes:
    head = f"Content-Type: {content_type}\r\nContent-Length: {len(body)}"
    return f"HTTP/1.1 200 OK\r\n{head}\r\n\r\n{body}".encode()


def _whole() -> str:
    message = {"role": "assistant", "content": "".join(WORDS)}
    choices = [{"index": 0, "message": message, "finish_reason": "stop"}]
    return json.dumps({**_COMMON, "object": "chat.completion", "choices": choices, "usage": _USAGE})


def _event(**fields: Any) -> str:
    return f"data: {json.dumps({**_COMMON, 'object': 'chat.completion.chunk', **fields})}\n\n"


def _word(word: str) -> str:
    return _event(choices=[{"index": 0, "delta": {"content": word}}])


def _events() -> str:
    finish = _event(choices=[{"index": 0, "delta": {}, "finish_reason": "stop"}])
    return "".join(
        [*map(_word, WORDS), finish, _event(choices=[], usage=_USAGE), "data: [DONE]\n\n"]
    )


_PLAIN = _response("application/json", _whole())
_STREAM = _response("text/event-stream", _events())
_ENDLESS = b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nConnection: close\r\n\r\n"
_STEADY_EVENT = _word(STEADY_WORD).encode()


class Provider(asyncio.Protocol):
    def connection_made(self, transport: Any) -> None:
        self.transport = transport
        self.buffer = bytearray()

    def data_received(self, data: bytes) -> None:
        self.buffer += data
        if (start := self.buffer.find(b"\r\n\r\n") + 4) < 4:
            return
        length = _LENGTH.search(self.buffer, 0, start)
        if length and len(self.buffer) - start < int(length[1]):
            return
        request, self.buffer = self.buffer, bytearray()
        if len(request) > _SHORT_BYTES or not _ASKS_FOR_STREAM.search(request):
            self.transport.write(_PLAIN)
        elif b'"steady"' in request:
            self.transport.write(_ENDLESS)
            self._send_word(asyncio.get_running_loop().time())
        else:
            self.transport.write(_STREAM)

    def _send_word(self, due: float) -> None:
        if not self.transport.is_closing():
            self.transport.write(_STEADY_EVENT)
            due += 1 / EVENTS_PER_SECOND
            asyncio.get_running_loop().call_at(due, self._send_word, due)


async def main(port: int) -> None:
    loop = asyncio.get_running_loop()
    server = await loop.create_server(Provider, "127.0.0.1", port, backlog=4096)
    await server.serve_forever()


if __name__ == "__main__":
    uvloop.run(main(int(sys.argv[1])))
