"""`doorkeep predict`, through a real server."""

import csv
import fcntl
import time
from pathlib import Path

import numpy as np
import pytest

from doorkeep.client import Client
from doorkeep.models.tabular.checkpoint import load_model
from tests.models.tabular.fitting import IRIS_CHECKPOINT, ROWS
from tests.support.instance import UNLIMITED

IRIS = load_model(IRIS_CHECKPOINT)
SAMPLE = ROWS[::6]
LINES = [",".join(IRIS.info.features), *(",".join(map(str, row)) for row in SAMPLE)]
SOURCE, OUT, MARKER = Path("in.csv"), Path("out.csv"), Path("out.csv.unfinished")


class Caller:
    def __init__(self, service, monkeypatch):
        self.service = service
        issued = service.issue(*UNLIMITED)
        self.id = issued["request_id"]
        monkeypatch.setenv("DOORKEEP_KEY", issued["api_key"])

    def predict(self, *flags, route="/iris", lines=None):
        if lines is not None:
            SOURCE.write_text("\n".join(lines) + "\n", "utf-8")
        url = self.service.url + route
        return self.service.run("predict", SOURCE, "--url", url, "--out", OUT, *flags)

    @property
    def requests(self):
        me = Client(self.service.url).me()
        return me["limits"]["daily"] - me["remaining"]["daily"]

    def allow(self, requests):
        self.service.owner("approve", self.id, "--daily", requests)


@pytest.fixture
def caller(service, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    SOURCE.write_text("\n".join(LINES) + "\n")
    return Caller(service, monkeypatch)


@pytest.fixture
def unfinished(caller):
    """A run that the day's quota ended after 20 of 25 rows."""
    caller.allow(2)
    result = caller.predict()
    caller.allow(1000)
    return result


def scored(delimiter=","):
    with OUT.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file, delimiter=delimiter))


def assert_all_of_iris(rows):
    expected = IRIS.predict_proba(SAMPLE)
    names = [f"probability_{label}" for label in IRIS.info.classes]
    found = [[float(row[name].replace(",", ".")) for name in names] for row in rows]
    np.testing.assert_allclose(found, expected, rtol=1e-9)
    assert [row["label"] for row in rows] == [IRIS.info.classes[i] for i in expected.argmax(1)]
    assert not MARKER.exists()


def test_rows_come_back_in_order_from_the_largest_batches_allowed(caller):
    assert "Wrote 25 rows to out.csv" in caller.predict().stdout
    assert_all_of_iris(scored())
    assert [line.rsplit(",", 4)[0] for line in OUT.read_text().splitlines()] == LINES
    assert caller.requests == 3


def test_a_spreadsheets_file_is_matched_by_name_and_answered_in_its_own_form(caller):
    header = "Id;Petal Width (cm);PETAL_LENGTH_CM; sepal width cm;sepal_length_cm"
    rows = ['"007;é";' + ";".join(map(str, row[::-1])).replace(".", ",") for row in SAMPLE]
    SOURCE.write_text("\r\n".join(["Flowers", "", header, *rows, ";;;;"]), "utf-8-sig")
    assert "Took line 3 as the header" in caller.predict().stdout
    assert_all_of_iris(scored(";"))
    content = OUT.read_bytes().decode()
    assert content.startswith(f"\ufeff{header};label;probability_setosa;")
    assert f"\r\n{rows[0]};setosa;0,9" in content
    assert "." not in content


def test_the_body_limit_makes_batches_smaller(caller):
    row = ",".join(["1.000001"] * 4)  # 26 of them fit in 1,024 bytes, and 27 do not
    assert (
        caller.predict("--by-position", route="/unnamed", lines=["a,b,c,d", *[row] * 52]).exit_code
        == 0
    )
    assert (len(scored()), caller.requests) == (52, 2)


def test_a_true_label_in_the_input_is_kept_beside_the_predicted_one(caller):
    result = caller.predict(lines=[LINES[0] + ",Label", LINES[1] + ",mine"])
    assert "predicted_label" in result.stdout
    assert (scored()[0]["Label"], scored()[0]["predicted_label"]) == ("mine", "setosa")


def test_a_last_row_of_totals_gets_a_note(caller):
    lines = [f"id,{LINES[0]}", f"1,{LINES[1]}", f"Total,{LINES[1]}"]
    assert "Line 3 looks like a row of totals" in caller.predict(lines=lines).stdout


def test_progress_shows_the_rows_done_and_their_share(caller, monkeypatch):
    real, calls = Client.predict_batch, iter([0, 0.05])

    def slow(*arguments, **options):
        time.sleep(next(calls, 0))
        return real(*arguments, **options)

    monkeypatch.setattr(Client, "predict_batch", slow)
    monkeypatch.setattr("doorkeep.cli.progress._SECONDS_BETWEEN_LOG_LINES", 0.001)
    assert "10 rows done (42%)" in caller.predict().stderr


def test_labels_stay_text_in_a_spreadsheet_and_a_run_goes_on_past_them(caller):
    caller.allow(1)
    lines = ["a,b,c,d", *(",".join(map(str, row)) for row in ROWS[::-2])]
    caller.predict("--by-position", route="/unnamed", lines=lines)
    caller.allow(9)
    assert "from before" in caller.predict("--by-position", route="/unnamed").stdout
    assert len(scored()) == 75
    assert {row["label"] for row in scored()} == {"-1", '\'=HYPERLINK("x")', "two,\nlines;'=1+1"}


def test_columns_can_be_picked_where_names_do_not_match(caller):
    lines = ["id,a,b,c,d", *(f"x,{line}" for line in LINES[1:])]
    assert "needs a column for 'sepal_length_cm'" in caller.predict(lines=lines).stderr
    assert "It has 5 columns" in caller.predict("--by-position", route="/unnamed").stderr
    caller.predict(*(f"--column={name}" for name in "abcd"))
    assert_all_of_iris(scored())


def test_names_in_another_order_overrule_a_claim_of_position(caller):
    lines = [",".join(line.split(",")[::-1]) for line in LINES]
    assert "feature 4, but stands in place 1" in caller.predict("--by-position", lines=lines).stderr


@pytest.mark.parametrize("name", ["in.xlsx", "in.parquet", "in.csv.gz"])
def test_other_formats_are_scored_into_csv_and_can_go_on(caller, name, monkeypatch):
    from tests.tables.test_formats import pd, write

    monkeypatch.setitem(globals(), "SOURCE", write(pd.read_csv(SOURCE), Path(name)))
    caller.allow(1)
    caller.predict()
    caller.allow(9)
    assert "25 rows (10 from before)" in caller.predict().stdout
    assert_all_of_iris(scored())


def test_a_file_without_a_header_loses_no_row(caller):
    assert "--header-line 0" in caller.predict(lines=LINES[1:]).stderr
    caller.predict("--header-line", 0)
    assert_all_of_iris(scored())


@pytest.mark.parametrize("bad", ["1,2,NA,4", "1,2,three,4", "0,0,1e308,1e308"])
def test_a_bad_row_stops_the_run_or_is_left_without_a_label(caller, bad):
    result = caller.predict(lines=[*LINES[:13], bad, *LINES[13:]])
    assert result.exit_code == 1
    assert "in.csv, line 14" in result.stderr
    assert len(scored()) == 10
    assert "1 of them could not be scored" in caller.predict("--skip-invalid").stdout
    rows = scored()
    assert list(rows.pop(12).values()) == [*bad.split(","), "", "", "", ""]
    assert_all_of_iris(rows)


def test_a_corrected_row_lets_the_run_go_on(caller):
    caller.predict(lines=[*LINES[:22], "1,2,?,4", *LINES[23:]])
    assert "20 from before" in caller.predict(lines=LINES).stdout
    assert_all_of_iris(scored())


@pytest.mark.parametrize("flags", [[], ["--force"]])
def test_when_the_days_quota_ends_the_next_run_sends_only_what_is_left(caller, unfinished, flags):
    assert unfinished.exit_code == 1
    assert "keeps the 20 finished rows. Run the command again in " in unfinished.stderr
    assert "25 rows (20 from before)" in caller.predict(*flags).stdout
    assert_all_of_iris(scored())
    assert caller.requests == 3


def test_a_run_that_was_killed_while_writing_goes_on(caller, unfinished):
    content, marker = OUT.read_bytes(), MARKER.read_bytes()
    last_row = content.rindex(b"\n", 0, -1) + 1
    for size in (0, 9, last_row, last_row + 5, last_row + 16, last_row + 20, len(content) - 1):
        OUT.write_bytes(content[:size])
        MARKER.write_bytes(marker)
        assert caller.predict().exit_code == 0
        assert_all_of_iris(scored())


def test_ctrl_c_keeps_the_finished_rows(caller, monkeypatch):
    real, calls = Client.predict_batch, iter([False, True])

    def interrupted(*arguments, **options):
        if next(calls, False):
            raise KeyboardInterrupt
        return real(*arguments, **options)

    monkeypatch.setattr(Client, "predict_batch", interrupted)
    result = caller.predict()
    assert (result.exit_code, len(scored())) == (130, 10)
    caller.predict()
    assert_all_of_iris(scored())


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"lines": [LINES[0], *LINES[:0:-1]]}, "line 2 of the input is not the row"),
        ({"lines": LINES[:5]}, "more rows than this input"),
        ({"lines": [LINES[0].upper(), *LINES[1:]]}, "columns are not those"),
        ({"route": "/unnamed"}, "another model"),
    ],
)
def test_results_of_another_input_or_model_are_never_mixed_in(caller, unfinished, change, message):
    before = OUT.read_bytes()
    assert message in caller.predict("--by-position", **change).stderr
    assert OUT.read_bytes() == before
    output = caller.predict("--by-position", "--force", **change).stdout
    assert f"Wrote {len(scored())} rows to" in output


def test_two_runs_cannot_write_one_file(caller, unfinished):
    with OUT.open("rb") as held:
        fcntl.flock(held, fcntl.LOCK_EX)
        assert "Another run" in caller.predict("--force").stderr
    assert len(scored()) == 20


def test_an_output_is_replaced_only_when_asked_and_only_by_results(caller, monkeypatch):
    OUT.write_text("precious")
    assert "--force" in caller.predict().stderr
    assert "would replace the input" in caller.predict("--out", SOURCE, "--force").stderr
    monkeypatch.delenv("DOORKEEP_KEY")
    assert "DOORKEEP_KEY" in caller.predict("--force").stderr
    assert OUT.read_text() == "precious"


def test_a_text_column_is_scored_through_a_text_route(caller):
    lines = ["id,Comment", '1,"thanks, a warm\nday"', "2,rain", "3,", f"4,{'a' * 20_001}"]
    assert "line 5" in caller.predict("--text-column=comment", route="/words", lines=lines).stderr
    caller.predict("--text-column=comment", "--skip-invalid", route="/words")
    rows = scored()
    assert [row["label"] for row in rows] == ["joy|gratitude", "", "", ""]
    assert float(rows[0]["probability_joy"]) > 0.9 > float(rows[1]["probability_joy"])
    assert rows[2]["probability_joy"] == rows[3]["probability_joy"] == ""


def test_texts_are_sent_in_batches_and_a_run_goes_on_where_it_stopped(caller):
    lines = ["text", *["thanks", "cold", "warm"] * 100]
    caller.allow(2)
    assert caller.predict("--text-column=text", route="/words", lines=lines).exit_code == 1
    caller.allow(100)
    assert caller.predict("--text-column=text", route="/words").exit_code == 0
    assert [row["label"] for row in scored()] == ["gratitude", "anger", "joy"] * 100
    assert caller.requests == 4


def test_a_target_column_goes_with_the_text(caller):
    flags = ["--text-column=text", "--target-column=part"]
    lines = ["text,part", "my hand is cold,hand", "my hand is cold,friend"]
    assert (
        "line 3: the service refused" in caller.predict(*flags, route="/aimed", lines=lines).stderr
    )
    assert [row["label"] for row in scored()] == ["anger"]


@pytest.mark.parametrize(
    ("route", "flags", "message"),
    [
        ("", [], "must name a route"),
        ("/irises", [], "the routes are /iris"),
        ("/generate", [], "scores no rows"),
        ("/words", [], "--text-column"),
        ("/aimed", ["--text-column=a"], "needs --target-column"),
        ("/words", ["--text-column=a", "--target-column=b"], "takes no --target-column"),
        ("/iris", ["--text-column=a"], "takes rows"),
        ("/unnamed", [], "no feature names to match the header with. Give --column"),
        ("/iris", ["--out=s.xlsx"], "plain CSV, not .xlsx"),
        ("/iris", ["--out=s.csv.gz"], "plain CSV, not .gz"),
        ("/iris", ["--column=sepal_width_cm"], "4 times"),
    ],
)
def test_a_mistake_costs_no_request_and_leaves_no_file(caller, route, flags, message):
    assert message in caller.predict(*flags, route=route).stderr
    assert (caller.requests, list(Path().iterdir())) == (0, [SOURCE])
