"""`issue --csv`: a key for each person, all or none, and safe to run again."""

import csv
import errno
import io
import stat

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from doorkeep.access.keys import applications
from doorkeep.access.rosters import issuing, key_file, roster
from doorkeep.access.stores.database import CommitUnknown
from doorkeep.tables import TableOptions
from tests.access.harness import at_once

PEOPLE = [("Ann Lee", "ann@example.edu"), ("Zoë Ng", "zoe@example.edu"), ("Bo", "+1 555 0100")]
CLEAN = "name,contact\n" + "".join(f"{name},{contact}\n" for name, contact in PEOPLE)


class Course:
    def __init__(self, harness):
        self.harness = harness
        self.roster, self.out = harness.folder / "roster.csv", harness.folder / "keys.csv"
        self.roster.write_text(CLEAN)
        harness.set_group("cs101", rpm=7)

    def arguments(self, *options):
        return "issue", "--csv", self.roster, "--group", "cs101", "--out", self.out, *options

    def issue(self, *options):
        return self.harness.owner(*self.arguments(*options))

    def failure(self, *options):
        return self.harness.error(*self.arguments(*options))

    def rows(self):
        return list(csv.DictReader(io.StringIO(self.out.read_text())))

    def stored(self):
        return sorted((each["app_name"], each["contact"]) for each in self.harness.json("list"))

    def outcomes(self):
        return [self.harness.call(row["api_key"]) for row in self.rows()]


@pytest.fixture
def course(harness):
    return Course(harness)


@pytest.fixture
def sqlite_course(sqlite_harness):
    return Course(sqlite_harness)


def read(path, **options):
    people = roster.read_roster(path, TableOptions(**options)).people
    return [(person.name, person.contact) for person in people]


def test_each_person_gets_a_working_key_in_a_private_file(course):
    printed = course.issue("--daily", "3")
    assert "Issued 3 keys: 7 a minute, 3 a day" in printed
    assert "dk_" not in printed
    assert stat.S_IMODE(course.out.stat().st_mode) == 0o600
    assert list(course.rows()[0]) == ["name", "contact", "request_id", "api_key"]
    assert [row["contact"] for row in course.rows()][1:] == ["zoe@example.edu", "'+1 555 0100"]
    assert course.outcomes() == ["ok"] * 3
    assert course.stored() == sorted(PEOPLE)
    assert (
        course.harness.admit(course.rows()[1]["api_key"]).subject == course.rows()[1]["request_id"]
    )


def test_a_second_run_issues_only_what_is_missing_and_keeps_every_secret(course):
    course.issue()
    first, before = course.rows(), course.out.read_bytes()
    assert "Issued no keys" in course.issue()
    assert course.out.read_bytes() == before
    course.roster.write_text("Name,Email,Lab\nCy,cy@example.edu,B\nAnn Li,ANN@example.edu,A\n")
    assert "Issued 1 key" in course.issue()
    assert course.rows()[:3] == [{**row, "Lab": ""} for row in first]
    assert (course.rows()[3]["name"], course.rows()[3]["Lab"]) == ("Cy", "B")
    assert course.outcomes() == ["ok"] * 4


def test_nobody_gets_a_second_key_whatever_became_of_the_first(course):
    course.issue()
    ann, zoe, bo = (row["request_id"] for row in course.rows())
    for command in (["revoke", ann], ["forget", zoe], ["reissue", bo]):
        course.harness.owner(*command)
    assert "Issued no keys" in course.issue()
    assert len(course.stored()) == 3


def test_members_whose_keys_are_not_in_the_file_are_named_and_applicants_do_not_count(course):
    joined = course.harness.json("issue", "A", "--contact", "Ann@example.edu", "--group", "cs101")
    course.harness.apply("Impostor", "zoe@example.edu")
    assert f"not in {course.out}: Ann Lee ({joined['request_id']})" in course.issue()
    assert [row["name"] for row in course.rows()] == ["Zoë Ng", "Bo"]


def test_a_file_that_cannot_be_written_leaves_no_key(course, monkeypatch):
    def fill_the_disk(_path):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr("doorkeep.files.flush", fill_the_disk)
    assert "No space left" in course.failure()
    assert course.stored() == []
    assert list(course.out.parent.glob("*keys.csv*")) == []


def test_after_a_failed_commit_the_next_run_makes_the_files_keys_work(course, monkeypatch):
    def write_and_lose_the_store(*arguments):
        key_file.write_key_file(*arguments)
        raise CommitUnknown("The store has gone.")

    with monkeypatch.context() as patch:
        patch.setattr(issuing, "write_key_file", write_and_lose_the_store)
        assert "run this command again" in course.failure()
    secrets = [row["api_key"] for row in course.rows()]
    assert (course.stored(), len(secrets)) == ([], 3)
    course.issue()
    assert [course.harness.call(key) for key in secrets] == ["ok"] * 3


def test_a_secret_that_was_replaced_does_not_come_back_after_a_restore(sqlite_course, tmp_path):
    course, harness = sqlite_course, sqlite_course.harness
    harness.owner("backup", tmp_path / "backup")
    course.issue()
    leaked = course.rows()[0]
    harness.owner("reissue", leaked["request_id"])
    harness.while_stopped("restore", tmp_path / "backup")
    course.issue()
    assert course.outcomes() == ["ok"] * 3
    assert harness.call(leaked["api_key"]) == "key_replaced"


def test_runs_at_the_same_time_issue_each_key_once(course):
    harness, people = course.harness, roster.read_roster(course.roster, TableOptions()).people

    def run(number):
        limits, some = {"group_name": "cs101"}, roster.Roster(people[number % 3 :], [], False)
        return issuing.issue_missing(harness.store, harness.config.access, some, limits, course.out)

    assert sum(outcome.issued for outcome in at_once(6, run)) == 3
    assert course.outcomes() == ["ok"] * 3
    assert len(harness.store.read(applications.find_all)) == 3


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN + "Cy,\n", "line 5: this row has no contact"),
        (CLEAN + "Cy,n/a\n", "line 5: this row has no contact"),
        (CLEAN + ",cy@example.edu\n", "line 5: this row has no name"),
        (CLEAN + "Cy,Ann@example.edu\n", "'Cy' has the same contact as 'Ann Lee' at line 2"),
        (CLEAN + "C" * 101 + ",cy@example.edu\n", "line 5: the name has over 100"),
        (CLEAN + "Lee, Cy,cy@example.edu\n", "line 5: this row has 3 cells"),
        (CLEAN + "Total,3\n", "line 5: this looks like a total"),
        (CLEAN.replace("contact", "phone"), "there is no column 'contact'"),
        (CLEAN.partition("\n")[2], "there is no column 'name'"),
        ("name,contact\n", "nobody below the header"),
    ],
)
def test_one_bad_row_stops_the_whole_roster(sqlite_course, text, message):
    sqlite_course.roster.write_text(text)
    assert message in sqlite_course.failure()
    assert (sqlite_course.stored(), sqlite_course.out.exists()) == ([], False)


def test_no_other_file_is_replaced(sqlite_course):
    course = sqlite_course
    course.out = course.roster
    assert "is not a file of keys" in course.failure()
    assert course.roster.read_text() == CLEAN
    course.out = course.out.with_name("keys.xlsx")
    assert "Keys are written as CSV" in course.failure()
    assert course.stored() == []


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace(",", ";"),
        CLEAN.replace(",", "\t"),
        "CS101, autumn\n\n" + CLEAN + "\n,\n",
        CLEAN.replace("name,contact", " Full Name , E-mail").replace("Ann ", " Ann\xa0 "),
        CLEAN.replace("Ann Lee", '"Ann\nLee"').replace("ë", "e\u0308"),
        CLEAN + CLEAN,
        "No,Last name,First name,Email address\n1,Lee,Ann,ann@example.edu\n"
        "2,Ng,Zoë,zoe@example.edu\n3,,Bo,+1 555 0100\n",
    ],
)
def test_a_roster_reads_the_same_however_it_was_saved(tmp_path, text):
    (tmp_path / "roster.csv").write_bytes(text.encode())
    assert read(tmp_path / "roster.csv") == PEOPLE


def test_a_roster_may_be_a_workbook_or_in_another_encoding(sqlite_course, tmp_path):
    workbook = openpyxl.Workbook()
    for row in [("Name", "Contact"), *PEOPLE]:
        workbook.active.append(row)
    workbook.save(tmp_path / "roster.xlsx")
    assert read(tmp_path / "roster.xlsx") == PEOPLE
    sqlite_course.roster.write_text(CLEAN, encoding="cp1252")
    assert "--encoding cp1252" in sqlite_course.failure()
    sqlite_course.issue("--encoding", "cp1252")
    assert sqlite_course.stored() == sorted(PEOPLE)
    assert sqlite_course.out.read_text().startswith("\ufeffname,contact")


@given(st.text("a1=+-@,;\"'| é", min_size=1, max_size=8).filter(lambda text: text == text.strip()))
def test_a_contact_is_known_again_in_the_file_of_keys(tmp_path_factory, contact):
    path = tmp_path_factory.getbasetemp() / "round-trip.csv"
    key_file.write_key_file(path, [{"name": contact, "contact": contact, "api_key": "dk_"}])
    (row,) = key_file.read_key_file(path)
    assert (roster.identity(row["contact"]), row["api_key"]) == (roster.identity(contact), "dk_")


def test_a_contact_that_was_given_to_issue_can_be_erased(harness):
    id = harness.json("issue", "App", "--contact", " ann@example.edu")["request_id"]
    assert harness.json("show", id)["contact"] == "ann@example.edu"
    harness.owner("forget", id)
    assert harness.json("show", id)["contact"] == ""
    assert "--contact" in harness.error("issue", "App", "--contact", "two\nlines")
    assert "--csv ROSTER" in harness.error("issue", "App", "--out", "keys.csv")
