"""A route's pretrained model, as far as its small files describe it."""

from dataclasses import dataclass, field
from typing import Literal

from doorkeep.models.encoder.architecture import Architecture
from doorkeep.models.encoder.settings import EncoderRoute
from doorkeep.models.encoder.source import Source

# What is wanted of a sequence: its classifier head's logits, or its tokens' last hidden states.
# With "first_token", a runtime may leave out the states of the others.
Output = Literal["logits", "tokens", "first_token"]

# Layers times width squared, as in MiniLM-L6. Such a model is quick enough for longer turns.
_SMALL_MODEL = 6 * 384**2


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

    @property
    def batch_tokens(self) -> int:
        size = self.architecture.num_hidden_layers * self.architecture.hidden_size**2
        return self.route.batch_tokens or (512 if size <= _SMALL_MODEL else 256)
