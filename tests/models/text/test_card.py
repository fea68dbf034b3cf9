import pytest

from doorkeep.errors import DoorkeepError
from doorkeep.models.encoder.source import NotDownloaded
from tests.models.text import tiny

SINGLE, MULTI = "single_label_classification", "multi_label_classification"


@pytest.fixture
def card(describe, tmp_path):
    def card(tuning=None, config=None, family="roberta", **settings):
        folder = tiny.write_model(tmp_path / "model", family, **config or {})
        if tuning is not None:
            tiny.write_json(folder / "thresholds.json", tuning)
        return describe("./model", **settings).card

    return card


@pytest.mark.parametrize(
    ("tuning", "settings", "expected"),
    [
        (None, {}, (0.5, 0.5, 0.5)),
        ({"global_threshold": 0.3, "f1": 0.6}, {}, (0.3, 0.3, 0.3)),
        ({"global_threshold": 0}, {}, (0, 0, 0)),
        ({"global_threshold": 0.3, "thresholds": {"joy": 0.2}}, {}, (0.3, 0.3, 0.2)),
        ({"per_label": {"joy": 0.2}}, {}, (0.5, 0.5, 0.2)),
        ({"joy": 0.2, "anger": 0.1, "max_length": 64}, {}, (0.1, 0.5, 0.2)),
        ({"per_class_thresholds": [0.1, 0.2, 0.3]}, {}, (0.1, 0.2, 0.3)),
        ({"labels": tiny.LABELS[::-1], "thresholds": [0.1, 0.2, 0.3]}, {}, (0.3, 0.2, 0.1)),
        ({"joy": 0.2}, {"threshold": 0.7, "thresholds": {"anger": 0.9}}, (0.9, 0.7, 0.7)),
    ],
)
def test_thresholds_come_from_the_route_then_the_label_then_the_whole(
    card, tuning, settings, expected
):
    assert card(tuning, **settings).scorer.thresholds == expected


@pytest.mark.parametrize("key", ["Thresholds", "per_label_cutoffs", "best_f1_thresholds"])
def test_a_table_of_cut_offs_is_read_however_it_is_named(card, key):
    tuning = {"global_threshold": 0.3, key: [0.1, 0.2, 0.4]}
    assert card(tuning).scorer.thresholds == (0.1, 0.2, 0.4)


@pytest.mark.parametrize(
    "note", [{"f1_at_threshold": {"joy": 0.7}}, {"threshold_grid": [0.1, 0.5, 0.9]}]
)
def test_notes_on_the_tuning_are_not_taken_for_cut_offs(card, note):
    assert card({"global_threshold": 0.3} | note).scorer.thresholds == (0.3, 0.3, 0.3)


@pytest.mark.parametrize(
    ("tuning", "complaint"),
    [
        ({}, "no threshold"),
        ({"cutoff": 0.3, "max_length": 64}, "no threshold"),
        ([0.1, 0.2, 0.3], "must be an object"),
        ({"global_threshold": 30}, "global_threshold must be a finite number from 0 to 1"),
        ({"global_threshold": "0.3"}, "global_threshold must be"),
        ({"global_threshold": float("nan")}, "global_threshold must be"),
        ({"global_threshold": 0.3, "max_length": 4}, "max_length must be"),
        ({"thresholds": {"joy": True}}, "joy must be"),
        ({"thresholds": {"jyo": 0.2}}, '"jyo", which is not a label'),
        ({"joy": 0.2, "angr": 0.2}, '"angr", which is not a label'),
        ({"thresholds": {"joy": 0.2}, "default_threshold": 0.3}, "Rename it"),
        ({"thresholds": [0.1]}, "must hold 3 values"),
        ({"thresholds": {"joy": 0.2}, "per_label": {"joy": 0.3}}, "Keep one"),
    ],
)
def test_thresholds_that_could_be_misread_stop_the_start(card, tuning, complaint):
    with pytest.raises(DoorkeepError, match=rf"thresholds\.json.*{complaint}"):
        card(tuning)


@pytest.mark.parametrize(
    ("problem_type", "tuning", "settings", "expected"),
    [
        (MULTI, None, {}, "sigmoid"),
        (SINGLE, {"global_threshold": 0.3}, {}, "softmax"),
        (None, None, {}, "softmax"),
        (None, {"global_threshold": 0.3}, {}, "sigmoid"),
        (None, None, {"labels": ["toxic"]}, "sigmoid"),
        (SINGLE, None, {"activation": "sigmoid"}, "sigmoid"),
    ],
)
def test_the_activation_follows_route_config_and_thresholds(
    card, problem_type, tuning, settings, expected
):
    assert card(tuning, {"problem_type": problem_type}, **settings).scorer.activation == expected


@pytest.mark.parametrize(
    ("family", "tuning", "limit", "default"),
    [
        ("roberta", None, tiny.POSITIONS - 2, 128),
        ("bert", None, tiny.POSITIONS, 128),
        ("roberta", {"global_threshold": 0.3, "max_length": 64}, 64, 64),
        ("roberta", {"global_threshold": 0.3, "max_length": 4096}, tiny.POSITIONS - 2, 128),
    ],
)
def test_windows_are_bounded_by_training_and_architecture(card, family, tuning, limit, default):
    described = card(tuning, family=family)
    assert (described.max_window, described.window_size) == (limit, default)


def test_labels_are_ordered_by_number_and_not_by_spelling(card):
    names = {str(n): f"label {n}" for n in sorted(range(12), key=str)}
    assert card(config={"id2label": names}).scorer.labels[9:] == ("label 9", "label 10", "label 11")


@pytest.mark.parametrize(
    ("config", "settings", "complaint"),
    [
        ({"problem_type": "regression"}, {}, "Set the route's activation"),
        ({"problem_type": SINGLE}, {"threshold": 0.3}, "uses no threshold"),
        ({"id2label": {0: "a", 1: "a", 2: "b"}}, {}, "repeats a label"),
        ({"id2label": {1: "a", 2: "b"}}, {}, "with no gap"),
        ({"architectures": ["RobertaForMaskedLM"]}, {}, "no standard classifier head"),
        ({"architectures": ["MeanPooledForSequenceClassification"]}, {}, "no standard classifier"),
        ({"auto_map": {"AutoConfig": "evil.Config"}}, {}, "own code, which is never run"),
        ({"position_embedding_type": "relative_key"}, {}, "position_embedding_type"),
        ({"pruned_heads": {"0": [1]}}, {}, "pruned_heads"),
        ({"is_decoder": True}, {"runtime": "onnx"}, "is_decoder, cannot run on ONNX"),
        ({"hidden_act": "mish"}, {"runtime": "onnx"}, '"mish", cannot run on ONNX'),
        ({"model_type": None}, {}, "model_type must be a string"),
        ({}, {"thresholds": {"jyo": 0.2}}, "not a label"),
        ({}, {"precision": "bf16"}, "not available"),
        ({}, {"pooling": "mean"}, "is for LoRA adapters"),
        ({}, {"revision": "main"}, "has no revision"),
        ({}, {"onnx_file": "other.onnx"}, "has no other.onnx"),
    ],
)
def test_a_model_that_would_be_scored_wrongly_is_refused_unloaded(
    card, config, settings, complaint
):
    with pytest.raises(DoorkeepError, match=complaint):
        card(config=config, **settings)


def test_a_pickle_is_never_read(describe, tmp_path):
    folder = tiny.write_model(tmp_path / "model")
    (folder / "model.safetensors").rename(folder / "pytorch_model.bin")
    with pytest.raises(DoorkeepError, match="is a pickle"):
        describe(folder)


@pytest.mark.parametrize("model", ["./typo", "typo", "models/typo"])
def test_a_mistyped_folder_is_not_looked_up_on_the_hub(describe, tmp_path, model):
    (tmp_path / "models").mkdir()
    with pytest.raises(DoorkeepError, match="does not exist"):
        describe(model)


def test_offline_a_hub_model_outside_the_cache_is_not_fetched(describe):
    with pytest.raises(NotDownloaded):
        describe("some-owner/some-model", online=False)


@pytest.fixture
def adapter(tmp_path):
    tiny.write_model(tmp_path / "base")
    folder = tmp_path / "adapter"
    folder.mkdir()
    tiny.write_json(folder / "adapter_config.json", {"peft_type": "LORA"})
    for name in ("adapter_model", "classifier_head"):
        (folder / f"{name}.safetensors").touch()
    return folder


def test_all_that_an_adapter_leaves_unsaid_is_named_at_once(describe, adapter):
    with pytest.raises(DoorkeepError, match=r"labels \(.*pooling \(.*base \(.*base_revision \("):
        describe(adapter)


def test_an_adapter_must_pin_a_base_from_the_hub_and_state_its_activation(describe, adapter):
    stated = {"labels": ["a", "b"], "pooling": "last", "base": "google/gemma-3-1b-pt"}
    tiny.write_json(adapter / "classifier_config.json", stated)
    with pytest.raises(DoorkeepError, match="does not give: base_revision"):
        describe(adapter)
    with pytest.raises(DoorkeepError, match="multi-label or single-label"):
        describe(adapter, base="./base")


def test_the_route_overrides_what_an_adapter_says(describe, adapter):
    stated = {"labels": ["a", "b"], "pooling": "last", "base": "gone", "problem_type": MULTI}
    tiny.write_json(adapter / "classifier_config.json", stated)
    card = describe(adapter, base="./base", labels=["x"], pooling="mean").card
    assert (card.scorer.labels, card.adapter.pooling) == (("x",), "mean")
    (adapter / "classifier_head.safetensors").unlink()
    with pytest.raises(DoorkeepError, match=r"lacks classifier_head\.safetensors"):
        describe(adapter, base="./base")


def test_the_home_of_no_user_is_a_folder_that_does_not_exist(describe):
    with pytest.raises(DoorkeepError, match="~no-such-user/model does not exist"):
        describe("~no-such-user/model")
