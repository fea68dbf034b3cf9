"""Why a call failed, in words of our own.

A provider's error body can quote the prompt or the key. It is searched for known signs and dropped.
"""

import math
import re
from collections.abc import Collection, Mapping
from contextlib import suppress
from typing import Any

import msgspec

from doorkeep.errors import RequestError
from doorkeep.outbound import CallFailed

_OVERLOADED = (429, 503, 529)
# Unlike a gateway's timeout, these say that no answer is being written.
_BROKEN = (500, 502)
_MAX_WAIT_SECONDS = 3600

NOT_ITS_FORMAT = "the reply is not in this provider's format; check provider and base_url"
_DOES_NOT_FIT = "the prompt and max_tokens do not fit in the model's context"

_WRONG_KEY = re.compile(r"api_key_invalid|api key (not valid|expired)")
_NO_CREDIT = re.compile(r"insufficient_quota|credit balance|usage limits|spend (cap|limit)")
_WRONG_MODEL = re.compile(r"model_not_found|invalid model|unexpected model name")
_WRONG_CEILING = re.compile(r"max_(completion_)?tokens|max_?output_?tokens|num_predict")
_TOO_LONG = re.compile(
    r"context[ _](length|size|window|limit)|prompt (is )?too long|input token count"
    r"|max_tokens must be at least 1, got (-|0)"
)
_BEYOND_RATE_LIMIT = re.compile(r"request too large")
_FILTERED = re.compile(r'"(content_filter|content_policy_violation|flagged_input)"|was flagged')
_BUSY = re.compile(r'overloaded|rate_limit|resource_exhausted|"unavailable"|"code":"?(429|503|529)')
_REASONING = r"reasoning[_. ]effort|think(ing)?|thinking_?(budget|config)|effort"
# What providers call each thing that a caller can ask for, where that is not just its name.
_NAMES_IN_ERRORS = {
    "top_p": r"top_?p",
    "top_k": r"top_?k",
    "stop": r"stop(_?sequences)?",
    "presence_penalty": r"(presence_?)?penalty",
    "frequency_penalty": r"(frequency_?)?penalty",
    "tool_choice": r"tool[_ ]choice|function_?calling_?config",
    "response_format": r"response_(format|(json_)?schema)|json_schema|mime[_ ]type|format",
    "reasoning_effort": _REASONING,
    "thinking": _REASONING,
    "tools": r"tools?|functions?|function_?declarations",
    "images": r"images?|image_url|vision|multimodal",
}
# Ollama's. Taken for an outage, they would let one caller put a route on its fallback.
_MISTAKES_CALLED_500 = {"response_format": "schema", "tools": "schema", "images": "image"}
# llama.cpp's, which it also calls 500.
_WRONG_HISTORY_CALLED_500 = {
    r"must alternate|first message must": "this model needs a user's turn to come first",
    r"failed to parse tool call arguments": (
        "this model needs each earlier tool call's arguments to be a JSON object"
    ),
}
# A working server could not render one prompt, or read one answer. The error quotes that text.
_UNPARSED = re.compile(r"jinja exception|raise_exception|error parsing tool call|failed to parse")
_UNPARSED_PROBLEM = "the provider could not parse the prompt or the answer of this call"
_WRONG_HISTORY = {
    r"prefill|(must|to) end with a user|final assistant|last (message|role)": (
        "this model needs the messages to end with a user's turn or a tool's result"
    ),
    **_WRONG_HISTORY_CALLED_500,
    r"tool_result|tool_call_id|function (call|response) (turn|parts)": (
        "each tool call in the messages must be followed by its result"
    ),
    r"non-whitespace text": "this model needs each message to hold more than blanks",
    r"signature": "reasoning and tool calls must be sent back exactly as they came",
}
_RETRY_DELAY = re.compile(r'"retrydelay":"([^"]*)s"')


class UpstreamError(RequestError):
    """`message` is for the caller, and `diagnosis` for the owner's log."""

    def __init__(
        self, code: str, message: str, diagnosis: str, retry_after: int | None = None
    ) -> None:
        super().__init__(code, message, retry_after=retry_after)
        self.diagnosis = diagnosis


def failed(diagnosis: str, *, is_outage: bool = False) -> UpstreamError:
    message = "the model's provider failed; the service's log has the reason"
    error = UpstreamError("upstream_error", message, diagnosis)
    error.is_outage = is_outage
    return error


def _busy(seen: str, wait: int) -> UpstreamError:
    message = "the model's provider is busy"
    error = UpstreamError("busy", message, f"{seen}: overloaded or rate-limited", wait)
    error.is_outage = True
    return error


def timed_out(advice: str = "try a lower max_tokens") -> UpstreamError:
    message = f"the model did not finish in time; {advice}"
    return UpstreamError("timeout", message, "no complete answer within the route's timeout_ms")


def from_transport(failure: CallFailed) -> UpstreamError:
    if failure.problem == "timeout":
        return timed_out()
    if failure.problem == "unreachable":
        return failed(f"{failure}; check base_url and that the provider is running", is_outage=True)
    return failed(str(failure), is_outage=failure.problem == "tls")


def from_status(
    status: int, retry_after: str | None, body: bytes, asked: Collection[str]
) -> UpstreamError | None:
    """None if the provider's filter blocked the prompt, which is an answer of a kind.

    `asked` names the options that the caller set, and its tools and images.
    """
    error_text = error_text_of(body)
    seen = f"HTTP {status}"
    if status in (400, 403) and _FILTERED.search(error_text):
        return None
    # These two can quote the caller, whose words must not be taken for the signs of an outage.
    if mistake := _callers_mistake(status, error_text, asked):
        return UpstreamError("invalid_input", mistake, f"{seen}: {mistake}")
    if status == 500 and _UNPARSED.search(error_text):
        return failed(f"{seen}: {_UNPARSED_PROBLEM}")
    return not_the_callers(status, retry_after, error_text)


def not_the_callers(status: int, retry_after: str | None, error_text: str) -> UpstreamError:
    """For a refusal that only the owner, or time, can put right."""
    seen = f"HTTP {status}"
    if status == 402 or _NO_CREDIT.search(error_text):
        problem = "the account has no credit left; see the provider's billing page"
        return failed(f"{seen}: {problem}", is_outage=True)
    if status in _OVERLOADED:
        return _busy(seen, _seconds_to_wait(retry_after, error_text))
    return failed(f"{seen}: {_owners_fix(status, error_text)}", is_outage=status in _BROKEN)


def from_reply(error: object) -> UpstreamError:
    """For a failure that the provider reports after its 200."""
    error_text, seen = _as_text(error), "an error after HTTP 200"
    if _UNPARSED.search(error_text):
        return failed(f"{seen}: {_UNPARSED_PROBLEM}")
    if _BUSY.search(error_text):
        return _busy(seen, _seconds_to_wait(None, error_text))
    if _TOO_LONG.search(error_text):
        return UpstreamError("invalid_input", _DOES_NOT_FIT, f"{seen}: {_DOES_NOT_FIT}")
    return failed("the provider gave up after it had accepted the call")


def _callers_mistake(status: int, error_text: str, asked: Collection[str]) -> str | None:
    if status == 429 and _BEYOND_RATE_LIMIT.search(error_text):
        return "the prompt and max_tokens are more than the provider takes in a minute; lower them"
    if status == 500:
        signs = _MISTAKES_CALLED_500.items()
        refused = (_refused(x) for x, sign in signs if x in asked and sign in error_text)
        return _first_match(_WRONG_HISTORY_CALLED_500, error_text) or next(refused, None)
    if status not in (400, 413, 422) or "stream_options" in error_text:
        return None
    if status == 413 or _TOO_LONG.search(error_text):
        return _DOES_NOT_FIT
    if mistake := _first_match(_WRONG_HISTORY, error_text):
        return mistake
    for name in asked:
        if re.search(rf"\b({_NAMES_IN_ERRORS.get(name, name)})\b", error_text):
            return _refused(name)
    return None


def _first_match(mistakes: Mapping[str, str], error_text: str) -> str | None:
    return next((text for sign, text in mistakes.items() if re.search(sign, error_text)), None)


def _refused(name: str) -> str:
    return f"{name} is not accepted by this model with that value; leave it out"


def _owners_fix(status: int, error_text: str) -> str:
    if status in (401, 403) or _WRONG_KEY.search(error_text):
        return "the key was refused; check api_key and its permissions"
    if status in (404, 405) or _WRONG_MODEL.search(error_text):
        return (
            "no such model or path; check model and base_url (for Ollama, run: ollama pull MODEL)"
        )
    if 300 <= status < 400:
        return "redirects are not followed; set base_url to the final address"
    if status >= 500:
        return "the provider had an error of its own; see its log or status page"
    if "stream_options" in error_text:
        return 'stream_options was refused; set drop = ["stream_options"]'
    if _WRONG_CEILING.search(error_text):
        return "the output limit was refused; check max_tokens and max_tokens_field"
    return "the request was refused; check provider, model and extra_body"


def error_text_of(body: bytes) -> str:
    """The error object alone, since some servers echo the whole request beside it."""
    error: Any = ""
    with suppress(ValueError, RecursionError):
        match msgspec.json.decode(body):
            case dict(reply) | [dict(reply), *_]:
                error = reply.get("error") or reply.get("message") or ""
    return _as_text(error)


def _as_text(error: object) -> str:
    return msgspec.json.encode(error).decode().lower()


def _seconds_to_wait(header: str | None, error_text: str) -> int:
    delay = _RETRY_DELAY.search(error_text)
    with suppress(ValueError, OverflowError):
        seconds = math.ceil(float(delay[1] if delay else header or ""))
        return min(max(seconds, 1), _MAX_WAIT_SECONDS)
    return 1
