"""Turning a table's rows into requests, for each kind of route, and replies into results."""

import re
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import msgspec

from doorkeep.client.api import Client
from doorkeep.client.errors import InvalidRequest, UnexpectedReply
from doorkeep.client.replies import Label, Model
from doorkeep.client.scored_file import Result
from doorkeep.errors import DoorkeepError
from doorkeep.tables import CellError, Field, Row, RowReader, Table, quoted

_SKIP = "Correct it, or add --skip-invalid to leave such rows without a label."
_BODY_FRAME = len('{"inputs":[]}')
_MAX_SKIPPED_IN_A_BATCH = 4096


@dataclass
class Batch:
    results: list[Result]  # one for each row, still without a label
    sent: list[Result]  # those of them that `inputs` holds
    inputs: list[Any]


class ClassifierScorer:
    def __init__(
        self,
        client: Client,
        model: Model,
        table: Table,
        columns: Sequence[int],
        *,
        skip_invalid: bool,
    ) -> None:
        self._client, self.model, self._table = client, model, table
        self._skip_invalid = skip_invalid
        self.classes = [_spelled(label) for label in model.classes or ()]
        self.columns = columns
        self._reader = RowReader(table, [*map(Field, self.columns)])

    def batches(self, rows: Iterable[Row]) -> Iterator[Batch]:
        """As many rows at a time as every limit of the route allows."""
        most_rows = self.model.limits.get("max_rows", 1)
        most_bytes = self.model.limits.get("body_bytes", sys.maxsize) - _BODY_FRAME + 1
        batch, size = Batch([], [], []), 0
        for row in rows:
            encoded = self._encode(row)
            if batch.sent and size + len(encoded) + 1 > most_bytes:
                yield batch
                batch, size = Batch([], [], []), 0
            batch.results.append(result := Result(row.line, row.text))
            if encoded:
                batch.sent.append(result)
                batch.inputs.append(msgspec.Raw(encoded))
                size += len(encoded) + 1
            if (
                len(batch.sent) == most_rows
                or len(batch.results) > most_rows + _MAX_SKIPPED_IN_A_BATCH
            ):
                yield batch
                batch, size = Batch([], [], []), 0
        if batch.results:
            yield batch

    def score(self, batch: Batch, meanwhile: Callable[[], None]) -> list[Result]:
        while batch.sent:
            try:
                reply = self._client.predict(self.model.path, batch.inputs, meanwhile=meanwhile)
            except InvalidRequest as error:
                self._drop_refused_row(batch, error)
                continue
            _check_same_model(self.model, reply.fingerprint)
            widths = set(map(len, reply.probabilities))
            counts = {len(batch.sent), len(reply.labels), len(reply.probabilities)}
            if len(counts) > 1 or widths != {len(self.classes)}:
                raise UnexpectedReply("The service's reply does not fit the rows that were sent.")
            for result, label, row in zip(
                batch.sent, reply.labels, reply.probabilities, strict=True
            ):
                result.label, result.probabilities = _spelled(label), row
            break
        return batch.results

    def _encode(self, row: Row) -> bytes:
        try:
            return self._reader.read_as_json(row)
        except CellError as error:
            if self._skip_invalid:
                return b""
            raise DoorkeepError(f"{error} {_SKIP}") from error

    def _drop_refused_row(self, batch: Batch, error: InvalidRequest) -> None:
        place = re.match(r"inputs\[(\d{1,9})\]", error.message)
        if not place or (index := int(place[1])) >= len(batch.sent):
            raise error
        if not self._skip_invalid:
            raise _refused(self._table, batch.sent[index], error) from error
        del batch.sent[index], batch.inputs[index]


class TextScorer:
    """One request for each row. A label's probability is its highest in any window of the text."""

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
        self.classes = self.model.labels or []

    def batches(self, rows: Iterable[Row]) -> Iterator[Batch]:
        for row in rows:
            result = Result(row.line, row.text)
            blank = [column for column in self.columns if not row.cells[column].strip()]
            if blank and not self._skip_invalid:
                name = quoted(self._table.names[blank[0]])
                raise self._table.error(f"column {name} is empty. {_SKIP}", row.line)
            cells = [row.cells[column] for column in self.columns]
            yield Batch([result], [], []) if blank else Batch([result], [result], [cells])

    def score(self, batch: Batch, meanwhile: Callable[[], None]) -> list[Result]:
        for result, (text, *target) in zip(batch.sent, batch.inputs, strict=True):
            try:
                reply = self._client.text(
                    self.model.path, text, target=target[0].strip() if target else None
                )
            except InvalidRequest as error:
                if error.code not in ("invalid_input", "body_too_large"):
                    raise
                if not self._skip_invalid:
                    raise _refused(self._table, result, error) from error
                continue
            _check_same_model(self.model, reply.fingerprint)
            if reply.summary.max.keys() != set(self.classes):
                raise UnexpectedReply("The service's reply does not have the model's labels.")
            result.label = "|".join(reply.labels)
            result.probabilities = [reply.summary.max[label] for label in self.classes]
        return batch.results


def _spelled(label: Label) -> str:
    return label if isinstance(label, str) else msgspec.json.encode(label).decode()


def _check_same_model(model: Model, fingerprint: str | None) -> None:
    if None not in (model.fingerprint, fingerprint) and fingerprint != model.fingerprint:
        raise DoorkeepError(f"The model at {model.path} was replaced while the file was scored.")


def _refused(table: Table, row: Result, error: InvalidRequest) -> DoorkeepError:
    return table.error(f"the service refused this row ({error.message}). {_SKIP}", row.line)
