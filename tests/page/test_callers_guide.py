"""The examples in docs/callers.md run, and their replies have the fields that it shows."""

import json

from tests.page.shells import output_of, run_example
from tests.support.manual import examples


def from_the_guide(language, lab):
    found = examples("docs/callers.md", language)
    return [example.replace("http://127.0.0.1:8000", lab.url) for example in found]


def test_the_shell_examples_run_in_order_on_one_key(lab, provider):
    apply, *calls = from_the_guide("sh", lab)
    application = run_example("curl", apply)
    lab.owner("approve", application["request_id"])
    replies = [run_example("curl", call, application["api_key"]) for call in calls]
    predicted, read, generated, me, rotated, revoked = replies
    assert (predicted["labels"], read["labels"]) == (["virginica"], ["gratitude"])
    assert generated["text"] == "Hello there"
    assert [each["status"] for each in (me, rotated, revoked)] == ["approved"] * 2 + ["revoked"]
    shown = [list(json.loads(reply)) for reply in from_the_guide("json", lab)]
    assert shown == [list(application), list(predicted), list(me), list(lab.predict().json())]


def test_the_python_example_runs(lab, key, provider):
    (example,) = from_the_guide("python", lab)
    assert output_of("Python", example, key) == "['virginica']\n['gratitude']\nHello there\n"
