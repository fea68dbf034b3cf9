import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.linear_model import LogisticRegression

import doorkeep
from doorkeep.models.tabular.checkpoint import save_model
from doorkeep.models.tabular.importing import from_sklearn
from tests.support.instance import UNLIMITED, Instance

TABLE = pd.DataFrame(np.random.default_rng(0).normal(size=(200, 4)), columns=list("abcd"))
LABELS = TABLE["a"] + 2 * TABLE["b"] - TABLE["d"] > 0
ROWS = {"inputs": TABLE.to_numpy().tolist()}


def fitted(table):
    return LogisticRegression().fit(table, LABELS)


def test_list_rows_keep_their_meaning_over_reloads_and_restarts(make_server):
    server = make_server(classifier=[{"path": "/v1/m", "checkpoint": "m.safetensors"}])

    def replace_model(table):
        file = server.folder / "m.safetensors"
        save_model(from_sklearn(fitted(table)), file, overwrite=True)

    def served():
        reply = server.post("/v1/m", key, json=ROWS)
        features = server.get("/v1/models").json()["data"][0]["features"]
        return "".join(features), reply.json()["labels"], reply.headers["X-Model-Fingerprint"]

    replace_model(TABLE)
    key = server.start().key(*UNLIMITED)
    *first, first_fingerprint = served()
    assert first == ["abcd", fitted(TABLE).predict(TABLE).tolist()]

    replace_model(TABLE[list("dabc")])
    assert server.reload().startswith("Reloaded")
    *reordered, fingerprint = served()
    assert (reordered, fingerprint != first_fingerprint) == (first, True)
    server.stop()
    server.start()
    assert served() == (*first, fingerprint)

    replace_model(TABLE.rename(columns={"a": "x"}))
    assert "has 'x' where its callers know 'a'" in server.reload()
    assert served() == (*first, fingerprint)
    assert "accept-columns /v1/m" in server.run("check").stderr
    server.stop()
    assert "accept-columns /v1/m" in server.failure()
    assert server.run("accept-columns", "/v1/m").exit_code == 0
    server.start()
    assert served()[0] == "xbcd"

    replace_model(TABLE)
    assert "Reload failed" in server.reload()  # the owner accepted one change, not all


def client_for(folder, table):
    app = doorkeep.app(instance=folder).model("/m", fitted(table)).allow_anonymous()
    return app.wsgi().test_client()


def test_any_order_gives_the_same_answers_to_lists_and_named_rows(tmp_path):
    expected = fitted(TABLE).predict_proba(TABLE)
    client_for(tmp_path, TABLE)

    @settings(max_examples=5)
    @given(st.permutations("abcd"))
    def check(order):
        client = client_for(tmp_path, TABLE[order])
        for body in (ROWS, {"inputs": TABLE[order].to_dict("records")}):
            assert np.allclose(client.post("/m", json=body).json["probabilities"], expected)

    check()


@pytest.mark.parametrize(
    ("before", "after"),
    [(TABLE, TABLE.to_numpy()), (TABLE.to_numpy(), TABLE)],
    ids=["lose", "gain"],
)
def test_losing_or_gaining_names_needs_the_owners_word(tmp_path, before, after):
    client_for(tmp_path, before)
    with pytest.raises(doorkeep.ConfigError, match="unnamed columns"):
        client_for(tmp_path, after)


def test_another_width_is_served_and_the_order_for_the_first_is_kept(tmp_path):
    client_for(tmp_path, TABLE)
    assert client_for(tmp_path, TABLE[list("ba")]).post("/m", json=ROWS).status_code == 400
    listed = client_for(tmp_path, TABLE[list("dcba")]).get("/v1/models").json["data"][0]
    assert listed["features"] == list("abcd")


def test_accepting_a_path_that_was_never_served_is_an_error(tmp_path):
    client_for(tmp_path, TABLE)
    assert "No table has been served at /n" in Instance(tmp_path).run("accept-columns", "/n").stderr
