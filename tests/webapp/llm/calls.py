import csv
import json

import openai

CHAT, RESPONSES, ANTHROPIC = "/v1/chat/completions", "/v1/responses", "/v1/messages"
HI = {"prompt": "Hi", "max_tokens": 20}
MESSAGES = [{"role": "user", "content": "Hi"}]
CHAT_HI = {"model": "generate", "messages": MESSAGES, "max_tokens": 20}
# For either of those: two bytes, one message, the template allowance and max_tokens.
RESERVED = 2 + 8 + 128 + 20
# The estimate of their input, and that with all the output that they allow.
INPUT_ESTIMATE = 1 + 4
UNSEEN = INPUT_ESTIMATE + 20
# What the sample answers report.
USED = 18


def route(url, **settings):
    return {"path": "/generate", "provider": "openai", "model": "m", "base_url": url, **settings}


def spent(service, key):
    """Today's requests and tokens, as the key's holder sees them."""
    me = json.loads(service.get("/v1/me", key).text)
    limits, left = me["limits"], me["remaining"]
    return limits["daily"] - left["daily"], limits["tokens"] - left["tokens"]


def reported(instance):
    """Route, requests and tokens in each row of the owner's usage report."""
    rows = csv.DictReader(instance.owner("usage", "--csv").splitlines())
    return [(row["route"], int(row["requests"]), int(row["tokens"])) for row in rows]


def error_of(reply):
    return reply.status_code, json.loads(reply.text)["error"]["code"]


def events_of(reply):
    *events, rest = reply.text.split("\n\n")
    assert rest == ""
    return [event if "[DONE]" in event else json.loads(event[6:]) for event in events]


def openai_client(server, key, **options):
    direct = openai.DefaultHttpxClient(trust_env=False)
    return openai.OpenAI(base_url=f"{server.url}/v1", api_key=key, http_client=direct, **options)


def anthropic_client(server, key, **options):
    import anthropic  # takes seconds, so only in the worker that needs it

    direct = anthropic.DefaultHttpxClient(trust_env=False)
    return anthropic.Anthropic(base_url=server.url, api_key=key, http_client=direct, **options)
