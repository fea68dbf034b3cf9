import json
from pathlib import Path

import pytest

from tests.models.tabular.passengers import NUMBERS
from tests.support.frameworks import needs_frameworks, run_frameworks
from tests.support.instance import UNLIMITED
from tests.support.manual import examples
from tests.webapp.oip.tables import GRID, NEW, assert_same, by_column, expected, tensor

pytestmark = needs_frameworks


@pytest.fixture
def server(make_server, routes, iris_file):
    iris = {"path": "/iris", "checkpoint": str(iris_file)}
    renamed = {**routes["classifier"][0], "path": "/renamed", "name": "lab/grid:v2"}
    return make_server(**routes | {"classifier": [*routes["classifier"], iris, renamed]}).start()


def test_tritonclient_gets_the_originals_answers_in_binary_and_json(server):
    cases = [
        ("grid", [tensor(GRID)], expected("grid", GRID)),
        ("lab/grid:v2", [tensor(GRID[:1])], expected("grid", GRID[:1])),
        ("gaps", [tensor(NEW[NUMBERS])], expected("gaps", NEW[NUMBERS])),
        *((name, by_column(NEW), expected(name, NEW)) for name in ("forest", "strict", "price")),
    ]
    calls = [*(case[:2] for case in cases), ("grid", [tensor([[1, 2, float("nan"), 4]])])]
    env = {"ADDRESS": f"127.0.0.1:{server.port}", "DOORKEEP_KEY": server.key(*UNLIMITED)}
    script = Path(__file__).with_name("triton.py")
    report = json.loads(run_frameworks(script, json.dumps(calls), env=env))
    *answers, refusals = report["answers"]
    for (*_, wanted), (binary, plain) in zip(cases, answers, strict=True):
        assert binary == plain
        assert_same(binary, wanted)
    message = "[400] invalid_input: row 0 is invalid: column 2 is missing"
    assert [each[: len(message)] for each in refusals] == [message] * 2
    assert report["extensions"] == ["binary_tensor_data"]
    assert set(report["lacking"]) == {
        "[404] not_found: this service does not have that extension of the protocol"
    }
    assert report["states"] == [True, True, True, False]

    (example,) = examples("docs/open-inference.md", "python")
    printed = run_frameworks("-c", example.replace("127.0.0.1:8000", env["ADDRESS"]), env=env)
    assert "virginica" in printed
