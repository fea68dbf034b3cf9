"""The manual's examples for callers run, and their replies have the fields that it shows."""

import json
import re

from tests.page.shells import output_of, run_example
from tests.support.manual import examples


def from_the_guide(language, lab, name="callers"):
    address = re.compile(r"http://127\.0\.0\.1:8000|https://api\.example\.org")
    return [address.sub(lab.url, example) for example in examples(f"docs/{name}.md", language)]


def test_the_shell_examples_run_in_order_on_one_key(lab, provider):
    apply, *calls, revoke = from_the_guide("sh", lab)
    application = run_example("curl", apply)
    lab.owner("approve", application["request_id"])
    replies = [run_example("curl", call, application["api_key"]) for call in calls]
    predicted, read, generated, me, rotated = replies
    revoked = run_example("curl", revoke, rotated["api_key"])
    assert (predicted["labels"], read["labels"]) == (["virginica"], ["gratitude"])
    assert generated["text"] == "Hello there"
    assert [each["status"] for each in (me, rotated, revoked)] == ["approved"] * 2 + ["revoked"]
    shown = [set(json.loads(reply)) for reply in from_the_guide("json", lab)]
    assert shown == [set(each) for each in (application, predicted, me, lab.predict().json())]


def test_the_python_example_runs(lab, key, provider):
    (example,) = from_the_guide("python", lab)
    assert output_of("Python", example, key) == "['virginica']\n['gratitude']\nHello there\n"


def test_the_clients_examples_run(lab, key, provider):
    applying, calling = from_the_guide("python", lab, "client")
    assert output_of("Python", applying).endswith("pending\n")
    shown = re.sub(r"(?m)^(client\.\S.*?)( +#.*)?$", r"print(\1)", calling)
    printed = output_of("Python", f"import doorkeep\nkey = {key!r}\n{shown}")
    assert printed == "['virginica']\n['gratitude']\nHello there\n"


def test_the_examples_for_text_and_language_models_run(lab, key, provider):
    (read,) = [each for each in from_the_guide("sh", lab, "text") if each.startswith("curl")]
    shown = json.loads(from_the_guide("json", lab, "text")[0])
    assert list(run_example("curl", read, key)) == list(shown)
    (generate,) = from_the_guide("sh", lab, "llm")
    reply = run_example("curl", generate.replace("/local", "/generate"), key)
    assert reply["text"] == "Hello there"
