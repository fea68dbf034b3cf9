"""Reading a request's JSON. Each limit is checked before the memory that it guards is spent."""

import codecs
import re
from typing import Any, TypeVar

import msgspec
import numpy as np

from doorkeep.errors import RequestError
from doorkeep.validation import explain
from doorkeep.webapp.request_state import RequestState

T = TypeVar("T")

_JSON_TYPE = re.compile(r'(?i)application/json\s*(;\s*charset\s*=\s*"?utf-?8"?\s*)?;?')
_STRING = re.compile(rb'(?s)"(?:[^"\\]++|\\.)*+"?')
_STRING_OR_NAN = re.compile(_STRING.pattern + b"|(NaN)")
_NOT_FINITE = re.compile(rb"-?(?:NaN|Infinity)")
# With no room left for the other half, the decoder says only that the body is cut short.
_HALF_PAIR_AT_END = re.compile(rb"(?i)\\ud[89ab][0-9a-f]{2}")
_BYTE_OFFSET = re.compile(r"\(byte (\d+)\)")
_AS_ONE_KIND = bytes.maketrans(b"{}", b"[]")
_BYTES_PER_EXTRA_VALUE = 64
# Up to here, counting brackets is quicker than telling which are outside strings.
_SHORT_BYTES = 32_768


def read_json(
    request: RequestState, decoder: msgspec.json.Decoder[T], *, limit: int | None = None
) -> T:
    """The validated body."""
    return decode_json(request, read_body(request, limit), decoder)


def decode_json(
    request: RequestState,
    body: bytes,
    decoder: msgspec.json.Decoder[T],
    *,
    free_form: bool = False,
    extra_bytes: int = 0,
    name_unknown: bool = False,
) -> T:
    """A type that holds `Any` or skips unknown fields is `free_form`: it does not bound nesting."""
    limits = request.service.config.limits
    if len(body) > limits.json_values:
        _check_count(body, limits.json_values + extra_bytes // _BYTES_PER_EXTRA_VALUE)
    if free_form:
        _check_depth(body, limits.json_depth)
    try:
        return decoder.decode(body)
    except msgspec.ValidationError as error:
        problem = explain(error, decoder.type, "the body", body, name_unknown=name_unknown)
        raise RequestError("invalid_input", problem) from None
    except msgspec.DecodeError as error:
        raise RequestError("invalid_json", _explain_syntax(error, body, decoder)) from None
    except UnicodeDecodeError:
        raise RequestError("invalid_json", "the body holds a string that is not UTF-8") from None


def read_body(request: RequestState, limit: int | None = None, extra_bytes: int = 0) -> bytes:
    """`limit` lowers limits.body_bytes, and `extra_bytes` raises it."""
    content_type = request.environ.get("CONTENT_TYPE", "")
    if content_type != "application/json" and not _JSON_TYPE.fullmatch(content_type):
        raise RequestError(
            "unsupported_media_type", "send UTF-8 with Content-Type: application/json"
        )
    return read_bytes(request, limit, extra_bytes).removeprefix(codecs.BOM_UTF8)


def read_bytes(request: RequestState, limit: int | None = None, extra_bytes: int = 0) -> bytes:
    """Like `read_body`, whatever the Content-Type."""
    environ, largest = request.environ, request.service.config.limits.body_bytes + extra_bytes
    limit = min(limit or largest, largest)
    if environ.get("HTTP_CONTENT_ENCODING", "identity").lower() != "identity":
        raise RequestError("unsupported_media_type", "send the body without Content-Encoding")
    declared = int(environ.get("CONTENT_LENGTH") or 0)
    if declared <= limit:
        is_chunked = not declared and "wsgi.input_terminated" in environ
        body: bytes = environ["wsgi.input"].read(limit + 1 if is_chunked else declared)
        if len(body) <= limit:
            return body
    raise too_large(limit)


def with_null_for_nan(body: bytes) -> bytes:
    """For clients that write a missing number as NaN, which JSON does not have."""
    if b"NaN" not in body:
        return body
    return _STRING_OR_NAN.sub(lambda found: b"null" if found[1] else found[0], body)


def too_large(limit: int) -> RequestError:
    return RequestError("body_too_large", f"the body must be at most {limit} bytes")


def _check_count(body: bytes, most: int) -> None:
    """n values are parted by n - 1 commas."""
    if body.count(b",") >= most and len(_outside_strings(body, b",")) >= most:
        raise RequestError("invalid_input", f"the body must hold at most {most} values")


def _check_depth(body: bytes, deepest: int) -> None:
    if len(body) < _SHORT_BYTES and body.count(b"[") + body.count(b"{") <= deepest:
        return
    brackets = _outside_strings(body, b"[]{}").translate(_AS_ONE_KIND)
    for _ in range(deepest):
        brackets = brackets.replace(b"[]", b"")
    if b"[]" in brackets or brackets.count(b"[") > deepest:
        raise RequestError("invalid_json", f"the body must be nested at most {deepest} deep")


def _outside_strings(body: bytes, wanted: bytes) -> bytes:
    """The pattern is slow over a whole long prompt, so it sees only the bytes that matter."""
    codes = np.frombuffer(body, np.uint8)
    is_escaped = codes[:-1] == ord("\\")
    if (is_escaped[:-1] & is_escaped[1:]).any():
        return _outside_strings(body.replace(b"\\\\", b""), wanted)
    matters = codes == ord('"')
    matters[1:] &= ~is_escaped
    for code in wanted:
        matters |= codes == code
    return _STRING.sub(b"", codes[matters].tobytes())


def _explain_syntax(error: Exception, body: bytes, decoder: msgspec.json.Decoder[Any]) -> str:
    if not body.strip():
        return "the body is empty; it must be a JSON object"
    offset = _BYTE_OFFSET.search(str(error))
    at = int(offset[1]) if offset else len(body)
    if word := _NOT_FINITE.search(body, max(0, at - 1), at + 9):
        # Python's json module writes these. Another value in their place shows where they stand.
        try:
            decoder.decode(body[: word.start()] + b"1e999" + body[word.end() :])
        except msgspec.ValidationError as located:
            return explain(located, decoder.type, "the body", body)
        except ValueError:
            pass
    if "surrogate" in str(error) or (not offset and _HALF_PAIR_AT_END.search(body[-11:])):
        return f"the body has half of a surrogate pair before byte {at}"
    return f"the body is not valid JSON at byte {at}"
