"""A route's pretrained model, as far as its small files describe it."""

from dataclasses import dataclass, field
from typing import Literal

from doorkeep.models.encoder.architecture import Architecture
from doorkeep.models.encoder.settings import EncoderRoute
from doorkeep.models.encoder.source import Source

# What is wanted of a sequence: its classifier head's logits, or its tokens' last hidden states.
# With "first_token", a runtime may leave out the states of the others.
Output = Literal["logits", "tokens", "first_token"]


@dataclass(frozen=True)
class Pretrained:
    route: EncoderRoute
    source: Source
    architecture: Architecture
    # Whether texts are put in lower case, whatever the tokenizer does.
    lowercase: bool = field(default=False, kw_only=True)

    @property
    def output(self) -> Output:
        return "logits"
