"""Numbers as the report writes them."""

from decimal import Decimal

from doorkeep import money

_SUFFIXES = ((10**12, "T"), (10**9, "B"), (10**6, "M"), (10**3, "k"))


def count(number: int) -> str:
    return f"{number:,}"


def short_count(number: int) -> str:
    """To one decimal, such as 1.5M."""
    size, suffix = next((each for each in _SUFFIXES if number >= each[0]), (1, ""))
    return f"{round(Decimal(number) / size, 1).normalize():f}{suffix}"


def count_labels(ticks: range) -> list[str]:
    return [*map(short_count, ticks)]


def amount_labels(ticks: range) -> list[str]:
    """All with as many decimals as a step has."""
    if ticks.step >= money.UNIT:
        return [short_count(tick // money.UNIT) for tick in ticks]
    decimals = len(money.text(ticks.step).partition(".")[2])
    return [amount(tick, decimals) if tick else "0" for tick in ticks]


def amount(billionths: int, decimals: int = 2) -> str:
    """Rounded, but never to nothing."""
    step = Decimal(1).scaleb(-decimals)
    rounded = (Decimal(billionths) / money.UNIT).quantize(step)
    return f"< {step:f}" if billionths and not rounded else f"{rounded:,f}"


def decimals_for(largest: int) -> int:
    """Cents, or as many as give the largest amount of a column three digits."""
    return min(max(2, money.DECIMALS + 3 - len(str(largest))), money.DECIMALS) if largest else 2


def percent(part: int, whole: int) -> str:
    """Rounded down, so that only a budget that is spent shows 100%."""
    tenths = part * 1000 // whole if whole else 1000
    return "< 0.1%" if part and not tenths else f"{tenths // 10:,}.{tenths % 10}%"
