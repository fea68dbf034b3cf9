"""What the service sends, before any browser is involved."""

import re

import pytest

from tests.page.lab import MARKUP
from tests.support.server import CHECKOUT

STATIC = CHECKOUT / "webapp" / "static"
SCRIPTS = sorted(str(file.relative_to(STATIC)) for file in STATIC.rglob("*.js"))


def test_the_page_allows_nothing_inline_foreign_or_framed(site):
    reply = site.get("/docs")
    rules = map(str.split, reply.headers["Content-Security-Policy"].split(";"))
    policy = {name: sources for name, *sources in rules}
    for name in ("default-src", "base-uri", "form-action", "frame-ancestors", "trusted-types"):
        assert policy.pop(name) == ["'none'"]
    assert policy.pop("require-trusted-types-for") == ["'script'"]
    assert {source for sources in policy.values() for source in sources} == {"'self'"}
    assert reply.headers["Referrer-Policy"] == "same-origin"
    assert reply.headers["Cache-Control"] == "no-store"
    assert reply.content_type == "text/html; charset=utf-8"
    assert "Set-Cookie" not in reply.headers


def test_the_title_is_escaped(make_site):
    page = make_site(title=MARKUP).get("/docs").text
    assert "<title>&lt;img src=x" in page
    assert MARKUP not in page


def test_a_query_changes_nothing_and_only_the_page_takes_one(site):
    assert site.get("/docs?utm_source=<b>").data == site.get("/docs").data
    assert site.get("/docs/page.js?v=1").status_code == 404


def test_every_script_is_served_as_written_and_revalidated(site):
    tags = set()
    for name in SCRIPTS:
        reply = site.get(f"/docs/{name}")
        assert reply.data == (STATIC / name).read_bytes()
        assert reply.content_type == "text/javascript; charset=utf-8"
        assert reply.headers["Cache-Control"] == "no-cache"
        tags.add(tag := reply.headers["ETag"])
        # A proxy that compresses makes the tag weak.
        for known in (tag, f"W/{tag}"):
            again = site.get(f"/docs/{name}", headers={"If-None-Match": known})
            assert (again.status_code, again.data) == (304, b"")
    assert len(tags) == len(SCRIPTS) > 1
    assert site.get("/docs/page.js", headers={"If-None-Match": '"old"'}).status_code == 200


def test_the_style_sheets_arrive_as_one(site):
    sheets = b"".join(file.read_bytes() for file in sorted(STATIC.rglob("*.css")))
    assert site.get("/docs/page.css").data == sheets


@pytest.mark.parametrize(
    "path",
    [
        "/docs/",
        "/docs/ui",
        "/docs/docs.html",
        "/docs/../factory.py",
        "/docs/page%2Ejs",
        "/docs//page.js",
    ],
)
def test_nothing_else_is_served_under_docs(site, path):
    assert site.get(path).status_code == 404


def test_a_visitor_who_gets_the_page_also_gets_all_its_files(make_site):
    site = make_site(limits={"peer_gets_per_minute": 2})
    paths = [rule.rule for rule in site.app.url_map.iter_rules() if rule.rule.startswith("/docs")]
    assert {site.get(path).status_code for path in paths * 2} == {200}
    assert site.get("/docs").status_code == 429
    assert 429 in {site.get(path).status_code for path in paths * 2 if path != "/docs"}


def test_behind_a_token_the_page_is_the_same_empty_shell_for_every_service(make_site, monkeypatch):
    monkeypatch.setenv("TOKEN", "t" * 32)
    one, other = (
        make_site(title=title, access={"token": "env:TOKEN"}).get("/docs") for title in ("Aa", "Bb")
    )
    assert one.status_code == 200
    assert one.data == other.data


def test_no_script_names_a_place_to_keep_things():
    stores = re.compile(r"localStorage|sessionStorage|indexedDB|\.cookie|caches\.|history\.")
    assert [name for name in SCRIPTS if stores.search((STATIC / name).read_text())] == []
