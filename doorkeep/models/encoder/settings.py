"""The settings of every route that runs an encoder."""

import re
from pathlib import Path
from typing import Annotated, Literal

from msgspec import Meta

from doorkeep.config.section import Milliseconds, Route, Text
from doorkeep.validation import Invalid, rule

MIN_WINDOW = 16
TARGET_SLOT = "{target}"
_HUB_NAME = re.compile(r"(?P<owner>[A-Za-z0-9][\w.-]*)/\w[\w.-]*", re.ASCII)

WindowSize = Annotated[int, Meta(ge=MIN_WINDOW, le=1_048_576)]
Revision = Annotated[
    str, Meta(pattern=r"^\w[\w./-]{0,127}\Z"), rule("a commit, tag or branch name")
]
LongInputs = Literal["refuse", "windows", "truncate"]
InputCount = Annotated[int, Meta(ge=1, le=16_384)]


class EncoderRoute(Route, frozen=True, kw_only=True):
    model: Text
    revision: Revision | None = None
    lazy: bool = False
    # Overrides what the model's folder says.
    max_length: WindowSize | None = None

    runtime: Literal["onnx", "torch"] | None = None
    onnx_file: Text | None = None
    device: Literal["cpu", "cuda"] = "cpu"
    precision: Literal["fp32", "int8", "bf16"] = "fp32"
    threads: Annotated[int, Meta(ge=1, le=1024)] | None = None
    # By default it follows the model's size.
    batch_tokens: Annotated[int, Meta(ge=1, le=65_536)] | None = None
    timeout_ms: Milliseconds = 120_000

    def __post_init__(self) -> None:
        if self.precision == "int8" and self.device != "cpu":
            raise Invalid("precision", 'can be "int8" only with device = "cpu"')
        if self.onnx_file and self.runtime == "torch":
            raise Invalid("onnx_file", 'cannot be used with runtime = "torch"')


class BatchRoute(EncoderRoute, frozen=True, kw_only=True):
    """For a kind whose requests are batches of texts."""

    long_inputs: LongInputs = "refuse"
    max_inputs: InputCount = 2048
    max_characters: Annotated[int, Meta(ge=1, le=1_000_000)] = 50_000
    # In place of limits.body_bytes.
    max_body_bytes: Annotated[int, Meta(ge=1024, le=64 * 2**20)] = 4 * 2**20
    # For all keys together, per UTC day.
    daily_tokens: Annotated[int, Meta(ge=1, le=10**15)] | None = None
    timeout_ms: Milliseconds = 600_000


def is_hub_name(model: str, home: Path) -> bool:
    """Whether `model` is owner/name. Under a local folder it is a path, even a mistyped one."""
    name = _HUB_NAME.fullmatch(model)
    return name is not None and not (home / name["owner"]).is_dir()
