"""An OpenAI-compatible provider that costs next to nothing. Arguments: the port.

It answers at once, except for the model "slow", which it never answers. GET /waiting counts those.
"""

import asyncio
import json
import re
import sys
from typing import Any

import uvloop

WORDS = [f"word{number} " for number in range(20)]

_COMMON = {"id": "chatcmpl-1", "created": 1, "model": "instant"}
_USAGE = {"prompt_tokens": 12, "completion_tokens": len(WORDS), "total_tokens": 12 + len(WORDS)}


def _response(content_type: str, body: str) -> bytes:
    head = f"Content-Type: {content_type}\r\nContent-Length: {len(body)}"
    return f"HTTP/1.1 200 OK\r\n{head}\r\n\r\n{body}".encode()


def _whole() -> str:
    message = {"role": "assistant", "content": "".join(WORDS)}
    choices = [{"index": 0, "message": message, "finish_reason": "stop"}]
    return json.dumps({**_COMMON, "object": "chat.completion", "choices": choices, "usage": _USAGE})


def _events() -> str:
    chunks: list[dict[str, Any]] = [
        {"choices": [{"index": 0, "delta": {"content": word}}]} for word in WORDS
    ]
    chunks.append({"choices": [{"index": 0, "delta": {}, "finish_reason": "stop"}]})
    chunks.append({"choices": [], "usage": _USAGE})
    data = [json.dumps({**_COMMON, "object": "chat.completion.chunk", **chunk}) for chunk in chunks]
    return "".join(f"data: {line}\n\n" for line in [*data, "[DONE]"])


_PLAIN = _response("application/json", _whole())
_STREAM = _response("text/event-stream", _events())
_waiting: set["Provider"] = set()


class Provider(asyncio.Protocol):
    def connection_made(self, transport: Any) -> None:
        self.transport = transport
        self.buffer = b""

    def connection_lost(self, error: Exception | None) -> None:
        _waiting.discard(self)

    def data_received(self, data: bytes) -> None:
        self.buffer += data
        head, complete, body = self.buffer.partition(b"\r\n\r\n")
        length = re.search(rb"(?i)content-length: (\d+)", head)
        if not complete or (length and len(body) < int(length[1])):
            return
        self.buffer = b""
        if not body:
            self.transport.write(_response("application/json", str(len(_waiting))))
        elif (request := json.loads(body))["model"] == "slow":
            _waiting.add(self)
        else:
            self.transport.write(_STREAM if request.get("stream") else _PLAIN)


async def main(port: int) -> None:
    server = await asyncio.get_running_loop().create_server(Provider, "127.0.0.1", port)
    await server.serve_forever()


if __name__ == "__main__":
    uvloop.run(main(int(sys.argv[1])))
