"""Where a provider is, and the key that it gets."""

import re
from collections.abc import Mapping
from typing import Literal

from doorkeep.config.secrets import read_secret
from doorkeep.config.urls import is_private_channel, is_web_address
from doorkeep.errors import ConfigError
from doorkeep.validation import Invalid

ProviderName = Literal["ollama", "openai", "anthropic", "gemini"]

_DEFAULT_URLS: Mapping[ProviderName, str] = {
    "ollama": "http://127.0.0.1:11434",
    "openai": "https://api.openai.com/v1",
    "anthropic": "https://api.anthropic.com",
    "gemini": "https://generativelanguage.googleapis.com",
}


def provider_url(provider: ProviderName, base_url: str | None) -> str:
    return (base_url or _DEFAULT_URLS[provider]).rstrip("/")


def check_address(provider: ProviderName, base_url: str | None, api_key: str | None) -> None:
    url = provider_url(provider, base_url)
    if not is_web_address(url) or "?" in url:
        raise Invalid(
            "base_url",
            "must be an http:// or https:// address with no user name, query or fragment",
        )
    if api_key and not is_private_channel(url):
        raise Invalid(
            "base_url", "must use https://, or be on loopback, when the route has an api_key"
        )
    if not (api_key or base_url or provider == "ollama"):
        raise Invalid(
            "api_key",
            f'is required for {provider}, such as "stored:{provider}"; '
            "for a local server that needs none, set base_url",
        )


def read_api_key(reference: str | None, instance: str, path: str) -> str | None:
    return reference and read_secret(reference, instance, f"the api_key of {path}")


def check_api_key(api_key: str | None, path: str) -> None:
    if api_key is not None and not re.fullmatch(r"[!-~]+", api_key):
        raise ConfigError(
            f"The api_key of {path} must be visible ASCII with no blanks or line breaks. "
            "Store it again."
        )
