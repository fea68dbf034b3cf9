"""A database from each format, opened whole by today's code."""

import json
from contextlib import closing
from pathlib import Path

import pytest

from doorkeep.access.quotas.callers import Caller
from doorkeep.access.stores.migrate import known_migrations
from tests.access.harness import PEER, Harness, code, copy_of_format

every_format = pytest.mark.parametrize("version", known_migrations())


def assert_whole(harness, version):
    path = Path(__file__).with_name("fixtures") / f"format-{version}.json"
    expected = json.loads(path.read_text())
    for command, rows in expected["reports"].items():
        for row, found in zip(rows, harness.json(command), strict=True):
            assert found.items() >= row.items()
    harness.clock.now = expected["now"]
    assert {key: harness.call(key) for key in expected["calls"]} == expected["calls"]


@every_format
def test_a_database_of_any_format_opens_with_every_key_and_count(version, tmp_path):
    with closing(Harness(tmp_path, str(copy_of_format(version, tmp_path)))) as harness:
        assert_whole(harness, version)


@every_format
def test_a_backup_of_any_format_restores_to_either_store(version, harness, tmp_path):
    harness.while_stopped("restore", copy_of_format(version, tmp_path))
    assert_whole(harness, version)


def test_a_secret_that_format_1_let_revoke_for_a_week_can_no_longer(tmp_path):
    with closing(Harness(tmp_path, str(copy_of_format(1, tmp_path)))) as harness:
        ((expires_at,),) = harness.rows("SELECT expires_at FROM replaced_keys")
        harness.clock.now = expires_at - 1
        admission = harness.self_service.admit_to_revoke(Caller(PEER, "key", "dk_fixture0"))
        assert code(admission) == "key_replaced"
