"""Text to token IDs, such that what a caller wrote is never read as a control token."""

import os
import re
from collections.abc import Callable, Sequence

import tokenizers
from tokenizers import pre_tokenizers

from doorkeep.models.encoder.settings import TARGET_SLOT

# One text at a time gains nothing from the library's thread pool.
os.environ.setdefault("TOKENIZERS_PARALLELISM", "false")

Encode = Callable[[str], list[int]]


class Tokenizer:
    def __init__(self, backend: tokenizers.Tokenizer) -> None:
        # A tokenizer that was saved after training still has that run's truncation and padding.
        backend.no_truncation()
        backend.no_padding()
        backend.encode_special_tokens = True
        added = backend.get_added_tokens_decoder().items()
        self._specials = {token.content: id_ for id_, token in added if token.special}
        if isinstance(backend.model, tokenizers.models.Unigram):
            _break_up(backend, list(self._specials))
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

    def offsets(self, text: str) -> list[tuple[int, int]]:
        """The code points that each of the text's own tokens came from."""
        return list(self._encoding(text).offsets)

    def encoder(self, template: str = "", target: str = "") -> Encode:
        """Makes the model's input for a window. Only the owner's template may hold a `[SEP]`."""
        *head, tail = self._split_at_specials(template)
        opening = list(self._opening)
        for plain, special in zip(head[::2], head[1::2], strict=True):
            opening += self._encoding(plain.replace(TARGET_SLOT, target)).ids
            opening.append(self._specials[special])
        prefix = tail.replace(TARGET_SLOT, target)
        return lambda text: [*opening, *self._encoding(prefix + text).ids, *self._closing]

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

    def _encoding(self, text: str) -> tokenizers.Encoding:
        # Unlike encode, encode_batch lets other threads run meanwhile.
        return self._backend.encode_batch([text], add_special_tokens=False)[0]


def _break_up(backend: tokenizers.Tokenizer, specials: Sequence[str]) -> None:
    """A unigram vocabulary also lists `<s>` as its likeliest piece. Split it before it matches."""
    starts = [f"{re.escape(token[0])}(?={re.escape(token[1:])})" for token in specials if token[1:]]
    if starts:
        split = pre_tokenizers.Split(tokenizers.Regex("|".join(starts)), "merged_with_previous")
        steps = [step for step in (backend.pre_tokenizer, split) if step is not None]
        backend.pre_tokenizer = pre_tokenizers.Sequence(steps)
