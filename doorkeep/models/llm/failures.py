"""Why a call failed, in words of our own.

A provider's error body can quote the prompt or the key. It is searched for known signs and dropped.
"""

import math
import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import msgspec

from doorkeep.errors import RequestError
from doorkeep.outbound import CallFailed

_OVERLOADED = (429, 503, 529)
_MAX_WAIT_SECONDS = 3600

_WRONG_KEY = re.compile(r"api_key_invalid|api key (not valid|expired)")
_NO_CREDIT = re.compile(r"insufficient_quota|credit balance|usage limits|spend (cap|limit)")
_WRONG_MODEL = re.compile(r"model_not_found|invalid model|unexpected model name")
_WRONG_CEILING = re.compile(r"max_(completion_)?tokens|max_?output_?tokens|num_predict")
_TOO_LONG = re.compile(
    r"context[ _](length|size|window|limit)|prompt (is )?too long|input token count"
)
_RETRY_DELAY = re.compile(r'"retrydelay":"([^"]*)s"')


class UpstreamError(RequestError):
    """`message` is for the caller, and `diagnosis` for the owner's log."""

    def __init__(
        self, code: str, message: str, diagnosis: str, retry_after: int | None = None
    ) -> None:
        super().__init__(code, message, retry_after=retry_after)
        self.diagnosis = diagnosis


def failed(diagnosis: str) -> UpstreamError:
    message = "the language model's provider failed; the service's log has the reason"
    return UpstreamError("upstream_error", message, diagnosis)


def timed_out() -> UpstreamError:
    message = "the language model did not finish in time; try a lower max_tokens"
    return UpstreamError("timeout", message, "no complete answer within the route's timeout_ms")


def from_transport(failure: CallFailed) -> UpstreamError:
    if failure.problem == "timeout":
        return timed_out()
    if failure.problem == "unreachable":
        return failed(f"{failure}; check base_url and that the provider is running")
    return failed(str(failure))


def rules_out_work(status: int) -> bool:
    """After any other failure the model may have run, and the provider may bill for it."""
    return (300 <= status < 500 and status not in (408, 499)) or status in _OVERLOADED


def from_status(
    status: int, retry_after: str | None, body: bytes, sampling: Mapping[str, str]
) -> UpstreamError:
    """`sampling` maps each option that the caller set to the provider's name for it."""
    error_text = _error_text(body)
    seen = f"HTTP {status}"
    if status == 402 or _NO_CREDIT.search(error_text):
        return failed(f"{seen}: the account has no credit left; see the provider's billing page")
    if status in _OVERLOADED:
        message = "the language model's provider is busy"
        wait = _seconds_to_wait(retry_after, error_text)
        return UpstreamError("busy", message, f"{seen}: overloaded or rate-limited", wait)
    if status in (400, 413, 422) and (mistake := _callers_mistake(status, error_text, sampling)):
        return UpstreamError("invalid_input", mistake, f"{seen}: {mistake}")
    return failed(f"{seen}: {_owners_fix(status, error_text)}")


def _callers_mistake(status: int, error_text: str, sampling: Mapping[str, str]) -> str | None:
    if status == 413 or _TOO_LONG.search(error_text):
        return "the prompt and max_tokens do not fit in the model's context"
    for name, providers_name in sampling.items():
        if re.search(rf"\b({name}|{providers_name.lower()})\b", error_text):
            return f"{name} is not accepted by this model with that value; leave it out"
    return None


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
    if _WRONG_CEILING.search(error_text):
        return "the output limit was refused; check max_tokens and max_tokens_field"
    return "the request was refused; check provider, model and extra_body"


def _error_text(body: bytes) -> str:
    """The error object alone, since some servers echo the whole request beside it."""
    error: Any = ""
    with suppress(ValueError, RecursionError):
        reply = msgspec.json.decode(body, type=dict[str, Any])
        error = reply.get("error") or reply.get("message") or ""
    return msgspec.json.encode(error).decode().lower()


def _seconds_to_wait(header: str | None, error_text: str) -> int:
    delay = _RETRY_DELAY.search(error_text)
    with suppress(ValueError, OverflowError):
        seconds = math.ceil(float(delay[1] if delay else header or ""))
        return min(max(seconds, 1), _MAX_WAIT_SECONDS)
    return 1
