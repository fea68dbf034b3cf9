"""A text route's model: described at once, loaded when asked, and run window by window."""

from collections.abc import Sequence
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from doorkeep.errors import RequestError
from doorkeep.models.encoder.loading import Loaded
from doorkeep.models.encoder.memory import return_freed_memory
from doorkeep.models.encoder.mentions import find_mentions
from doorkeep.models.encoder.runtime import Floats, Resources
from doorkeep.models.encoder.windows import Shape, WindowSplitter, cut_points
from doorkeep.models.text.card import Card, read_card
from doorkeep.models.text.loading import choose_runtime, load
from doorkeep.models.text.scoring import ScoreFunction
from doorkeep.models.text.settings import TextRoute
from doorkeep.replies import Mode, TextScores
from doorkeep.scheduling.batching import Work

# Eight of the longest documents.
_MAX_BACKLOG_TOKENS = 8 * 128 * 128
_QUICK_TO_SPLIT_CHARACTERS = 2000


class Query(NamedTuple):
    """A request whose types and ranges have been checked."""

    text: str
    mode: Mode = "sliding"
    window_size: int | None = None
    overlap: int | None = None
    target: str | None = None
    function: ScoreFunction | None = None


class Queries(NamedTuple):
    # What errors call the list.
    field: str
    each: Sequence[Query]


class TextClassifier:
    def __init__(self, route: TextRoute, home: Path, *, online: bool = True) -> None:
        """Reads no weights. Unless `online`, a Hub model outside the cache is `NotDownloaded`."""
        self.card = read_card(route, home, online=online)
        if not self.card.source.on_hub:
            choose_runtime(self.card)  # Missing files stop `check` and a lazy route's start too.
        self.loaded: Loaded | None = None

    def load(self, cache: Path, threads: int) -> None:
        """Blocks for seconds, or for a download."""
        self.loaded = load(self.card, Resources(cache, threads))

    def work(self, query: Query) -> Work[list[int], TextScores]:
        """Never blocks. Bad input raises a `RequestError` when the work is split."""
        if (loaded := self.loaded) is None:
            raise RequestError("unavailable", "the model is not loaded", retry_after=1)
        return _Document(self.card, loaded, query)

    def close(self) -> None:
        """Requests under way keep the weights until they end."""
        self.loaded = None
        return_freed_memory()


class Documents(Work[list[int], list[TextScores]]):
    """Several texts as one request. To be run once each has been split with `split_one`."""

    max_backlog = _MAX_BACKLOG_TOKENS

    def __init__(self, classifier: TextClassifier, queries: Queries) -> None:
        self._field = queries.field
        self._max_windows = classifier.card.route.max_batch_windows
        self._documents = list(map(classifier.work, queries.each))
        self._windows: list[list[int]] = []
        self._counts: list[int] = []
        self.forward, self.batch_size = self._documents[0].forward, self._documents[0].batch_size

    def split_one(self, index: int) -> None:
        """Called for each text, in order."""
        try:
            windows = self._documents[index].split()
        except RequestError as error:
            raise RequestError(error.code, f"{self._field}[{index}]: {error.message}") from None
        self._windows += windows
        self._counts.append(len(windows))
        if len(self._windows) > self._max_windows:
            raise RequestError(
                "invalid_input",
                f"{self._field} need more than {self._max_windows} windows together; "
                f"send the first {index} in one request, and the others in the next",
            )

    def split(self) -> list[list[int]]:
        return self._windows

    def finish(self, logits: Sequence[Floats]) -> list[TextScores]:
        rest, pairs = iter(logits), zip(self._documents, self._counts, strict=True)
        return [document.finish(list(islice(rest, count))) for document, count in pairs]


class _Document(Work[list[int], TextScores]):
    """An item is one window's token IDs."""

    max_backlog = _MAX_BACKLOG_TOKENS

    def __init__(self, card: Card, loaded: Loaded, query: Query) -> None:
        self._card = card
        self._tokenizer = loaded.tokenizer
        self._query = query
        self.forward = loaded.runtime.forward
        self.batch_size = card.batch_tokens
        self.is_slow_to_split = len(query.text) > _QUICK_TO_SPLIT_CHARACTERS

    def split(self) -> list[list[int]]:
        splitter = self._splitter()
        limit, windows = self._card.route.max_windows, splitter.windows()
        self._windows = list(islice(windows, limit))
        if excess := sum(1 for _ in windows):
            raise RequestError(
                "invalid_input",
                f"text needs {limit + excess} windows, and the limit is {limit}; send less text, "
                "or use a larger window_size or a smaller overlap",
            )
        return [window.ids for window in self._windows]

    def finish(self, logits: Sequence[Floats]) -> TextScores:
        scorer, text = self._card.scorer, self._query.text
        scores = scorer.scores(logits, self._query.function)
        return TextScores(
            model=self._card.route.id,
            mode=self._query.mode,
            window_size=self._shape.size,
            overlap=self._shape.overlap,
            tokens=self._tokens,
            labels=scorer.chosen(scores),
            windows=[
                scorer.window(text, window.start, window.end, row)
                for window, row in zip(self._windows, scores, strict=True)
            ],
            summary=scorer.summary(scores),
        )

    def _splitter(self) -> WindowSplitter:
        route, query = self._card.route, self._query
        offsets = self._tokenizer.offsets(query.text)
        if not offsets or query.text.isspace():
            raise RequestError(
                "invalid_input", "text must hold more than white space or control codes"
            )
        target = (query.target or "").strip()
        mentions = find_mentions(query.text, target) if route.target_template else []
        if route.target_template and not mentions:
            raise RequestError(
                "invalid_input", "target must occur in text as a whole word or phrase"
            )
        encode = self._tokenizer.encoder(route.target_template or "", target)
        overlap = route.overlap if query.overlap is None else query.overlap
        self._tokens = len(offsets) + self._tokenizer.special_count
        self._shape = Shape.fitted(
            min(query.window_size or route.window_size, self._card.max_window),
            overhead=self._tokenizer.overhead(encode),
            overlap=0 if query.mode == "chunks" else overlap,
        )
        cuts = cut_points(offsets, len(query.text))
        return WindowSplitter(query.text, cuts, encode, self._shape, mentions)
