import pytest
from openapi_spec_validator import validate

from tests.webapp.oip.tables import GRID, ORIGINALS, in_binary, tensor

BODY = {"inputs": [tensor(GRID[:1])]}
INFER = "/v2/models/grid/infer"


def code(reply):
    assert reply.status_code == 200 or reply.json["error"].startswith(reply.json["code"])
    return reply.json.get("code", 200)


def test_metadata_gives_the_tensors_that_suit_each_model(shared_site):
    def tensors(name, part):
        listed = shared_site.get(f"/v2/models/{name}").json[part]
        return [(each["name"], each["datatype"], each["shape"][1]) for each in listed]

    assert tensors("grid", "inputs") == [("input-0", "FP64", 4)]
    assert tensors("grid", "outputs") == [("predict", "INT64", 1), ("predict_proba", "FP64", 4)]
    assert tensors("strict", "inputs")[3:] == [
        ("port", "BYTES", 1),
        ("deck", "FP64", 1),
        ("alone", "BOOL", 1),
    ]
    assert tensors("strict", "outputs") == [("predict", "BYTES", 1)]
    assert tensors("price", "outputs") == [("predict", "FP64", 1)]


def test_the_fingerprint_is_the_only_version(shared_site, infer):
    (version,) = shared_site.get("/v2/models/grid").json["versions"]
    reply = infer(f"grid/versions/{version}", json=BODY)
    assert reply.json["model_version"] == reply.headers["X-Model-Fingerprint"] == version
    assert shared_site.get(f"/v2/models/grid/versions/{version}/ready").json["ready"] is True
    assert code(infer("grid", json=BODY, headers={"X-Model-Fingerprint": "0"})) == "model_changed"
    for name in ("MARKER", "grid/versions/MARKER", f"price/versions/{version}"):
        gets = [shared_site.get(f"/v2/models/{name}{end}") for end in ("", "/ready")]
        for refused in (infer(name, json=BODY), *gets):
            assert (code(refused), "MARKER" in refused.text) == ("not_found", False)


def test_keys_quotas_and_the_log_are_those_of_the_models_own_path(make_site, routes, capsys):
    site = make_site(**routes, limits={"body_bytes": 1024})
    key, scoped = site.key("--rpm", "3"), site.key("--route", "price")
    assert code(site.post(INFER, json=BODY)) == "unauthorized"
    assert code(site.post(INFER, scoped, json=BODY)) == "route_not_allowed"
    assert code(site.get("/v2/models/grid", scoped)) == "not_found"
    assert site.post("/grid", key, json={"inputs": GRID[:1].tolist()}).status_code == 200
    assert code(site.post(INFER, key, **in_binary({"inputs": [tensor(GRID)]}))) == "body_too_large"
    assert site.post(INFER, key, json=BODY).headers["RateLimit"].startswith('"minute";r=0')
    refused = site.post(INFER, key, json=BODY)
    assert (code(refused), refused.headers["Retry-After"]) == ("rate_limited", "60")
    log = capsys.readouterr().err
    assert [log.count(f"route=grid status={status}") for status in (200, 413, 429)] == [2, 1, 1]


def test_it_is_live_but_not_ready_while_models_load(site):
    paths = ("/v2/health/live", "/v2/health/ready", "/v2/models/predict/ready")
    assert [site.get(path).json for path in paths[:2]] == [{"live": True}, {"ready": True}]
    site.service.ready = False
    assert [code(site.get(path)) for path in paths] == [200, "unavailable", "unavailable"]


def test_the_service_token_guards_every_path(make_site, monkeypatch):
    monkeypatch.setenv("TOKEN", token := "t" * 32)
    site = make_site(access={"token": "env:TOKEN"})
    for path in ("", "/health/live", "/health/ready", "/models/predict", "/models/predict/ready"):
        assert [code(site.get(f"/v2{path}", each)) for each in (None, token)] == [
            "unauthorized",
            200,
        ]


def test_an_owners_route_keeps_a_path_that_the_protocol_has(make_site, iris_file):
    paths = ("/v2", "/v2/models/v2/infer")
    site = make_site(classifier=[{"path": path, "checkpoint": str(iris_file)} for path in paths])
    for path in paths:
        assert "labels" in site.post(path, site.key(), json={"inputs": [[1, 2, 3, 4]]}).json


@pytest.mark.parametrize("name", ["gaps", "forest"])
def test_the_description_is_valid_and_its_example_works(make_site, routes, name):
    site = make_site(classifier=[routes["classifier"][list(ORIGINALS).index(name)]])
    validate(spec := site.get("/openapi.json").json)
    operation = spec["paths"]["/v2/models/{name}/infer"]["post"]
    assert operation["parameters"][0]["example"] == name
    example = operation["requestBody"]["content"]["application/json"]["example"]
    assert code(site.post(f"/v2/models/{name}/infer", site.key(), json=example)) == 200
