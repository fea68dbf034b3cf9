"""PCA and its kin, which are linear maps."""

from typing import Any

import numpy as np
from sklearn.decomposition import PCA, IncrementalPCA, TruncatedSVD

from doorkeep.models.tabular.importing.features import Features
from doorkeep.models.tabular.importing.registry import Transformed, transformer
from doorkeep.models.tabular.runtime.network import Layer, Network
from doorkeep.models.tabular.runtime.scaling import Scaling
from doorkeep.models.tabular.runtime.section import Step


@transformer(PCA, IncrementalPCA, TruncatedSVD)
def _projection(fitted: Any, features: Features) -> Transformed:
    features.require_numbers()
    features.require_complete()
    features = features.as_one_array(fitted.components_.dtype)
    weights = fitted.components_.T
    mean = getattr(fitted, "mean_", np.zeros(len(features)))
    spreads = np.sqrt(weights**2 @ fitted.explained_variance_)
    for feature, centre, spread in zip(features, mean, spreads, strict=True):
        feature.probe_around(centre, spread)
    bias = -(mean[np.newaxis] @ weights)[0]
    steps: list[Step] = [
        Network((), (Layer(np.array(weights, float, order="C"), bias.astype(float)),))
    ]
    if getattr(fitted, "whiten", False):
        scale = np.sqrt(fitted.explained_variance_)
        steps.append(Scaling("divide", np.maximum(scale, np.finfo(scale.dtype).eps).astype(float)))
    return Transformed(steps, features.summed(weights.shape[1]))
