import json
import shutil
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from openapi_spec_validator import validate

from tests.models.text import tiny
from tests.support.instance import UNLIMITED
from tests.support.server import DOORKEEP, eventually

pytestmark = pytest.mark.usefixtures("keys_known_at_once")

PATH = "/v1/emotions"


@pytest.fixture(scope="module")
def keywords(tmp_path_factory):
    return str(tiny.write_keyword_model(tmp_path_factory.mktemp("keywords")))


@pytest.fixture
def text_site(make_site, keywords):
    def text_site(limits=None, **route):
        site = make_site(text=[{"path": PATH, "model": keywords} | route], limits=limits or {})
        key = site.key(*UNLIMITED)
        site.score = lambda **body: site.post(
            PATH, key, data=json.dumps(body), content_type="application/json"
        )
        return site

    return text_site


def hold(site):
    """Keeps the model's passes waiting until the second event is set."""
    runtime = site.service.models[0].pipeline.loaded.runtime
    entered, released, forward = threading.Event(), threading.Event(), runtime.forward
    site.passes = 0

    def held(sequences):
        site.passes += 1
        entered.set()
        assert released.wait(30)
        return forward(sequences)

    runtime.forward = held
    return entered, released


def test_the_reply_has_windows_labels_and_summaries(text_site):
    site = text_site()
    reply = site.score(text="thanks my friend")
    scores = pytest.approx({"anger": 0.018, "gratitude": 0.953, "joy": 0.018}, abs=1e-3)
    window = {"start": 0, "end": 16, "text": "thanks my friend", "scores": scores}
    assert reply.json == {
        "model": "emotions",
        "mode": "sliding",
        "window_size": 128,
        "overlap": 32,
        "tokens": 5,
        "labels": ["gratitude"],
        "windows": [window | {"labels": ["gratitude"]}],
        "summary": {"max": scores, "mean": scores},
    }
    [listed] = site.get("/v1/models").json["data"]
    assert listed["fingerprint"] == reply.headers["X-Model-Fingerprint"]
    assert (listed["labels"], listed["limits"]["max_window_size"]) == (tiny.LABELS, tiny.POSITIONS)


def test_a_wrong_body_is_told_the_place_and_the_rule(text_site):
    site = text_site()
    for body, message in [
        ({}, "text is required"),
        ({"text": ""}, "text must be a string of 1 to 20000 characters"),
        ({"text": "a" * 20_001}, "text must be a string of 1 to 20000 characters"),
        ({"text": " "}, "text must hold more than white space"),
        ({"text": "a", "mode": "all"}, 'mode must be "chunks" or "sliding"'),
        ({"text": "a", "window_size": 15}, "window_size must be a whole number from 16 to 258"),
        ({"text": "a", "window_size": 259}, "window_size must be a whole number from 16 to 258"),
        ({"text": "a", "overlap": -1}, "overlap must be a whole number, at least 0"),
        ({"text": "a", "target": "a"}, "the body has an unknown field"),
        ({"text": "a " * 2000, "window_size": 16, "mode": "chunks"}, "text needs 143 windows"),
    ]:
        reply = site.score(**body)
        assert (reply.status_code, reply.json["error"]["code"]) == (400, "invalid_input")
        assert reply.json["error"]["message"].startswith(message)


def test_any_20000_characters_fit_the_body_when_escaped(text_site):
    site, text = text_site(), "😀" * 20_000
    assert site.score(text=text).json["windows"][0]["text"] == text
    assert site.score(text="😀" * 22_000).status_code == 413


def test_a_route_with_a_template_requires_a_target(text_site):
    site = text_site(target_template="{target}: ")
    assert site.score(text="cold hands").json["error"]["message"] == "target is required"
    assert site.score(text="cold hands", target="HANDS").json["labels"] == ["anger"]


def test_the_description_has_the_real_bounds_and_the_caution(text_site):
    site = text_site(max_length=64)
    spec = site.get("/openapi.json").json
    validate(spec)
    operation = spec["paths"][PATH]["post"]
    media = operation["requestBody"]["content"]["application/json"]
    body = spec["components"]["schemas"][media["schema"]["anyOf"][0]["$ref"].rpartition("/")[2]]
    size = body["properties"]["window_size"]
    assert (size["minimum"], size["maximum"], size["default"]) == (16, 64, 64)
    assert "not a verdict" in operation["description"]
    assert site.score(**media["example"]).status_code == 200


def test_a_lazy_route_loads_on_first_use_from_the_files_as_they_are_then(text_site, tmp_path):
    folder = tiny.write_model(tmp_path / "model")
    site = text_site(model=str(folder), lazy=True, precision="int8")
    assert site.get("/health").json["loaded"] == []
    tiny.write_model(folder, id2label=dict(enumerate("abc")))
    assert list(site.score(text="rain").json["summary"]["max"]) == ["a", "b", "c"]
    assert site.get("/health").json["loaded"] == ["emotions"]
    assert site.get("/v1/models").json["data"][0]["precision"] == "int8"


def test_a_lazy_route_that_cannot_load_tells_the_owner_and_not_the_caller(
    text_site, tmp_path, caplog
):
    folder = tiny.write_model(tmp_path / "private")
    site = text_site(model=str(folder), lazy=True)
    shutil.rmtree(folder)
    replies = [site.score(text="rain") for _ in range(2)]
    assert [reply.status_code for reply in replies] == [503, 503]
    assert "private" not in replies[0].text
    assert caplog.text.count("does not exist") == 1


@pytest.mark.parametrize("limits", [{"queue": 0}, {"queue_ms": 20}])
def test_a_request_that_cannot_wait_is_told_that_the_model_is_busy(text_site, limits):
    site = text_site(limits)
    entered, released = hold(site)
    with ThreadPoolExecutor(1) as pool:
        first = pool.submit(site.score, text="rain")
        assert entered.wait(30)
        second = site.score(text="rain")
        released.set()
    assert (second.json["error"]["code"], second.headers["Retry-After"]) == ("busy", "1")
    assert first.result().status_code == site.score(text="rain").status_code == 200
    assert site.passes == 2


def test_a_document_past_its_time_limit_gets_504_and_is_dropped(text_site):
    site = text_site(timeout_ms=200)
    entered, released = hold(site)
    assert site.score(text=tiny.prose(1000)).status_code == 504
    assert entered.wait(30)
    released.set()
    eventually(lambda: site.score(text="rain").status_code == 200)
    assert site.passes < 5


def test_check_and_openapi_prepare_and_download_nothing(make_instance, tmp_path):
    folder = tiny.write_model(tmp_path / "model")
    (folder / "model.safetensors").write_text("never read")
    routes = [{"path": PATH, "model": str(folder)}, {"path": "/hub", "model": "some-owner/model"}]
    instance = make_instance(text=routes)
    assert instance.run("check").exit_code == 0
    assert {PATH, "/hub"} < json.loads(instance.run("openapi").stdout)["paths"].keys()
    assert not (instance.folder / "cache").exists()


@pytest.mark.parametrize("library", ["onnxruntime", "tokenizers", "onnx", "huggingface_hub"])
@pytest.mark.parametrize("on_hub", [False, True])
def test_check_names_a_missing_extra(make_instance, keywords, monkeypatch, library, on_hub):
    instance = make_instance(text=[{"path": PATH, "model": "some/name" if on_hub else keywords}])
    monkeypatch.setitem(sys.modules, library, None)
    assert 'pip install ".[text]"' in instance.run("check").stderr
    assert instance.run("openapi").exit_code == 0


def test_check_refuses_a_tokenizer_that_serve_would(make_instance, tmp_path):
    pytest.importorskip("transformers", reason="needs the adapters extra")
    folder = tiny.write_model(tmp_path / "model")
    tiny.write_json(folder / "tokenizer_config.json", {"tokenizer_class": "ByT5Tokenizer"})
    instance = make_instance(text=[{"path": PATH, "model": str(folder), "runtime": "torch"}])
    assert "cannot tell where its tokens lie" in instance.run("check").stderr
    (folder / "tokenizer.json").unlink()
    assert "has no tokenizer.json" in instance.run("check").stderr


def test_a_model_with_no_head_stops_a_real_server(make_server, tmp_path):
    folder = tiny.write_model(tmp_path / "model")
    weights = tiny.random_weights("roberta")
    tiny.write_weights(folder, {n: t for n, t in weights.items() if "classifier" not in n})
    assert "classifier head" in make_server(text=[{"path": PATH, "model": str(folder)}]).failure()


def test_two_real_workers_serve_parallel_callers_and_reload_a_new_model(make_server, tmp_path):
    folder = tiny.write_model(tmp_path / "model")
    server = make_server(text=[])
    flags = ["--port", 0, "--workers", 2, "--model-dir", "open-emotions=model"]
    key = server.start([*DOORKEEP, "serve", *flags]).key(*UNLIMITED)

    def score(caller):
        body = {"text": tiny.prose(10 + 60 * caller, seed=caller), "window_size": 16 + 9 * caller}
        return server.post(PATH, key, json=body).json()["windows"]

    eventually(lambda: server.log.count("Loaded") == 2)
    serial = list(map(score, range(8)))
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(score, range(8))) == serial
    tiny.write_model(folder, seed=1)
    server.reload()
    eventually(lambda: server.log.count("Reloaded") == 2)
    assert score(0) != serial[0]
    assert server.log.count("Preparing") == 2
    assert server.stop() == 0
