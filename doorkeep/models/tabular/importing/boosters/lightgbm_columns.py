"""Which columns a LightGBM model's pandas categories belong to. It stores only their order."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

from doorkeep.errors import DoorkeepError
from doorkeep.models.tabular.importing.features import Feature, Features


def place_categories(
    lists: Sequence[Sequence[Any]], ranges: Sequence[str], features: Features
) -> dict[int, Sequence[Any]]:
    """`ranges` has what each feature held in training: `[low:high]`, codes, or `none`."""

    def fits(categories: Sequence[Any], position: int) -> bool:
        return _could_hold(features.items[position], ranges[position], categories)

    categorical = [at for at, held in enumerate(ranges) if held != "none" and held[0] != "["]
    # To LightGBM, an ordered category is a number like any other, so it could be any column.
    for positions in (categorical, range(len(ranges))):
        earliest = _first_fits(lists, positions, fits)
        latest = _first_fits(lists[::-1], reversed(positions), fits)[::-1]
        if earliest == latest and None not in earliest:
            return {at: own for at, own in zip(earliest, lists, strict=True) if at is not None}
    raise DoorkeepError(
        "The LightGBM model was fitted with columns of pandas categories, and does not say which "
        "they are. Give --sample with rows that it takes, or fit it with unordered categories."
    )


def _first_fits(
    lists: Sequence[Sequence[Any]],
    positions: Iterable[int],
    fits: Callable[[Sequence[Any], int], bool],
) -> list[int | None]:
    remaining = iter(positions)
    return [next((at for at in remaining if fits(own, at)), None) for own in lists]


def _could_hold(feature: Feature, held: str, categories: Sequence[Any]) -> bool:
    if not feature.is_cell or feature.column is None:
        return False
    if any(isinstance(c, str) for c in categories) and not feature.column.may_be_string:
        return False
    codes = [] if held == "none" else map(float, held.strip("[]").split(":"))
    return all(code.is_integer() and -1 <= code < len(categories) for code in codes)
