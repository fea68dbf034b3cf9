"""From the states of a text's tokens to one vector, as sentence-transformers does it."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Annotated, NamedTuple

import numpy as np
from msgspec import Meta, Struct

from doorkeep.errors import DoorkeepError
from doorkeep.models.embedding.settings import PoolingMode
from doorkeep.models.encoder.files import read_json
from doorkeep.models.encoder.runtime import Floats


def _weighted_by_position(states: Floats, skipped: int) -> Floats:
    weights = np.arange(skipped + 1, skipped + 1 + len(states), dtype=np.float32)
    return np.asarray(weights @ states / weights.sum())


# Each takes the states, and the number of tokens that were left out before them.
_MODES: Mapping[PoolingMode, Callable[[Floats, int], Floats]] = {
    "cls": lambda states, _: states[0],
    "max": lambda states, _: states.max(axis=0),
    "mean": lambda states, _: states.sum(axis=0) / len(states),
    "mean_sqrt_len_tokens": lambda states, _: states.sum(axis=0) / len(states) ** 0.5,
    "weightedmean": _weighted_by_position,
    "lasttoken": lambda states, _: states[-1],
}


class Pooling(NamedTuple):
    # Their vectors are joined in this order.
    modes: tuple[PoolingMode, ...]
    include_prompt: bool = True

    @property
    def reads_first_token_only(self) -> bool:
        return self.modes == ("cls",) and self.include_prompt

    def pool(self, states: Floats, prompt_length: int) -> Floats:
        skipped = 0 if self.include_prompt else min(prompt_length, len(states) - 1)
        return np.concatenate([_MODES[mode](states[skipped:], skipped) for mode in self.modes])


class _Config(Struct):
    pooling_mode: PoolingMode | Annotated[tuple[PoolingMode, ...], Meta(min_length=1)] | None = None
    include_prompt: bool = True
    # How releases before 5.4 named the modes.
    pooling_mode_cls_token: bool = False
    pooling_mode_max_tokens: bool = False
    pooling_mode_mean_tokens: bool = False
    pooling_mode_mean_sqrt_len_tokens: bool = False
    pooling_mode_weightedmean_tokens: bool = False
    pooling_mode_lasttoken: bool = False


def read_pooling(path: Path) -> Pooling:
    config = read_json(path, _Config)
    switches = [getattr(config, name) for name in config.__struct_fields__[2:]]
    switched_on = tuple(mode for mode, is_on in zip(_MODES, switches, strict=True) if is_on)
    if not (modes := config.pooling_mode or switched_on):
        raise DoorkeepError(f"{path} names no pooling mode. Set the route's pooling.")
    return Pooling((modes,) if isinstance(modes, str) else modes, config.include_prompt)
