"""Quota rules, admission and the usage ledger."""
