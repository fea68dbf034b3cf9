import json
from typing import Annotated

import msgspec
import pytest
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st

from doorkeep.validation import explain


class Part(msgspec.Struct, tag_field="type", forbid_unknown_fields=True):
    pass


class Text(Part, tag="text"):
    value: Annotated[str, msgspec.Meta(max_length=9)]


class Image(Part, tag="image"):
    value: Annotated[int, msgspec.Meta(ge=1)]
    detail: bool = False


class Result(Part, tag="result"):
    value: list[Text | Image]


class Message(msgspec.Struct):
    parts: list[str | Text | Image | Result]


@pytest.mark.parametrize(
    ("part", "expected"),
    [
        ({"type": "MARKER"}, '.type must be "text", "image" or "result"'),
        ({"type": 5}, '.type must be "text", "image" or "result"'),
        ({"value": "a"}, ".type is required"),
        ({"type": "image"}, ".value is required"),
        ({"type": "text", "value": 1}, ".value must be a string of at most 9 characters"),
        ({"value": 0, "type": "image"}, ".value must be a whole number, at least 1"),
        (
            {"type": "text", "value": "a", "detail": True},
            " has an unknown field; it takes only type and value",
        ),
        (
            {"type": "result", "value": [{"type": "image", "value": "MARKER"}]},
            ".value[0].value must be a whole number, at least 1",
        ),
        (5, " must be a string or an object"),
    ],
)
def test_a_tagged_union_is_explained_by_the_member_that_was_sent(part, expected):
    message = {"parts": ["first", part]}
    for value, validate in [(message, msgspec.convert), (json.dumps(message).encode(), _decode)]:
        with pytest.raises(msgspec.ValidationError) as caught:
            validate(value, Message)
        assert explain(caught.value, Message, "the body", value) == f"parts[1]{expected}"


def test_every_members_rule_is_given_where_the_rest_of_the_json_is_broken():
    body = b'{"parts": [{"type": "text", "value": 1}, oops'
    with pytest.raises(msgspec.ValidationError) as caught:
        _decode(body, Message)
    assert "9 characters or a whole number" in explain(caught.value, Message, "the body", body)


def _decode(body, schema):
    return msgspec.json.decode(body, type=schema)


def test_an_application_and_issue_take_the_same_names(make_site):
    roomy = {"applications_per_hour": 999, "applications_per_day": 999}
    site = make_site(access=roomy, limits={"peer_posts_per_minute": 999})

    @settings(max_examples=25, suppress_health_check=list(HealthCheck))
    @given(st.text("a \t\n\x85\xa0\u2028\u2029\u200d\ud800", max_size=3))
    @example("a\u2028b")
    @example("a" * 101)
    def check(name):
        form = json.dumps({"app_name": name, "contact": "team@example.com"})
        applied = site.post("/v1/access-requests", data=form, content_type="application/json")
        issued = site.run("access", "issue", name)
        is_line = 0 < len(name) <= 100 and not name.isspace() and set(name) <= set("a \xa0\u200d")
        assert (applied.status_code == 201, issued.exit_code == 0) == (is_line, is_line)

    check()
