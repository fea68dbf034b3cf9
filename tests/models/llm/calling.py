import msgspec

from doorkeep.models.llm.assembly import assembled
from doorkeep.models.llm.client import ProviderClient
from doorkeep.models.llm.exchange import Message, Options, Prompt, Text
from doorkeep.models.llm.settings import LlmRoute

API_KEY = "sk-the-providers-key"


def user(text):
    return Message("user", (Text(text),))


def completion(url, provider, *, stream=False, route=None, options=None, **prompt):
    settings = {"path": "/g", "provider": provider, "model": "m", "base_url": url, **(route or {})}
    prompt = {"turns": (user("Hi"),), "max_tokens": 20, **prompt}
    client = ProviderClient(msgspec.convert(settings, LlmRoute), API_KEY)
    return client.completion(Prompt(**prompt, options=Options(**(options or {}))), stream=stream)


def read(call):
    """All the parts of its answer."""
    try:
        while not call.is_complete:
            call.next_pieces()
    finally:
        call.cancel()
    return assembled(call.output)


def answer(url, provider, **options):
    """The text, and the model, finish reason and counts."""
    call = completion(url, provider, **options)
    text = "".join(part.text for part in read(call) if isinstance(part, Text))
    reply = call.provider
    return text, (reply.model, reply.finish_reason, reply.counts.input, reply.counts.output)
