"""`Client.predict` with many rows and with frames, through a real server."""

from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import LogisticRegression

from doorkeep.client import Client, InvalidRequest, Model, ModelChanged, QuotaExceeded
from doorkeep.client.batches import in_batches
from doorkeep.models.tabular.checkpoint import load_model, save_model
from doorkeep.models.tabular.importing import from_sklearn
from tests.models.tabular.fitting import IRIS_CHECKPOINT, ROWS, fit
from tests.support.instance import UNLIMITED
from tests.support.server import eventually

pd = pytest.importorskip("pandas")
pl = pytest.importorskip("polars")

IRIS = load_model(IRIS_CHECKPOINT)
SAMPLE = ROWS[::6]
FRAME = pd.DataFrame(SAMPLE, columns=IRIS.info.features, index=np.linspace(9, 1, 25))
SHUFFLED = FRAME[FRAME.columns[::-1]].assign(note="not sent")


@pytest.fixture
def client(service):
    with Client(service.url, service.key(*UNLIMITED)) as client:
        yield client


def requests_of(client):
    me = client.me()
    return me["limits"]["daily"] - me["remaining"]["daily"]


@pytest.mark.parametrize(
    "rows",
    [
        SAMPLE,
        SAMPLE.tolist(),
        SHUFFLED,
        SHUFFLED.rename(columns=lambda name: name.replace("_", " ").title()),
        SHUFFLED.convert_dtypes(),
        pl.DataFrame(SHUFFLED.to_dict("list")),
        SHUFFLED.to_records(),
    ],
    ids=["array", "lists", "pandas", "respelled", "nullable types", "polars", "structured array"],
)
def test_any_input_is_split_to_the_limits_and_matched_by_name(client, rows):
    reply = client.predict("/iris", rows)
    np.testing.assert_allclose(reply.probabilities, IRIS.predict_proba(SAMPLE), rtol=1e-9)
    assert reply.labels == [IRIS.info.classes[index] for index in reply.predictions]
    assert (reply.fingerprint, requests_of(client)) == (IRIS.info.fingerprint, 3)


def test_a_row_of_a_frame_keeps_its_names(client):
    row = FRAME[FRAME.columns[::-1]].iloc[-1]
    assert client.predict("/iris", [row]) == client.predict("/iris", SAMPLE[-1:])


def test_no_rows_cost_no_request(client):
    assert (client.predict("/iris", FRAME.iloc[:0]).labels, requests_of(client)) == ([], 0)


def test_a_frame_of_positions_suits_a_model_without_names(client):
    by_label = client.predict("/unnamed", pd.DataFrame(SAMPLE)[[3, 1, 0, 2]])
    assert by_label == client.predict("/unnamed", SAMPLE)


@pytest.mark.parametrize(
    ("route", "rows", "message"),
    [
        ("/unnamed", FRAME, r"no feature names.*frame.to_numpy\(\)"),
        ("/iris", FRAME.iloc[:1, 1:], "exactly one column for 'sepal_length_cm'"),
        ("/iris", FRAME.iloc[:, [0, 1, 2, 3, 3]], "exactly one column for 'petal_width_cm'"),
        ("/iris", [*SAMPLE, [1, 2, np.inf, 4]], r"inputs\[25\] holds an infinite number"),
    ],
)
def test_rows_that_cannot_be_sent_cost_nothing(client, route, rows, message):
    with pytest.raises(InvalidRequest, match=message):
        client.predict(route, rows)
    assert requests_of(client) == 0


def test_a_refused_row_is_numbered_as_the_caller_counts(client):
    with pytest.raises(InvalidRequest, match=r"inputs\[22\]\[1\]") as raised:
        client.predict("/iris", [*SAMPLE[:22], [1, None, 3, 4]])
    assert len(raised.value.partial.labels) == 20


def test_answers_that_were_paid_for_outlast_the_days_quota(service):
    with pytest.raises(QuotaExceeded) as raised:
        Client(service.url, service.key("--daily", 1), max_wait=0).predict("/iris", FRAME)
    np.testing.assert_allclose(raised.value.partial.probabilities, IRIS.predict_proba(SAMPLE[:10]))


@given(st.lists(st.integers(0, 30)), st.integers(1, 5), st.integers(43, 99))
def test_batches_are_as_large_as_both_limits_allow(sizes, max_rows, body_bytes):
    def fits(inputs):
        body = b'{"inputs":[' + b",".join(inputs) + b"]}"
        return len(inputs) <= max_rows and len(body) <= body_bytes

    model = Model("", "", "", "", limits={"max_rows": max_rows, "body_bytes": body_bytes})
    batches = list(in_batches(enumerate(b"1" * size for size in sizes), model))
    assert [item for batch in batches for item in batch.items] == list(range(len(sizes)))
    sent = [batch.inputs for batch in batches if batch.inputs]
    assert sum(map(len, sent)) == np.count_nonzero(sizes)
    assert all(map(fits, sent))
    assert not any(fits([*one, after[0]]) for one, after in pairwise(sent))


def test_when_the_model_is_replaced_nothing_is_mixed_and_the_advice_works(
    make_server, tmp_path, monkeypatch
):
    def store(strength):
        model = from_sklearn(fit(LogisticRegression(C=strength)))
        save_model(model, tmp_path / "model", overwrite=True)
        return model

    def replace_model(strength):
        model = store(strength)
        server.reload()
        eventually(lambda: Client(server.url).model("/p").fingerprint == model.info.fingerprint)
        return model

    def replacing_after_one_request(strength):
        def predict_batch(*arguments, **options):
            reply = real(*arguments, **options)
            monkeypatch.setattr(Client, "predict_batch", real)
            models.append(replace_model(strength))
            return reply

        monkeypatch.setattr(Client, "predict_batch", predict_batch)

    real, models = Client.predict_batch, [store(1)]
    route = {"path": "/p", "checkpoint": str(tmp_path / "model"), "max_rows": 10}
    server = make_server(classifier=[route]).start()
    client = Client(server.url, server.key(*UNLIMITED))

    replacing_after_one_request(0.1)
    with pytest.raises(ModelChanged) as raised:
        client.predict("/p", SAMPLE)
    assert raised.value.partial.fingerprint == models[0].info.fingerprint
    np.testing.assert_allclose(
        client.predict("/p", SAMPLE).probabilities, models[1].predict_proba(SAMPLE)
    )

    FRAME.to_csv(tmp_path / "in.csv", index=False)
    out = tmp_path / "out.csv"
    command = ["predict", tmp_path / "in.csv", "--url", f"{server.url}/p", "--out", out]
    monkeypatch.setenv("DOORKEEP_KEY", client.key)
    replacing_after_one_request(0.01)
    message = server.run(*command, "--by-position").stderr
    assert "the old model's results for 10 rows" in message
    assert "again with --force" in message
    assert server.run(*command, "--by-position", "--force").exit_code == 0
    np.testing.assert_allclose(pd.read_csv(out).iloc[:, -3:], models[2].predict_proba(SAMPLE))
