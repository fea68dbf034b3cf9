"""Which tests a plain `make test` leaves out, to stay quick."""

import os

import pytest


def skip_unless_all(needs):
    if not (os.environ.get("CI") or os.environ.get("DOORKEEP_TEST_ALL")):
        pytest.skip(f"needs {needs}; run with DOORKEEP_TEST_ALL=1")
