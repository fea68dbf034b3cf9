"""Money is counted in whole billionths of the owner's currency, and only shown as decimals."""

from decimal import Decimal, InvalidOperation
from typing import Literal, get_args

Period = Literal["day", "month", "total"]

PERIODS: tuple[Period, ...] = get_args(Period)
DECIMALS = 9
UNIT: int = 10**DECIMALS
# In the currency. It leaves a 64-bit total room for what calls overrun.
MAX_AMOUNT = 10**9


def amount_rule(most: int) -> str:
    return f"a number from 0 to {most:,} with at most {DECIMALS} decimals, such as 2.50"


def parse(amount: str | Decimal, most: int = MAX_AMOUNT) -> int:
    """Raises `ValueError` rather than round."""
    try:
        number = Decimal(amount)
        if 0 <= number <= most and number == round(number, DECIMALS):
            return int(number * UNIT)
    except InvalidOperation:
        pass
    raise ValueError(f"must be {amount_rule(most)}")


def text(billionths: int, currency: str = "") -> str:
    """Exact, with at least two decimals: 2.50, or 0.000012 USD."""
    whole, part = divmod(abs(billionths), UNIT)
    decimals = f"{part:0{DECIMALS}}".rstrip("0").ljust(2, "0")
    return f"{'-' * (billionths < 0)}{whole}.{decimals} {currency}".rstrip()


def number(billionths: int) -> float:
    """For JSON, in which it has the digits of `text` for any amount below a million."""
    return billionths / UNIT


def per(period: Period) -> str:
    return "in total" if period == "total" else f"a {period}"
