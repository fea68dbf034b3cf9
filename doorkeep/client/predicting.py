"""Any number of rows through one table model, in as many requests as its route demands."""

from collections.abc import Callable
from typing import Any

from doorkeep.client.batches import ROW_IN_MESSAGE, Batch, in_batches
from doorkeep.client.errors import ClientError, InvalidRequest
from doorkeep.client.replies import Model, Predictions
from doorkeep.client.rows import encode_rows
from doorkeep.replies import Unseen


def predict_all(rows: Any, model: Model, send: Callable[[list[Any]], Predictions]) -> Predictions:
    """A failure carries the answers so far, which were paid for, as its `partial`."""
    whole = Predictions([], [], [], [], model.fingerprint)
    for batch in in_batches(enumerate(encode_rows(rows, model)), model):
        try:
            part = send(batch.inputs)
        except ClientError as error:
            error.partial = whole if whole.predictions else None
            if isinstance(error, InvalidRequest):
                _renumber(error, batch)
            raise
        whole.predictions.extend(part.predictions)
        whole.probabilities.extend(part.probabilities)
        whole.labels.extend(part.labels)
        whole.unseen.extend(Unseen(batch.sent[each.row], each.feature) for each in part.unseen)
    return whole


def _renumber(error: InvalidRequest, batch: Batch[int]) -> None:
    """The service counts a request's rows, and the caller all of them."""
    if (place := batch.refused_row(error)) is not None:
        error.message = ROW_IN_MESSAGE.sub(str(batch.sent[place]), error.message)
