import re
import shlex

import numpy as np
import pytest

from doorkeep.models.tabular.checkpoint import load_model
from tests.support.instance import Instance

ROWS = [(f"{n % 2 * 5 + n / 40:.2f}", n % 7, ["007", "Ñandú"][n % 2]) for n in range(30)]
CLEAN = "length,legs,kind\n" + "".join("{},{},{}\n".format(*row) for row in ROWS)


@pytest.fixture
def train(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "data.csv").write_text(CLEAN, "utf-8")
    return lambda *arguments: Instance(tmp_path / "instance").run("train", *arguments)


def test_it_reports_scores_and_the_command_that_serves_the_model(train):
    result = train("data.csv", "--out", "it's mine.safetensors", "--hidden", "16, 8")
    lines = [line.split() for line in result.stdout.splitlines()]
    assert "Converged after" in result.stdout
    assert "Warning" not in result.stdout
    assert "Accuracy 1.000 on 6 held-out rows (fitted on 24)" in result.stdout
    assert ["Ñandú", "1.000", "1.000", "1.000", "3"] in lines
    assert ["007", "3", "0"] in lines
    command = shlex.split(result.stdout.splitlines()[-1])
    assert command == ["doorkeep", "serve", "--model", "/predict=it's mine.safetensors"]

    classifier = load_model("it's mine.safetensors")
    assert classifier.estimator.sizes == (2, 16, 8, 1)
    assert (classifier.info.classes, classifier.info.example) == (("007", "Ñandú"), None)
    assert classifier.predict_proba(np.array([[0.2, 3], [5.2, 3]])).argmax(1).tolist() == [0, 1]


def test_a_spreadsheets_file_gives_the_same_checkpoint_as_a_clean_one(train, tmp_path):
    saved = "Birds;;\n\n" + CLEAN.replace(",", ";").replace(".", ",") + ";;\n"
    (tmp_path / "saved.csv").write_text(saved, "cp1252", newline="\r\n")
    train("data.csv", "--out", "clean", "--epochs", 3)
    train("saved.csv", "--out", "saved", "--epochs", 3, "--encoding", "cp1252")
    assert (tmp_path / "saved").read_bytes() == (tmp_path / "clean").read_bytes()


def test_a_quantity_gives_a_regressor_whose_scores_inspect_repeats(train, tmp_path):
    output = train("data.csv", "--out", "m", "--label", "length", "--model", "linear").stdout
    assert "so this is a regression" in output
    (scores,) = re.findall(r"R2 0\.9\d\d on 6 held-out rows.*\nMean absolute error.*", output)
    assert scores in Instance(tmp_path).run("inspect", "m").stdout
    assert load_model("m").predict([[3, "Ñandú"]])[0] == pytest.approx(5.3, abs=0.3)


@pytest.mark.parametrize("name", ["data.xlsx", "data.parquet", "data.csv.gz"])
def test_every_format_gives_the_same_checkpoint(train, tmp_path, name):
    from tests.tables.test_formats import pd, write

    write(pd.read_csv("data.csv", dtype={"kind": str}), tmp_path / name)
    train("data.csv", "--out", "plain", "--model", "linear")
    train(name, "--out", "other", "--model", "linear")
    assert (tmp_path / "other").read_bytes() == (tmp_path / "plain").read_bytes()


def test_it_says_when_it_did_not_converge(train):
    assert "did not converge in 2 epochs" in train("iris", "--out", "m", "--epochs", 2).stdout


def test_it_says_when_the_model_learnt_nothing(train, tmp_path):
    (tmp_path / "data.csv").write_text("x,kind\n" + "1,a\n1,b\n" * 5)
    assert "no more accurate than always" in train("data.csv", "--out", "m", "--epochs", 9).stdout


def test_many_classes_get_a_list_of_mistakes_and_no_label_controls_the_terminal(train, tmp_path):
    rows = "".join(f"{n % 5},\x1b[2J{n % 21}\n" for n in range(42))
    (tmp_path / "data.csv").write_text("x,kind\n" + rows)
    output = train("data.csv", "--out", "m", "--epochs", 1).stdout
    assert "the commonest mistakes" in output
    assert r"\x1b[2J20" in output


def test_only_force_replaces_a_checkpoint(train, tmp_path):
    (tmp_path / "m").write_text("precious")
    assert "--force" in train("iris", "--out", "m").stderr
    assert (tmp_path / "m").read_text() == "precious"
    train("iris", "--out", "m", "--force", "--epochs", 1)
    assert load_model("m").info.width == 4


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("irs", "no file irs. Give a table, or one of iris"),
        ("iris --drop x", "built in"),
        ("iris --hidden 8,0", "such as 32 or 128,64"),
        ("iris --task regress", "built in"),
        ("iris --model trees --epochs 9", "--epochs is for --model mlp"),
        ("iris --seed -1", "--seed"),
        ("iris --out nowhere/m", "folder nowhere does not exist"),
        (".", "not a regular file"),
        ("data.csv --out data.csv --force", "would replace"),
        ("data.csv --encoding hex", "text encoding"),
        ("data.csv --delimiter ab", "comma, semicolon, tab"),
        ("data.csv --decimal comma", "(from --decimal)"),
    ],
)
def test_a_mistake_gets_one_message_and_writes_nothing(train, tmp_path, arguments, message):
    result = train("--out", "m", *arguments.split())
    assert result.exit_code != 0
    assert message in result.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["data.csv"]
