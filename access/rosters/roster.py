"""A table of people, as a registrar's system exports it or a teacher types it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from doorkeep.access.keys.applicants import AppName, Contact, folded
from doorkeep.formulas import escape_formulas
from doorkeep.tables import Row, Table, TableOptions, is_missing, name_key, normalized, quoted
from doorkeep.validation import is_valid

# All are stored in one transaction, for which a service on SQLite has to wait.
MAX_PEOPLE = 20_000
OWN_COLUMNS = ("name", "contact")
ADDED_COLUMNS = ("request_id", "api_key")

# The first that a file has is taken. A name may be spread over two columns.
_NAME_HEADINGS = (
    *(("name",), ("full name",), ("student name",), ("app name",)),
    *(("first name", "last name"), ("first name", "surname"), ("given name", "family name")),
    ("student",),
)
_CONTACT_HEADINGS = (("contact",), ("email",), ("e-mail",), ("email address",), ("e-mail address",))
_TOTAL = re.compile(r"(?i)((grand|sub) ?)?total( \w+)?:?|count:?")
_EXPECTED = [heading for each in (*_NAME_HEADINGS, *_CONTACT_HEADINGS) for heading in each]


@dataclass(frozen=True)
class Person:
    name: str
    contact: str
    line: int
    # The rest of the row, by heading.
    others: dict[str, str]


@dataclass(frozen=True)
class Roster:
    people: list[Person]
    # What was assumed in reading it.
    notes: list[str]
    # Whether it came from a program that takes UTF-8 for another encoding, unless it is marked.
    wants_bom: bool


def identity(contact: str) -> str:
    """Equal for one person's contact in a roster, in the store and in a file of keys."""
    return escape_formulas(folded(contact))


def read_roster(path: Path, options: TableOptions) -> Roster:
    table = Table(path, options, _EXPECTED)
    reader = _PersonReader(table)
    people: dict[str, Person] = {}
    repeats = []
    for row in table.rows():
        person = reader.read(row)
        first = people.setdefault(identity(person.contact), person)
        if first is not person:
            _check_same_name(table, first, person)
            repeats.append(person.line)
        if len(people) > MAX_PEOPLE:
            raise table.error(f"a roster holds at most {MAX_PEOPLE:,} people. Split the file.")
    if not people:
        raise table.error("there is nobody below the header.")
    notes = [*table.notes(), *reader.notes]
    if repeats:
        notes.append(f"Passed over those who are listed again, at {table.describe_lines(repeats)}.")
    return Roster([*people.values()], notes, table.source.wants_bom or not table.source.is_text)


def _check_same_name(table: Table, first: Person, second: Person) -> None:
    if folded(first.name) != folded(second.name):
        raise table.error(
            f"{quoted(second.name)} has the same contact as {quoted(first.name)} at "
            f"{table.describe_lines([first.line])}. Give each a contact of their own.",
            second.line,
        )


def _problem_with(name: str, contact: str) -> str | None:
    if not name or is_missing(contact):
        return f"this row has no {'contact' if name else 'name'}. Fill it in, or delete the row."
    if _TOTAL.fullmatch(name) and contact.isdigit():
        return "this looks like a total, and not a person. Delete the row."
    if not is_valid(name, AppName):
        return "the name has over 100 characters, or a control character. Type it again."
    if not is_valid(contact, Contact):
        return "the contact has over 254 characters, or a control character. Type it again."
    return None


class _PersonReader:
    def __init__(self, table: Table) -> None:
        self._table = table
        self.notes: list[str] = []
        if table.find("api_key") is not None:
            raise table.error("this is a file of keys. Give it as --out, and the roster as --csv.")
        self._name = self._find_columns("name", _NAME_HEADINGS)
        self._contact = self._find_columns("contact", _CONTACT_HEADINGS)
        self._others = self._name_other_columns()

    def read(self, row: Row) -> Person:
        name, contact = self._text(row, self._name), self._text(row, self._contact)
        if problem := _problem_with(name, contact):
            raise self._table.error(problem, row.line)
        others = {heading: normalized(row.cells[index]) for heading, index in self._others.items()}
        return Person(name, contact, row.line, others)

    def _text(self, row: Row, columns: Sequence[int]) -> str:
        """A cell may be wrapped over lines, or hold the spaces of a web page."""
        return normalized(" ".join(word for index in columns for word in row.cells[index].split()))

    def _find_columns(self, purpose: str, choices: Sequence[Sequence[str]]) -> list[int]:
        table = self._table
        for headings in choices:
            found = [index for index in map(table.find, headings) if index is not None]
            if len(found) == len(headings):
                if headings != (purpose,):
                    names = " and ".join(quoted(table.names[index]) for index in found)
                    self.notes.append(f"Took {names} as the {purpose}.")
                return found
        raise table.error(
            f"there is no column '{purpose}'. A roster needs a header with name and contact. "
            + table.describe_header()
        )

    def _name_other_columns(self) -> dict[str, int]:
        """A first name stays a column of its own too, for a mail merge."""
        used = self._contact + (self._name if len(self._name) == 1 else [])
        taken, columns = {*OWN_COLUMNS, *ADDED_COLUMNS}, {}
        for index in self._table.data_columns:
            if index not in used:
                heading = self._table.names[index]
                while name_key(heading) in taken:
                    heading = f"{heading}_{index + 1}"
                taken.add(name_key(heading))
                columns[heading] = index
        return columns
