import msgspec
import pytest

from doorkeep.errors import ConfigError
from doorkeep.models.text.settings import TextRoute, route_for_task


@pytest.mark.parametrize(
    ("task", "expected"),
    [
        ("open-emotions", ("/v1/emotions", 128, 32, None)),
        ("emotions", ("/v1/emotions", 128, 32, None)),
        ("open-morals", ("/v1/morals", 256, 64, None)),
        ("sensations", ("/v1/sensations", 128, 32, "Target: {target}\nContext: ")),
        ("open-topics", ("/v1/open-topics", 128, 32, None)),
    ],
)
def test_a_task_has_its_path_windows_and_template(task, expected):
    table = route_for_task(task, "/models/mine", r"Target: {target}\nContext: ")
    route = msgspec.convert(table, TextRoute)
    assert (route.path, route.window_size, route.overlap, route.target_template) == expected


def test_a_flag_names_a_folder_from_the_working_directory_or_a_hub_model(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert route_for_task("a", "models/mine", None)["model"] == "models/mine"
    (tmp_path / "models").mkdir()
    assert route_for_task("a", "models/mine", None)["model"] == str(tmp_path / "models/mine")


def test_sensations_have_no_default_template():
    with pytest.raises(ConfigError, match="--target-template"):
        route_for_task("open-sensations", "mine", None)


@pytest.mark.parametrize(
    ("settings", "complaint"),
    [
        ({"path": "/v1/sensations"}, "target_template is required"),
        ({"target_template": "Target: "}, "must hold {target}"),
        ({"labels": ["a", "a"]}, "must not repeat"),
        ({"precision": "int8", "device": "cuda"}, "only with device"),
        ({"runtime": "torch", "onnx_file": "model.onnx"}, "cannot be used"),
    ],
)
def test_settings_that_cannot_work_are_refused(settings, complaint):
    with pytest.raises(msgspec.ValidationError, match=complaint):
        msgspec.convert({"path": "/a", "model": "mine"} | settings, TextRoute)
