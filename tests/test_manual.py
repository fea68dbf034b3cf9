"""The manual is complete, and its examples run."""

import re
import shlex
import shutil
import subprocess
import sys
import tomllib
from functools import partial
from pathlib import Path

import pytest

from doorkeep.builder import App
from doorkeep.config.loading import make_config
from doorkeep.config.section import Route
from doorkeep.config.service import Access, Limits, Server
from doorkeep.models.embedding.settings import EmbeddingRoute
from doorkeep.models.llm.settings import LlmRoute
from doorkeep.models.rerank.settings import RerankerRoute
from doorkeep.models.tabular.settings import ClassifierRoute
from doorkeep.models.text.settings import TextRoute
from tests.support import error_table
from tests.support.command_reference import reference
from tests.support.instance import FORM
from tests.support.manual import examples, page
from tests.support.server import CHECKOUT, DOORKEEP

PAGES = [
    "README.md",
    "CHANGELOG.md",
    *(f"docs/{path.name}" for path in sorted(CHECKOUT.glob("docs/*.md"))),
]
SETTINGS = "docs/configuration.md"


@pytest.mark.parametrize(
    ("table", "name"),
    [
        *((table, SETTINGS) for table in (Server, Access, Limits, ClassifierRoute)),
        (TextRoute, "docs/text.md"),
        (EmbeddingRoute, "docs/embeddings.md"),
        (RerankerRoute, "docs/embeddings.md"),
        (LlmRoute, "docs/llm.md"),
    ],
)
def test_every_setting_is_documented(table, name):
    for setting in table.__struct_fields__:
        assert f"`{setting}`" in page(SETTINGS if setting in Route.__struct_fields__ else name)


def test_documented_defaults_are_the_real_ones():
    documented = dict(re.findall(r"(?m)^\| `(\w+)` \| `([^`]+)` \|", page(SETTINGS)))
    for table in (Server(), Access(), Limits()):
        for setting in table.__struct_fields__:
            if (default := getattr(table, setting)) is not None:
                written = tomllib.loads(f"x = {documented[setting]}")["x"]
                assert written == (list(default) if isinstance(default, tuple) else default)


def test_the_error_table_is_that_of_the_code():
    text = page(error_table.PAGE)
    assert text == error_table.refreshed(text), "Run: python -m tests.support.error_table"


def test_every_builder_method_is_documented():
    for method in (name for name in vars(App) if not name.startswith("_")):
        assert f"`.{method}(" in page(SETTINGS)


def test_the_command_reference_is_what_help_prints():
    assert page("docs/commands.md") == reference(), "Run: python -m tests.support.command_reference"


@pytest.mark.parametrize("name", PAGES)
def test_toml_examples_are_valid_and_links_lead_somewhere(name):
    for example in examples(name, "toml"):
        make_config(tomllib.loads(example), CHECKOUT, name)
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page(name)):
        target = (CHECKOUT / name).parent / (file or Path(name).name)
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", target.read_text().lower())
            assert anchor in [re.sub(r"[^\w -]", "", each).replace(" ", "-") for each in headings]


def test_the_readme_lists_every_page():
    assert [name for name in PAGES[1:] if f"]({name})" not in page("README.md")] == []


def test_the_readmes_commands_lead_to_an_approved_key(make_server):
    server = make_server()
    (server.folder / "doorkeep.toml").unlink()
    lines = "".join(examples("README.md", "sh")).splitlines()
    train, serve, listing, approve = (
        [*DOORKEEP, *shlex.split(line, comments=True)[1:]]
        for line in lines
        if line.startswith("doorkeep")
    )
    run = partial(subprocess.check_output, cwd=server.folder.parent, text=True)
    env = {"DOORKEEP_INSTANCE": str(server.folder)}
    run(train)
    applied = server.start([*serve, "--port", 0]).post("/v1/access-requests", json=FORM).json()
    assert applied["request_id"] in run(listing, env=env)
    run([applied["request_id"] if word == "ID" else word for word in approve], env=env)
    assert server.post("/predict", applied["api_key"], json={"inputs": [[1] * 13]}).ok


def test_the_builder_example_runs(tmp_path, iris_file):
    shutil.copy(iris_file, tmp_path)
    (example,) = examples(SETTINGS, "python")
    assert "/generate" in subprocess.check_output(
        [sys.executable, "-c", example], cwd=tmp_path, text=True
    )
