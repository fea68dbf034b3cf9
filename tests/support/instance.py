"""An instance folder, and the owner's commands run on it."""

import json

import msgspec
from click.testing import CliRunner

from doorkeep.cli import main

ROW = [6.7, 3.0, 5.2, 2.3]
BODY = {"inputs": [ROW]}
FORM = {"app_name": "Field notes", "contact": "team@example.com"}
UNLIMITED = ("--rpm", "1000000", "--daily", "100000000")


def bearer(key):
    return {"Authorization": f"Bearer {key}"}


class Instance:
    def __init__(self, folder):
        self.folder = folder
        self.database = folder / "access.sqlite3"

    def configure(self, settings):
        self.folder.mkdir(exist_ok=True)
        (self.folder / "doorkeep.toml").write_bytes(msgspec.toml.encode(settings))

    def run(self, *arguments, input=None):
        command = ["--instance", self.folder, *arguments]
        return CliRunner().invoke(
            main, list(map(str, command)), input=input, catch_exceptions=False
        )

    def owner(self, *arguments, input=None):
        """The output of an `access` command that has to succeed."""
        result = self.run("access", *arguments, input=input)
        assert result.exit_code == 0, result.output
        return result.stdout

    def issue(self, *options):
        """`request_id` and `api_key` of a new approved key."""
        return json.loads(self.owner("issue", "Test", "--json", *options))

    def key(self, *options):
        return self.issue(*options)["api_key"]


class ServedInstance(Instance):
    """Subclasses give `request`."""

    def get(self, path, key=None, **options):
        return self.request("GET", path, key, **options)

    def post(self, path, key=None, **options):
        return self.request("POST", path, key, **options)

    def predict(self, key=None, **options):
        return self.post("/predict", key, json=BODY, **options)
