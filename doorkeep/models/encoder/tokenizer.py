"""Text to token IDs, such that what a caller wrote is never read as a control token."""

import os
import re
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import NamedTuple

import tokenizers
from tokenizers import normalizers, pre_tokenizers

from doorkeep.models.encoder.settings import TARGET_SLOT

# One text at a time gains nothing from the library's thread pool.
os.environ.setdefault("TOKENIZERS_PARALLELISM", "false")

Encode = Callable[[str], list[int]]


class PairLayout(NamedTuple):
    """The special tokens around two texts, and the token type of each text."""

    opening: list[int]
    middle: list[int]
    closing: list[int]
    first_type: int
    second_type: int

    def type_ids(self, second_start: int, length: int) -> list[int]:
        return [self.first_type] * second_start + [self.second_type] * (length - second_start)


class Tokenizer:
    def __init__(self, backend: tokenizers.Tokenizer, *, lowercase: bool = False) -> None:
        # A tokenizer that was saved after training still has that run's truncation and padding.
        backend.no_truncation()
        backend.no_padding()
        backend.encode_special_tokens = True
        added = backend.get_added_tokens_decoder().items()
        self._specials = {token.content: id_ for id_, token in added if token.special}
        if isinstance(backend.model, tokenizers.models.Unigram):
            _break_up(backend, list(self._specials))
        if lowercase:
            steps = (normalizers.Lowercase(), backend.normalizer)
            backend.normalizer = normalizers.Sequence([step for step in steps if step is not None])
        self._backend = backend
        plain = [id_ for id_, token in added if not token.special]
        self._highest_id: int = max([backend.get_vocab_size(False) - 1, *plain])
        sample = backend.encode("a")
        own = [place for place, special in enumerate(sample.special_tokens_mask) if not special]
        self._opening: list[int] = sample.ids[: own[0]] if own else []
        self._closing: list[int] = sample.ids[own[-1] + 1 :] if own else sample.ids
        self._closing_types: list[int] = sample.type_ids[len(sample) - len(self._closing) :]
        self._opening_types: list[int] = sample.type_ids[: len(self._opening)]

    @property
    def special_count(self) -> int:
        return len(self._opening) + len(self._closing)

    @property
    def closing_count(self) -> int:
        return len(self._closing)

    @cached_property
    def pair(self) -> PairLayout:
        sample = self._backend.encode("a", "a")
        own = [place for place, special in enumerate(sample.special_tokens_mask) if not special]
        first, second = own[: len(own) // 2], own[len(own) // 2 :]
        parts = slice(first[0]), slice(first[-1] + 1, second[0]), slice(second[-1] + 1, None)
        opening, middle, closing = (sample.ids[part] for part in parts)
        types = sample.type_ids
        return PairLayout(opening, middle, closing, types[first[0]], types[second[0]])

    def overhead(self, encode: Encode) -> int:
        """Measured with a word, because a prefix's last space joins the token after it."""
        return len(encode("a")) - len(self._ids("a"))

    def offsets(self, text: str) -> list[tuple[int, int]]:
        """The code points that each of the text's own tokens came from."""
        return list(self._backend.encode_batch([text], add_special_tokens=False)[0].offsets)

    def encoder(self, template: str = "", target: str = TARGET_SLOT) -> Encode:
        """Makes the model's input for a window. Only the owner's template may hold a `[SEP]`."""
        *head, tail = self._split_at_specials(template)
        opening = list(self._opening)
        for plain, special in zip(head[::2], head[1::2], strict=True):
            opening += self._ids(plain.replace(TARGET_SLOT, target))
            opening.append(self._specials[special])
        prefix = tail.replace(TARGET_SLOT, target)
        return lambda text: [*opening, *self._ids(prefix + text), *self._closing]

    def pair_encoder(self, first: str) -> Encode:
        """Makes the model's input for `first` and a second text."""
        layout = self.pair
        opening = [*layout.opening, *self._ids(first), *layout.middle]
        return lambda text: [*opening, *self._ids(text), *layout.closing]

    def probe(self, length: int) -> list[int]:
        """An input that fails on a model whose vocabulary is smaller than this one."""
        return [*self._opening, *[self._highest_id] * length, *self._closing]

    def type_ids(self, length: int) -> list[int]:
        return [*self._opening_types, *[0] * (length - self.special_count), *self._closing_types]

    def _split_at_specials(self, template: str) -> list[str]:
        present = sorted((token for token in self._specials if token in template), key=len)
        if not present:
            return [template]
        return re.split(f"({'|'.join(map(re.escape, reversed(present)))})", template)

    def _ids(self, text: str) -> list[int]:
        # Unlike encode, the batch methods let other threads run meanwhile.
        ids: list[int] = self._backend.encode_batch_fast([text], add_special_tokens=False)[0].ids
        return ids


def _break_up(backend: tokenizers.Tokenizer, specials: Sequence[str]) -> None:
    """A unigram vocabulary also lists `<s>` as its likeliest piece. Split it before it matches."""
    starts = [f"{re.escape(token[0])}(?={re.escape(token[1:])})" for token in specials if token[1:]]
    if starts:
        split = pre_tokenizers.Split(tokenizers.Regex("|".join(starts)), "merged_with_previous")
        steps = [step for step in (backend.pre_tokenizer, split) if step is not None]
        backend.pre_tokenizer = pre_tokenizers.Sequence(steps)
