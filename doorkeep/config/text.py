"""The `[[text]]` table."""

from doorkeep.config.section import Milliseconds, Route, Text


class TextRoute(Route, frozen=True, kw_only=True):
    model: Text
    timeout_ms: Milliseconds = 120_000
