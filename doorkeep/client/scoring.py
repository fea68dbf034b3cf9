"""Scoring a whole table through one route."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from pathlib import Path

from doorkeep.client.api import Client
from doorkeep.client.matching import feature_columns
from doorkeep.client.replies import Model
from doorkeep.client.scored_file import ScoredFile
from doorkeep.client.scorers import TableScorer, TextScorer
from doorkeep.errors import DoorkeepError
from doorkeep.tables import NumberColumns, Table, TableOptions

_ROWS_THAT_SHOW_THE_DECIMAL_MARK = 200


@dataclass(frozen=True)
class Choices:
    """Which cells to send."""

    columns: Sequence[str] = ()
    by_position: bool = False
    text_column: str | None = None
    target_column: str | None = None
    skip_invalid: bool = False


class Scoring:
    """One input, one route and one output. Another thread may watch `output.rows`."""

    def __init__(
        self,
        client: Client,
        route: str,
        source: Path,
        out: Path,
        choices: Choices,
        options: TableOptions | None = None,
    ) -> None:
        self.table, self._scorer = _open(client, client.model(route), source, choices, options)
        self.resumed_rows = 0
        job = [
            route,
            self._scorer.model.fingerprint,
            self._scorer.columns,
            self.table.options.decimal,
        ]
        mark = _decimal_mark_for_output(self.table)
        self.output = ScoredFile(out, self.table, self._scorer.result_names, mark, job)

    def notes(self) -> list[str]:
        return [*self.table.notes(), *self._scorer.notes()]

    def share_done(self) -> float | None:
        return min(self.output.last_line / self._lines, 1) if self._lines else None

    @cached_property
    def _lines(self) -> int:
        return self.table.source.count_lines()

    def run(self, *, overwrite: bool) -> None:
        with self.output as output:
            rows = output.rows_to_score(overwrite=overwrite)
            self.resumed_rows = output.rows
            for results in self._scorer.results(rows):
                output.write(results)
            if not output.rows:
                raise self.table.error("there are no rows below the header.")
            output.finish()


def _open(
    client: Client, model: Model, source: Path, choices: Choices, options: TableOptions | None
) -> tuple[Table, TableScorer | TextScorer]:
    text, target, skip = choices.text_column, choices.target_column, choices.skip_invalid
    if model.kind in ("classifier", "regressor"):
        if text or target:
            raise DoorkeepError(
                f"{model.path} takes rows. Leave out --text-column and --target-column."
            )
        table = Table(source, options, choices.columns or model.features or ())
        columns = feature_columns(table, model, choices.columns, by_position=choices.by_position)
        return table, TableScorer(client, model, table, columns, skip_invalid=skip)
    if model.kind != "text":
        raise DoorkeepError(f"{model.path} scores no rows. Choose a table or text route.")
    if not text or choices.columns or choices.by_position:
        raise DoorkeepError(f"{model.path} takes text. Name its column with --text-column alone.")
    if model.target != (target is not None):
        fix = "needs" if model.target else "takes no"
        raise DoorkeepError(f"{model.path} {fix} --target-column.")
    table = Table(source, options, [text, target] if target else [text])
    return table, TextScorer(client, model, table, text, target, skip_invalid=skip)


def _decimal_mark_for_output(table: Table) -> str:
    """The input's own, so that the spreadsheet which saved it reads the results as numbers."""
    if table.source.delimiter == ",":
        return "."
    every_column = NumberColumns(table, range(len(table.names)))
    mark, _ = every_column.decimal_mark(islice(table.rows(), _ROWS_THAT_SHOW_THE_DECIMAL_MARK))
    return mark or ("," if table.source.delimiter == ";" else ".")
