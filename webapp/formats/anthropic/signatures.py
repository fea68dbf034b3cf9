"""A thinking block's signature: Anthropic's as it is, and any other with its source."""

from doorkeep.models.llm.exchange import Reasoning
from doorkeep.models.llm.providers.anthropic import THINKING


def signature_of(reasoning: Reasoning) -> str:
    """Never empty, since clients turn unsigned thinking into text."""
    if reasoning.source == THINKING and reasoning.signature:
        return reasoning.signature
    return f"{reasoning.source}:{reasoning.signature}"


def signed_reasoning(text: str, signature: str) -> Reasoning:
    source, colon, rest = signature.partition(":")
    if colon:
        return Reasoning(text, source, rest)
    return Reasoning(text, THINKING if signature else "", signature)
