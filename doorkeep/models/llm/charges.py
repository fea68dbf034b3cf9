"""What a call to a provider costs its caller, however it ended."""

from typing import Literal

from doorkeep.cost import Charge
from doorkeep.models.llm.assembly import text_of
from doorkeep.models.llm.completion import Completion
from doorkeep.models.llm.exchange import Reasoning, ToolCall
from doorkeep.models.llm.text_tokens import estimate_text_tokens
from doorkeep.models.llm.tokens import PromptSize

# "cut" is by the caller's leaving, or by the service's stopping.
Ending = Literal["finished", "failed", "timed_out", "cut"]

_TOKENS_AROUND_A_CALL = 12


def charge_for(completion: Completion, ending: Ending, *, is_known_to_reason: bool) -> Charge:
    provider, counts = completion.provider, completion.provider.counts
    if not completion.may_have_run:
        return Charge()
    has_output = bool(completion.output or provider.withheld or counts.output)
    if ending == "failed" and not has_output:
        return Charge()
    cached = min(counts.cache_read or 0, counts.input or 0)
    # Servers that do not count fill in zeros.
    is_counted = counts.output is not None and bool(counts.output or not has_output)
    if provider.finish_reason and counts.input and is_counted:
        return Charge(counts.input, counts.output or 0, cached_tokens=cached)
    limit = provider.prompt.max_tokens or 0
    if provider.finish_reason and is_counted:
        output = counts.output or 0
    elif _has_unseen_output(completion, is_known_to_reason):
        output = limit
    elif ending == "timed_out" and not has_output:
        return Charge()
    else:
        output = max(counts.output or 0, min(_estimate_output(completion), limit))
    inputs = counts.input or PromptSize(provider.prompt).estimate_tokens(provider.route)
    return Charge(inputs, output, is_estimate=True, cached_tokens=cached)


def _has_unseen_output(completion: Completion, is_known_to_reason: bool) -> bool:
    """A whole reply is out of sight until it arrives, and so is most providers' reasoning."""
    provider, options = completion.provider, completion.provider.options
    if not (completion.is_stream or completion.output or provider.finish_reason):
        return True
    if provider.counts.reasoning is not None and provider.counts.output is not None:
        return False
    if any(isinstance(piece, Reasoning) for piece in list(completion.output)):
        return not provider.shows_all_reasoning
    return options.asks_for_reasoning or (is_known_to_reason and options.reasoning_level != "none")


def _estimate_output(completion: Completion) -> int:
    pieces = list(completion.output)
    names = [piece.name for piece in pieces if isinstance(piece, ToolCall)]
    text = "".join([*map(text_of, pieces), *names, completion.provider.withheld])
    return estimate_text_tokens(text.encode()) + len(names) * _TOKENS_AROUND_A_CALL
