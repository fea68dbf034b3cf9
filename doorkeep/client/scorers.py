"""Turning a table's rows into requests, for each kind of route, and replies into results."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence

import msgspec

from doorkeep.client.api import Client
from doorkeep.client.batches import Batch, ReadAhead, in_batches
from doorkeep.client.errors import InvalidRequest, UnexpectedReply
from doorkeep.client.replies import Label, Model, Predictions, TextScores
from doorkeep.client.scored_file import Result
from doorkeep.client.texts import Text
from doorkeep.errors import DoorkeepError
from doorkeep.layout import counted
from doorkeep.tables import CellError, Field, Row, RowReader, Table, listed, quoted

_SKIP = "Correct it, or add --skip-invalid to leave such rows without a result."
_UNSEEN_LINES_LISTED = 5


class TableScorer:
    """For a classifier or a regressor."""

    def __init__(
        self,
        client: Client,
        model: Model,
        table: Table,
        columns: Sequence[int | None],
        *,
        skip_invalid: bool,
    ) -> None:
        self._client, self.model, self._table = client, model, table
        self._skip_invalid = skip_invalid
        self.columns = columns
        classes = [*map(_spelled, model.classes or ())]
        scored = classes if model.has_probabilities else []
        self.result_names = _classifier_names(scored) if classes else ["prediction"]
        self._reader = RowReader(table, _fields(model, columns))
        self._unseen_counts = Counter[str]()
        self._unseen_lines: dict[str, list[int]] = defaultdict(list)

    def results(self, rows: Iterable[Row]) -> Iterator[list[Result]]:
        encoded = ((Result(row.line, row.text), self._encode(row)) for row in rows)
        batches = ReadAhead(in_batches(encoded, self.model))
        while batch := batches.take():
            yield self._score(batch, batches.prepare)

    def _score(self, batch: Batch[Result], meanwhile: Callable[[], None]) -> list[Result]:
        while batch.sent:
            try:
                reply = self._client.predict_batch(self.model, batch.inputs, meanwhile)
            except InvalidRequest as error:
                self._drop_refused_row(batch, error)
            else:
                self._record(batch.sent, reply)
                break
        return batch.items

    def notes(self) -> Iterator[str]:
        if self.model.features and not self._table.has_header:
            names = listed([*map(quoted, self.model.features)])
            yield f"With no header, the columns were taken as {names}."
        for feature, count in self._unseen_counts.items():
            lines = self._unseen_lines[feature]
            more = " and more" if count > len(lines) else ""
            yield (
                f"{quoted(feature)} has a category that the model never saw in "
                f"{counted(count, 'row')}: {self._table.describe_lines(lines)}{more}."
            )

    def _record(self, results: Sequence[Result], reply: Predictions) -> None:
        if self.model.classes:
            probabilities = reply.probabilities or [[]] * len(results)
            for result, label, row in zip(results, reply.labels, probabilities, strict=True):
                result.label, result.numbers = _spelled(label), row
        else:
            for result, prediction in zip(results, reply.predictions, strict=True):
                result.numbers = [prediction]
        for unseen in reply.unseen:
            self._unseen_counts[feature := str(unseen.feature)] += 1
            if len(lines := self._unseen_lines[feature]) < _UNSEEN_LINES_LISTED:
                lines.append(results[unseen.row].line)

    def _encode(self, row: Row) -> bytes:
        try:
            return self._reader.read_as_json(row)
        except CellError as error:
            if self._skip_invalid:
                return b""
            raise DoorkeepError(f"{error} {_SKIP}") from error

    def _drop_refused_row(self, batch: Batch[Result], error: InvalidRequest) -> None:
        # Only a row that is too large by itself is sent in a body that is.
        is_too_large = error.code == "body_too_large" and len(batch.sent) == 1
        if (index := 0 if is_too_large else batch.refused_row(error)) is None:
            raise error
        if not self._skip_invalid:
            raise _refused(self._table, batch.sent[index], error) from error
        del batch.sent[index], batch.inputs[index]


class TextScorer:
    """A label's probability is its highest in any window of the text."""

    def __init__(
        self,
        client: Client,
        model: Model,
        table: Table,
        text_column: str,
        target_column: str | None,
        *,
        skip_invalid: bool,
    ) -> None:
        self._client, self.model, self._table = client, model, table
        self._skip_invalid = skip_invalid
        self.columns = [table.column(text_column, "for --text-column")]
        if target_column is not None:
            self.columns.append(table.column(target_column, "for --target-column"))
        if model.labels is None or model.fingerprint is None:
            # A lazy route tells neither until a request has loaded it.
            client.text(model.path, "start", target="start" if model.target else None)
            self.model = client.model(model.path)
        self._labels = self.model.labels or []
        self.result_names = _classifier_names(self._labels)

    def results(self, rows: Iterable[Row]) -> Iterator[list[Result]]:
        batcher = self._client.text_batcher(self.model)
        for done in batcher.score(map(self._text, rows), skip_refused=self._skip_invalid):
            if isinstance(error := done[0].outcome, InvalidRequest) and not self._skip_invalid:
                raise _refused(self._table, done[0].item, error)
            yield list(map(self._result, done))

    def _text(self, row: Row) -> Text[Result]:
        text, *target = cells = [row.cells[column] for column in self.columns]
        sent = Text(Result(row.line, row.text), text, target[0].strip() if target else None)
        for column, cell in zip(self.columns, cells, strict=True):
            if not (cell.strip() or sent.outcome):
                sent.outcome = InvalidRequest(
                    f"column {quoted(self._table.names[column])} is empty"
                )
        return sent

    def _result(self, text: Text[Result]) -> Result:
        result, scores = text.item, text.outcome
        if isinstance(scores, TextScores):
            if scores.summary.max.keys() != set(self._labels):
                raise UnexpectedReply("The service's reply does not have the model's labels.")
            result.label = "|".join(scores.labels)
            result.numbers = [scores.summary.max[label] for label in self._labels]
        return result

    def notes(self) -> Iterable[str]:
        return ()


def _fields(model: Model, columns: Sequence[int | None]) -> list[Field | None]:
    """What the model would drop is not sent."""
    return [
        None
        if index is None or each.ignored
        else Field(index, each.type, each.nullable, each.categories)
        for index, each in zip(columns, model.input_columns(), strict=True)
    ]


def _classifier_names(classes: Sequence[str]) -> list[str]:
    return ["label", *(f"probability_{label}" for label in classes)]


def _spelled(label: Label) -> str:
    return label if isinstance(label, str) else msgspec.json.encode(label).decode()


def _refused(table: Table, row: Result, error: InvalidRequest) -> DoorkeepError:
    problem = f"the service refused this row ({error.message})" if error.status else error.message
    return table.error(f"{problem}. {_SKIP}", row.line)
