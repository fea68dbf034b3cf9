"""What `App.model` makes of an object that it is given."""

from collections.abc import Sequence
from typing import Any

from doorkeep.errors import DoorkeepError
from doorkeep.models.tabular.importing.conversion import Conversion
from doorkeep.models.tabular.importing.names import own_names
from doorkeep.models.tabular.importing.native import as_native
from doorkeep.models.tabular.importing.samples import Sample
from doorkeep.models.tabular.info import Label
from doorkeep.models.tabular.native import NativePredictor
from doorkeep.models.tabular.predictor import Predictor


def from_object(
    fitted: Any,
    *,
    native: bool,
    features: Sequence[str] | None,
    classes: Sequence[Label] | None,
    sample: Any,
) -> Predictor | NativePredictor:
    if isinstance(features, str) or isinstance(classes, str):
        raise DoorkeepError("Give features and classes as lists.")
    named = None if features is None else [str(name) for name in features]
    rows = None if sample is None else Sample(sample, named or own_names(fitted))
    columns = rows.columns() if rows else named
    if native:
        return as_native(fitted, columns, classes, rows)
    conversion = Conversion(fitted, columns, classes)
    if rows and not conversion.compare(rows.rows):
        raise DoorkeepError(f"The model takes none of the sample's rows. {conversion.refusal}")
    return conversion.predictor
