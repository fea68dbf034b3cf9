"""Text, booleans, gaps and regressors, from a file and from a frame, through a real server."""

import numpy as np
import pytest

from doorkeep.client import Client, InvalidRequest
from doorkeep.replies import Unseen
from tests.client.houses import models, pd
from tests.support.instance import UNLIMITED

FRAME = pd.DataFrame(
    {
        "garden": [True, False, True, False, True],
        "town": ["Oslo", "NA", "7", "Rome", "Oslo"],
        "area": [55.5, np.nan, 120, 80, 199],
    }
)
PRICES = models()["price"].predict(FRAME.assign(owner=""))
SAVED = "Garden;Town;Area\nTRUE;Oslo ;55,5\n0;NA;NA\ntrue;7;120\nfalse;Rome;80\n1;Oslo;199\n"


@pytest.fixture
def client(service):
    with Client(service.url, service.key(*UNLIMITED)) as client:
        yield client


@pytest.fixture
def predict(service, client, tmp_path, monkeypatch):
    def predict(route, *flags):
        url, files = service.url + route, [tmp_path / "in.csv", "--out", tmp_path / "out.csv"]
        return service.run("predict", *files, "--url", url, *flags)

    monkeypatch.setenv("DOORKEEP_KEY", client.key)
    (tmp_path / "in.csv").write_text(SAVED)
    return predict


def test_a_file_is_read_as_the_columns_demand_and_unseen_categories_are_reported(predict, tmp_path):
    assert (
        "'town' has a category that the model never saw in 1 row: line 5."
        in predict("/price").stdout
    )
    scored = pd.read_csv(tmp_path / "out.csv", sep=";", decimal=",")
    assert list(scored) == ["Garden", "Town", "Area", "prediction"]
    np.testing.assert_allclose(scored.prediction, PRICES, rtol=1e-9)


def test_a_regressors_run_goes_on_past_a_skipped_row(service, predict, tmp_path, monkeypatch):
    (tmp_path / "in.csv").write_text(SAVED.replace("TRUE", "maybe"))
    assert "line 2: column 'Garden' holds 'maybe'" in predict("/price").stderr
    for _ in range(2):
        monkeypatch.setenv("DOORKEEP_KEY", service.key("--daily", 1))
        output = predict("/price", "--skip-invalid").stdout
    assert "5 rows (3 from before)" in output
    assert "1 of them could not be scored" in output
    scored = pd.read_csv(tmp_path / "out.csv", sep=";", decimal=",")
    np.testing.assert_allclose(scored.prediction, [np.nan, *PRICES[1:]], rtol=1e-9)


def test_a_category_that_the_model_refuses_is_traced_to_its_line(predict, tmp_path):
    assert "in.csv, line 5: the service refused this row" in predict("/strict").stderr
    predict("/strict", "--skip-invalid")
    labels = pd.read_csv(tmp_path / "out.csv", sep=";").label
    expected = models()["strict"].predict(FRAME.drop(3).assign(owner=""))
    assert (labels.dropna().tolist(), labels.isna()[3]) == (expected.tolist(), True)


@pytest.mark.parametrize(
    "frame",
    [
        FRAME,
        FRAME.convert_dtypes(),
        FRAME.astype({"town": "category", "garden": int}),
        FRAME.assign(owner=object()),
    ],
    ids=["plain", "nullable types", "categories and flags", "a column that the model drops"],
)
def test_a_frame_gets_the_originals_answers(client, frame):
    reply = client.predict("/price", frame)
    np.testing.assert_allclose(reply.predictions, PRICES, rtol=1e-9)
    assert (reply.unseen, reply.labels) == ([Unseen(3, "town")], [])


def test_a_category_that_pandas_read_as_a_number_is_still_that_category(client):
    reply = client.predict("/price", FRAME[2:3].assign(town=7))
    assert (reply.predictions, reply.unseen) == ([pytest.approx(PRICES[2])], [])


def test_infinity_does_not_pass_for_a_gap(client):
    with pytest.raises(InvalidRequest, match=r"inputs\[0\] holds an infinite number"):
        client.predict("/price", FRAME.assign(area=np.inf))
