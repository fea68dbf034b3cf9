"""Offer models to other developers behind approved keys and exact quotas."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from doorkeep.builder import App, LlmClient, app, llm_client
    from doorkeep.client import Client
    from doorkeep.errors import ConfigError, DoorkeepError
    from doorkeep.models.tabular.checkpoint import load_classifier, load_model
    from doorkeep.server.tls import tls_available

__all__ = [
    "App",
    "Client",
    "ConfigError",
    "DoorkeepError",
    "LlmClient",
    "app",
    "llm_client",
    "load_classifier",
    "load_model",
    "tls_available",
]

# Imported on first use, so that the command line starts without numpy, Flask or requests.
_MODULES = {
    "Client": "client",
    "ConfigError": "errors",
    "DoorkeepError": "errors",
    "load_classifier": "models.tabular.checkpoint",
    "load_model": "models.tabular.checkpoint",
    "tls_available": "server.tls",
}


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module 'doorkeep' has no attribute {name!r}")
    return getattr(import_module(f"doorkeep.{_MODULES.get(name, 'builder')}"), name)
