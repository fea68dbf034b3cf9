"""What an adapter has to know about its provider."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, ClassVar

from doorkeep.models.llm.exchange import Prompt
from doorkeep.models.llm.framing import Framing, ServerSentEvents
from doorkeep.models.llm.settings import LlmRoute
from doorkeep.replies import FinishReason


class ErrorInReply(Exception):
    """The provider answered 200 and then reported a failure."""


class Provider(ABC):
    """The static methods write a call. An instance reads one reply and remembers how it ended."""

    framing: ClassVar[type[Framing]] = ServerSentEvents
    # The provider's name for each sampling option that it has.
    sampling_names: ClassVar[Mapping[str, str]]
    finish_reasons: ClassVar[Mapping[str, FinishReason]]

    model: str | None = None
    finish_reason: FinishReason | None = None
    input_tokens: int | None = None
    output_tokens: int | None = None
    # The stream's closing marker has arrived, so there is no need to wait for the connection.
    ended = False

    @staticmethod
    @abstractmethod
    def path(model: str, stream: bool) -> str:
        """What follows the route's base URL."""

    @staticmethod
    def headers(api_key: str | None) -> dict[str, str]:
        return {"Authorization": f"Bearer {api_key}"} if api_key else {}

    @classmethod
    @abstractmethod
    def body(cls, route: LlmRoute, prompt: Prompt, stream: bool) -> dict[str, Any]:
        """The JSON request, which must carry `prompt.max_tokens`."""

    @abstractmethod
    def read(self, data: bytes) -> str:
        """The visible text in a whole reply, or in one event of a stream.

        Raises `ErrorInReply`, or `msgspec.DecodeError` for data in another format.
        """

    @classmethod
    def sampling(cls, prompt: Prompt) -> dict[str, Any]:
        names = cls.sampling_names
        return {names[name]: value for name, value in prompt.sampling.items() if name in names}

    def finish(self, provider_reason: str | None) -> None:
        self.finish_reason = self.finish_reason or self.finish_reasons.get(
            provider_reason or "", "other"
        )
