"""From a fitted model to a predictor that is proved to agree with it.

Only this package imports scikit-learn and its kin. Serving a checkpoint never comes here.
"""

from doorkeep.models.tabular.importing.conversion import Conversion, from_sklearn

__all__ = ["Conversion", "from_sklearn"]
