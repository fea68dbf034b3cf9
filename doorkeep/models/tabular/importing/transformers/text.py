"""TF-IDF and term counts on a column of text."""

from typing import Any

import numpy as np
from sklearn.feature_extraction.text import CountVectorizer, TfidfTransformer, TfidfVectorizer

from doorkeep.models.tabular.importing.features import Features
from doorkeep.models.tabular.importing.registry import Transformed, Unsupported, transformer
from doorkeep.models.tabular.runtime.functions import Function
from doorkeep.models.tabular.runtime.scaling import Normalize, Scaling
from doorkeep.models.tabular.runtime.section import Array, Step
from doorkeep.models.tabular.runtime.term_counts import TermCounts

_PROBE_TEXTS = 500
_ODD_PIECES = ["THE", "and", "Déjà", "naïve", "ﬁn", "it's", "a", "42", "x_y", "…", "\t\n", "日本語"]


@transformer(CountVectorizer, TfidfVectorizer)
def _vectorizer(fitted: Any, features: Features) -> Transformed:
    _require_plain_options(fitted)
    feature = features.items[0]
    if not feature.is_cell or feature.column is None:
        raise Unsupported(f"a {type(fitted).__name__} on text that an earlier step computes")
    features.require_complete()
    terms = tuple(map(str, fitted.get_feature_names_out()))
    feature.column.is_text = True
    feature.column.probes.append(_texts(terms))
    is_sublinear = getattr(fitted, "sublinear_tf", False)
    counts = TermCounts(
        terms=terms,
        analyzer=fitted.analyzer,
        lengths=(int(fitted.ngram_range[0]), int(fitted.ngram_range[1])),
        token_pattern=fitted.token_pattern,
        stop_words=tuple(sorted(map(str, fitted.get_stop_words() or ()))),
        lowercase=bool(fitted.lowercase),
        strip_accents=fitted.strip_accents or None,
        frequency="binary" if fitted.binary else "sublinear" if is_sublinear else "count",
        fill=feature.fill,
    )
    features.inputs.computes_in_float32 |= fitted.dtype == np.float32
    weighting = _weighting(fitted) if type(fitted) is TfidfVectorizer else []
    return Transformed([counts, *weighting], features.mixed(len(terms), is_sparse=True))


@transformer(TfidfTransformer)
def _tfidf_transformer(fitted: Any, features: Features) -> Transformed:
    features.require_numbers()
    features.require_complete()
    steps: list[Step] = [Function("sublinear")] if fitted.sublinear_tf else []
    return Transformed(steps + _weighting(fitted), features.mixed(len(features), is_sparse=True))


def _weighting(fitted: Any) -> list[Step]:
    idf: list[Step] = [Scaling("multiply", np.array(fitted.idf_, float))] if fitted.use_idf else []
    return [*idf, Normalize(fitted.norm)] if fitted.norm else idf


def _require_plain_options(fitted: Any) -> None:
    name = type(fitted).__name__
    for option in ("analyzer", "preprocessor", "strip_accents", "tokenizer"):
        if callable(getattr(fitted, option)):
            raise Unsupported(f"a {name} whose {option} is a function")
    if fitted.input != "content":
        raise Unsupported(f"a {name} that reads files", 'Fit it with input="content".')


def _texts(terms: tuple[str, ...]) -> Array:
    """Jumbles of the model's terms, with repeats, capitals, accents and punctuation."""
    generator = np.random.default_rng(0)
    texts = []
    for length in generator.integers(0, 12, _PROBE_TEXTS):
        pieces = [terms[index] for index in generator.integers(0, len(terms), length)]
        pieces += [piece.title() for piece in pieces[: length // 2]]
        pieces += generator.choice(_ODD_PIECES, length // 3).tolist()
        generator.shuffle(pieces)
        texts.append(str(generator.choice([" ", "  ", ", "])).join(pieces))
    return np.array(texts, object)
