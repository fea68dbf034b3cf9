import msgspec

from doorkeep.models.llm.client import ProviderClient
from doorkeep.models.llm.exchange import Message, Prompt
from doorkeep.models.llm.settings import LlmRoute

API_KEY = "sk-the-providers-key"


def completion(url, provider, *, stream=False, route=None, **prompt):
    settings = {"path": "/g", "provider": provider, "model": "m", "base_url": url, **(route or {})}
    prompt = {"turns": (Message("user", "Hi"),), "max_tokens": 20, **prompt}
    client = ProviderClient(msgspec.convert(settings, LlmRoute), API_KEY)
    return client.completion(Prompt(**prompt), stream=stream)


def answer(url, provider, *, stream=False, **options):
    """The text and the outcome."""
    call = completion(url, provider, stream=stream, **options)
    try:
        if not stream:
            return call.whole(), call.outcome
        call.start()
        return "".join(iter(call.next_text, None)), call.outcome
    finally:
        call.cancel()
