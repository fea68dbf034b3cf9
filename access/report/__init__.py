"""The owner's report: one HTML file of use, cost and budgets."""
