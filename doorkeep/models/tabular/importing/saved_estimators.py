"""Opening a saved scikit-learn model. Only `doorkeep import` comes here; the server never does."""

import warnings
import zipfile
from pathlib import Path
from typing import Any

import joblib
import sklearn.metrics
import sklearn.model_selection
from sklearn.exceptions import InconsistentVersionWarning

from doorkeep.errors import DoorkeepError, needs_extra

_TRAINING_STATE = {
    "sklearn.metrics._scorer._MultimetricScorer",
    "sklearn.metrics._scorer._PassthroughScorer",
    "sklearn.metrics._scorer._Scorer",
    "sklearn.model_selection._search_successive_halving.HalvingGridSearchCV",
    "sklearn.model_selection._search_successive_halving.HalvingRandomSearchCV",
    "sklearn.neural_network._stochastic_optimizers.AdamOptimizer",
    "sklearn.neural_network._stochastic_optimizers.SGDOptimizer",
}


def load_estimator(path: Path, *, trust_pickle: bool) -> tuple[Any, list[str]]:
    """The saved object, and notes for its owner. The content decides the format, not the name."""
    if not path.is_file():
        raise DoorkeepError(f"There is no file at {path}.")
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            is_skops = zipfile.is_zipfile(path)
            fitted = _load_skops(path) if is_skops else _load_pickle(path, trust_pickle)
        except DoorkeepError:
            raise
        except Exception as error:  # a damaged pickle can raise anything at all
            raise DoorkeepError(
                f"Cannot open {path} as a skops, joblib or pickle file "
                f"({type(error).__name__}: {error}). Check that it is whole, and that the "
                "libraries it was saved with are installed here."
            ) from error
    releases = {
        getattr(warning.message, "original_sklearn_version", "")
        for warning in caught
        if warning.category is InconsistentVersionWarning
    }
    return fitted, [
        f"It was saved by scikit-learn {release}, and compared with the release installed here."
        for release in sorted(releases)
    ]


def _load_skops(path: Path) -> Any:
    with needs_extra("skops", "Importing a skops file"):
        import skops.io

    named = skops.io.get_untrusted_types(file=path)
    if unknown := sorted(set(named) - _harmless_types()):
        raise DoorkeepError(
            f"{path} was not opened, because it holds {', '.join(unknown)}. "
            "From a search, you can save its best_estimator_ alone."
        )
    return skops.io.load(path, trusted=named)


def _harmless_types() -> set[str]:
    """What supported models hold beyond skops' own safe list: optimizers, metrics and splitters.

    scipy's distributions, which a randomized search may hold, must stay out: restoring one
    executes source text that is stored in it.
    """
    metrics = [v for k, v in vars(sklearn.metrics).items() if k.endswith(("_score", "_loss"))]
    splitters = [v for v in vars(sklearn.model_selection).values() if hasattr(v, "get_n_splits")]
    named = {f"{value.__module__}.{value.__name__}" for value in metrics + splitters}
    return _TRAINING_STATE | named


def _load_pickle(path: Path, is_trusted: bool) -> Any:
    if not is_trusted:
        raise DoorkeepError(
            f"{path} is not a skops file. Opening a pickle or joblib file runs whatever code is in "
            "it, with your permissions. If you made it, or trust whoever did, add --trust-pickle. "
            "The checkpoint that results holds no code."
        )
    return joblib.load(path)
