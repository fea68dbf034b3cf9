"""From an estimator's scores to its answer."""

from doorkeep.models.tabular.runtime.section import Array, Section, Step

# A classifier's probabilities (or bare scores) and the index of each row's class, or a
# regressor's numbers and None.
Answer = tuple[Array, Array | None]


class Classification(Section, tag="classification"):
    """Chooses the class as the original does, so that ties fall the same way too."""

    link: Step | None  # None if the scores are probabilities already, or there are none
    chooses_by_scores: bool = False
    # With two classes: `positive` is chosen from this probability or score upwards.
    threshold: float | None = None
    positive: int = 1

    def __call__(self, values: Array) -> Answer:
        if self.link is None:
            return values, self._choose(values)
        if self.chooses_by_scores:
            indexes = self._choose(values)  # before the link overwrites them
            return self.link(values), indexes
        values = self.link(values)
        return values, self._choose(values)

    def _choose(self, values: Array) -> Array:
        if self.threshold is None:
            likeliest: Array = values.argmax(axis=1)
            return likeliest
        if values.shape[1] == 1:  # one score, which speaks for the second class
            evidence = values[:, 0] if self.positive else -values[:, 0]
        else:
            evidence = values[:, self.positive]
        chosen: Array = (evidence.astype(float) >= self.threshold) == bool(self.positive)
        return chosen.astype(int)


class Regression(Section, tag="regression"):
    link: Step | None = None  # back to the target's own scale

    def __call__(self, values: Array) -> Answer:
        return (values if self.link is None else self.link(values)).ravel(), None
