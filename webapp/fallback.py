"""Which routes a request tries when a provider is down, and in which order."""

from collections.abc import Sequence

from doorkeep.access.clock import SECOND, Clock
from doorkeep.errors import ConfigError, RequestError
from doorkeep.models.contract import AnyModel

_COOL_DOWN_SECONDS = 30
_MAX_COOL_DOWN_SECONDS = 300


class Fallbacks:
    def __init__(self, models: Sequence[AnyModel], clock: Clock) -> None:
        self._clock = clock
        self._chains = {model.name: _chain(model, models) for model in models if model.fallback}
        self._cool_at: dict[str, int] = {}

    def in_order(self, model: AnyModel, inputs: object) -> list[AnyModel]:
        """`model` and its fallbacks that take these inputs. Those that failed lately come last."""
        others = [other for other in self._chains[model.name] if _takes(other, inputs)]
        now = self._clock()
        return sorted([model, *others], key=lambda each: now < self._cool_at.get(each.name, 0))

    def note_outage(self, model: AnyModel, error: RequestError) -> None:
        seconds = min(max(error.retry_after or 0, _COOL_DOWN_SECONDS), _MAX_COOL_DOWN_SECONDS)
        self._cool_at[model.name] = self._clock() + seconds * SECOND


def _chain(model: AnyModel, models: Sequence[AnyModel]) -> list[AnyModel]:
    others = {each.name: each for each in models if type(each) is type(model) and each is not model}
    if unknown := [name for name in model.fallback if name not in others]:
        raise ConfigError(
            f"The fallback of {model.settings.path} names {unknown[0]}, which is not another "
            f"route of its kind. Those are: {', '.join(others) or 'none'}."
        )
    return [others[name] for name in dict.fromkeys(model.fallback)]


def _takes(model: AnyModel, inputs: object) -> bool:
    try:
        model.check_inputs(inputs)
    except RequestError:
        return False
    return True
