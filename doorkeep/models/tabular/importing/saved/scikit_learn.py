"""skops files, which hold only data, and pickles, which can hold code."""

import inspect
from importlib import import_module
from pathlib import Path
from typing import Any

import joblib
import sklearn.feature_selection
import sklearn.metrics
import sklearn.model_selection

from doorkeep.errors import DoorkeepError, needs_extra

# What supported models hold beyond skops' own safe list. None of them runs what a file gives it,
# and the import checks a tree's indexes before it lets the tree predict.
_PARTS = """
    catboost.core.CatBoostClassifier catboost.core.CatBoostRegressor
    collections.OrderedDict collections.defaultdict functools.partial numpy.dtype
    lightgbm.basic.Booster lightgbm.sklearn.LGBMClassifier lightgbm.sklearn.LGBMRegressor
    sklearn.calibration._CalibratedClassifier sklearn.calibration._SigmoidCalibration
    sklearn.calibration._TemperatureScaling
    sklearn.compose._column_transformer._RemainderColsList
    sklearn.ensemble._hist_gradient_boosting.binning._BinMapper
    sklearn.compose._column_transformer.make_column_selector
    sklearn.ensemble._hist_gradient_boosting.predictor.TreePredictor
    sklearn.metrics._scorer._CurveScorer sklearn.metrics._scorer._MultimetricScorer
    sklearn.metrics._scorer._PassthroughScorer sklearn.metrics._scorer._Scorer
    sklearn.model_selection._search_successive_halving.HalvingGridSearchCV
    sklearn.model_selection._search_successive_halving.HalvingRandomSearchCV
    sklearn.neural_network._stochastic_optimizers.AdamOptimizer
    sklearn.neural_network._stochastic_optimizers.SGDOptimizer
    sklearn.tree._tree.Tree
    sklearn.utils._metadata_requests.MetadataRequest
    sklearn.utils._metadata_requests.MethodMetadataRequest
    sklearn.utils.validation.check_array
    xgboost.core.Booster xgboost.sklearn.XGBClassifier xgboost.sklearn.XGBRegressor
    xgboost.sklearn.XGBRFClassifier xgboost.sklearn.XGBRFRegressor
"""
# Older releases of skops do not know the loss functions that boosting keeps.
_LOSS_MODULES = ("sklearn._loss._loss", "sklearn._loss.link", "sklearn._loss.loss")


def load_skops(path: Path) -> Any:
    with needs_extra("skops", "Importing a skops file"):
        import skops.io

    named = skops.io.get_untrusted_types(file=path)
    if unknown := sorted(set(named) - _harmless_types()):
        raise DoorkeepError(
            f"{path} was not opened, because it holds {', '.join(unknown)}. "
            "From a search, you can save its best_estimator_ alone. Or save it with joblib."
        )
    return skops.io.load(path, trusted=named)


def _harmless_types() -> set[str]:
    """The parts above, and scikit-learn's metrics, splitters and tests of features.

    scipy's distributions, which a randomized search may hold, must stay out: restoring one
    executes source text that is stored in it.
    """
    metrics = [
        v for k, v in vars(sklearn.metrics).items() if k.endswith(("_error", "_loss", "_score"))
    ]
    splitters = [v for v in vars(sklearn.model_selection).values() if hasattr(v, "get_n_splits")]
    tests = [v for v in vars(sklearn.feature_selection).values() if inspect.isfunction(v)]
    named = {f"{value.__module__}.{value.__name__}" for value in metrics + splitters + tests}
    losses = {
        f"{module}.{name}"
        for module in _LOSS_MODULES
        for name, _ in inspect.getmembers(import_module(module), inspect.isclass)
    }
    return named | losses | set(_PARTS.split())


def load_pickle(path: Path, is_trusted: bool) -> Any:
    if not is_trusted:
        raise DoorkeepError(
            f"{path} is a pickle or joblib file. Opening one runs whatever code is in it, "
            "with your permissions. If you made it, or trust whoever did, add --trust-pickle. "
            "The checkpoint that results holds no code."
        )
    return joblib.load(path)
