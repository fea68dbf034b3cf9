"""A route's pretrained model, as far as its small files describe it."""

from dataclasses import dataclass

from doorkeep.models.encoder.architecture import Architecture
from doorkeep.models.encoder.settings import EncoderRoute
from doorkeep.models.encoder.source import Source


@dataclass(frozen=True)
class Pretrained:
    route: EncoderRoute
    source: Source
    architecture: Architecture
