"""From a path to the fitted object in it."""

import warnings
from dataclasses import dataclass, field
from importlib import import_module
from pathlib import Path
from typing import Any

from sklearn.exceptions import InconsistentVersionWarning

from doorkeep.errors import DoorkeepError
from doorkeep.models.tabular.importing import boosters
from doorkeep.models.tabular.importing.names import is_same_name, own_names
from doorkeep.models.tabular.importing.saved.formats import format_of
from doorkeep.models.tabular.importing.saved.mlflow import read_folder
from doorkeep.models.tabular.importing.saved.scikit_learn import load_pickle, load_skops
from doorkeep.models.tabular.info import Column


@dataclass(eq=False)
class Saved:
    fitted: Any
    # What was saved beside the model, and what its owner should know.
    columns: list[Column] | None = None
    notes: list[str] = field(default_factory=list)

    @property
    def names(self) -> list[str] | None:
        return [str(column.name) for column in self.columns] if self.columns else None


def open_saved(path: Path, *, trust_pickle: bool) -> Saved:
    path, columns = read_folder(path) if path.is_dir() else (path, None)
    if not path.is_file():
        raise DoorkeepError(f"There is no file at {path}.")
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        fitted = _load(path, format_of(path), trust_pickle)
    releases = {
        getattr(warning.message, "original_sklearn_version", "")
        for warning in caught
        if warning.category is InconsistentVersionWarning
    }
    notes = [
        f"It was saved by scikit-learn {release}, and compared with the release installed here."
        for release in sorted(releases)
    ]
    return Saved(fitted, _in_models_order(columns, fitted), notes)


def _in_models_order(columns: list[Column] | None, fitted: Any) -> list[Column] | None:
    """A signature is written by hand or from any table, so the model's own names come first."""
    if not columns or not (own := own_names(fitted)):
        return columns
    found = [next((c for c in columns if is_same_name(name, c.name)), None) for name in own]
    return None if None in found else list(filter(None, found))


def _load(path: Path, kind: str, trust_pickle: bool) -> Any:
    try:
        if kind == "pickle":
            return load_pickle(path, trust_pickle)
        if kind == "skops":
            return load_skops(path)
        return import_module(f"{boosters.__name__}.{kind}").load(path)
    except DoorkeepError:
        raise
    except Exception as error:  # a damaged pickle can raise anything at all
        reason = str(error).strip().partition("\n")[0]
        raise DoorkeepError(
            f"Cannot open {path}, which looks like a file of {kind} ({type(error).__name__}: "
            f"{reason}). Check that it is whole, and that the libraries it was saved with are "
            "installed here."
        ) from error
