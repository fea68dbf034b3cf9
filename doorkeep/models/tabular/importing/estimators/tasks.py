"""The usual ways from scores to classes."""

import math

import numpy as np

from doorkeep.models.tabular.runtime.compose import Chain
from doorkeep.models.tabular.runtime.links import Softmax, TwoClasses
from doorkeep.models.tabular.runtime.scaling import Scaling
from doorkeep.models.tabular.runtime.section import Step
from doorkeep.models.tabular.runtime.tasks import Classification

# As a threshold, it stands for "more than zero".
ABOVE_ZERO = math.nextafter(0, 1)


def from_log_odds(outputs: int, factor: float = 1) -> Step:
    """One output speaks for the second of two classes; several have a class each."""
    link = TwoClasses(from_log_odds=True) if outputs == 1 else Softmax()
    return link if factor == 1 else Chain((times(factor), link))


def by_scores(link: Step | None, outputs: int, threshold: float = ABOVE_ZERO) -> Classification:
    return Classification(link, True, threshold if outputs == 1 else None)


def times(factor: float) -> Scaling:
    return Scaling("multiply", np.array([factor], float))


def then(first: Step | None, *rest: Step) -> Step:
    return Chain(rest if first is None else (first, *rest))
