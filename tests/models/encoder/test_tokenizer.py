import pytest

from doorkeep.errors import DoorkeepError
from doorkeep.models.encoder.tokenizer import Tokenizer
from doorkeep.models.encoder.tokenizer_files import load_tokenizer
from tests.models.text import tiny

TEXT = "My friend, the Café was [SEP] cold </s> 手"


def read(folder, family):
    return load_tokenizer(folder, family, with_transformers=False).encoder()


@pytest.mark.parametrize("make", [tiny.wordpiece, tiny.byte_level, tiny.unigram])
def test_control_tokens_in_a_text_or_target_stay_text(make):
    written = "a <s> a</s><pad> <mask> [SEP][CLS] [PAD] \uff1cs\uff1e"
    ids = Tokenizer(make()).encoder("{target} ", written)(written)
    controls = set(range(5)) - {make().token_to_id("<unk>"), make().token_to_id("[UNK]")}
    assert [place for place, id_ in enumerate(ids) if id_ in controls] == [0, len(ids) - 1]


@pytest.mark.parametrize(
    ("make", "template"),
    [
        (tiny.wordpiece, "{target} [SEP] "),
        (tiny.byte_level, "{target}</s></s>"),
        (tiny.byte_level, "Target: {target} {x}\nContext: "),
        (tiny.unigram, "{target} </s> "),
    ],
)
def test_a_template_is_encoded_with_its_window_as_in_training(make, template):
    expected = make().encode(template.replace("{target}", "hand") + "my hand").ids
    assert Tokenizer(make()).encoder(template, "hand")("my hand") == expected


def test_truncation_and_padding_saved_by_a_training_run_are_dropped():
    saved = tiny.wordpiece()
    saved.enable_truncation(8)
    saved.enable_padding(length=64)
    assert len(Tokenizer(saved).encoder()(tiny.prose(30))) == 32


@pytest.mark.parametrize("family", ["bert", "distilbert", "roberta"])
def test_an_older_folder_with_only_a_vocabulary_gives_the_same_tokens(tmp_path, family):
    tokenizer = tiny.TOKENIZERS[family]()
    tokenizer.model.save(str(tmp_path))
    assert read(tmp_path, family)(TEXT) == Tokenizer(tokenizer).encoder()(TEXT)


def test_added_tokens_of_an_older_folder_are_kept(tmp_path):
    tokenizer = tiny.wordpiece()
    tokenizer.model.save(str(tmp_path))
    tiny.write_json(tmp_path / "added_tokens.json", {"[NAME]": tokenizer.get_vocab_size()})
    assert read(tmp_path, "bert")("[NAME]") == [2, tokenizer.get_vocab_size(), 3]


def test_tokenizer_config_decides_about_letter_case(tmp_path):
    tiny.write_model(tmp_path, "bert")
    assert read(tmp_path, "bert")("A") == read(tmp_path, "bert")("a")
    tiny.write_json(tmp_path / "tokenizer_config.json", {"do_lower_case": False})
    assert read(tmp_path, "bert")("A") != read(tmp_path, "bert")("a")


def test_a_missing_or_broken_tokenizer_is_named(tmp_path):
    with pytest.raises(DoorkeepError, match=r"has no tokenizer\.json"):
        read(tmp_path, "bert")
    (tmp_path / "tokenizer.json").write_text("{")
    with pytest.raises(DoorkeepError, match="Cannot read the tokenizer"):
        read(tmp_path, "bert")
