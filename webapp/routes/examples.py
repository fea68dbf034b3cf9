"""The example request that an owner may give a route."""

from typing import Any

import msgspec

from doorkeep.config.section import Route
from doorkeep.errors import ConfigError
from doorkeep.validation import explain


def check_example(route: Route, request_type: Any) -> None:
    """An example that the route would refuse stops the start."""
    try:
        if route.example is not None:
            msgspec.convert(route.example, request_type)
    except msgspec.ValidationError as error:
        problem = explain(error, request_type, "it")
        raise ConfigError(f"The example of {route.path} is wrong: {problem}.") from None
