"""What the owner's commands print of a budget."""

from typing import Any

from doorkeep.access.quotas.budgets import Budget


def describe_use(budget: Budget, currency: str) -> str:
    held = f", with {budget.text(budget.held)} held by calls in flight" if budget.held else ""
    return f"{budget.text(budget.remaining)} left of {budget.describe(currency)}{held}"


def budget_json(budget: Budget) -> dict[str, Any]:
    amounts = zip(("limit", "used", "held", "remaining"), budget.amounts, strict=True)
    numbers = {name: budget.number(amount) for name, amount in amounts}
    return {"unit": budget.unit, "shared": budget.is_shared, "per": budget.period, **numbers}
