"""The `[[text]]` table."""

from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple

from msgspec import Meta

from doorkeep.config.locations import from_here
from doorkeep.config.section import Text
from doorkeep.errors import ConfigError
from doorkeep.models.encoder.settings import (
    TARGET_SLOT,
    EncoderRoute,
    Revision,
    WindowSize,
    is_hub_name,
)
from doorkeep.validation import Invalid

_TEMPLATE_EXAMPLE = r"Target: {target}\nContext: "

Activation = Literal["sigmoid", "softmax"]
Pooling = Literal["last", "mean", "first"]
Threshold = Annotated[float, Meta(ge=0, le=1)]
Labels = Annotated[tuple[Text, ...], Meta(min_length=1)]


class TextRoute(EncoderRoute, frozen=True, kw_only=True):
    # What a request gets when it does not say.
    window_size: WindowSize = 128
    overlap: Annotated[int, Meta(ge=0)] = 32
    target_template: Text | None = None

    # These override what the model's folder says.
    labels: Labels | None = None
    activation: Activation | None = None
    threshold: Threshold | None = None
    thresholds: dict[str, Threshold] | None = None
    pooling: Pooling | None = None
    base: Text | None = None
    base_revision: Revision | None = None

    max_characters: Annotated[int, Meta(ge=1, le=1_000_000)] = 20_000
    max_target_characters: Annotated[int, Meta(ge=1, le=1000)] = 200
    max_windows: Annotated[int, Meta(ge=1, le=4096)] = 128
    max_texts: Annotated[int, Meta(ge=1, le=4096)] = 256
    max_body_bytes: Annotated[int, Meta(ge=1024, le=16 * 1024 * 1024)] | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.target_template is None and _task(self.path.rpartition("/")[2]).needs_target:
            raise Invalid(
                "target_template",
                "is required for a sensations route, and must be the prefix that the model was "
                f'trained with, such as "{_TEMPLATE_EXAMPLE}"',
            )
        if self.target_template is not None and TARGET_SLOT not in self.target_template:
            raise Invalid("target_template", f'must hold {TARGET_SLOT}: "{_TEMPLATE_EXAMPLE}"')
        if self.labels and len(set(self.labels)) < len(self.labels):
            raise Invalid("labels", "must not repeat a name")

    @property
    def max_batch_windows(self) -> int:
        """So that any one text fits beside a full batch of short ones."""
        return self.max_texts + self.max_windows

    @property
    def body_limit(self) -> int:
        """By default 256 KiB, or as much as the longest text needs at 12 bytes an escaped emoji."""
        longest = 12 * (self.max_characters + self.max_target_characters) + 1024
        return self.max_body_bytes or max(256 * 1024, longest)


class _Task(NamedTuple):
    name: str
    window_size: int = 128
    overlap: int = 32
    needs_target: bool = False


_TASKS = (_Task("emotions"), _Task("morals", 256, 64), _Task("sensations", needs_target=True))


def _task(name: str) -> _Task:
    return next((task for task in _TASKS if task.name == name.removeprefix("open-")), _Task(name))


def takes_target(task: str) -> bool:
    """Whether `--model-dir TASK=DIR` cannot be served without `--target-template`."""
    return _task(task).needs_target


def route_for_task(task: str, folder: str, target_template: str | None) -> dict[str, Any]:
    """The table for `--model-dir TASK=DIR`. Only a task that takes a target gets the template."""
    known = _task(task)
    is_remote = is_hub_name(folder, Path.cwd())
    table: dict[str, Any] = {
        "path": f"/v1/{known.name}",
        "model": folder if is_remote else from_here(folder),
        "window_size": known.window_size,
        "overlap": known.overlap,
    }
    if not known.needs_target:
        return table
    if target_template is None:
        raise ConfigError(
            f"--model-dir {task} needs the prefix that its model was trained with. "
            f"Add it like this: --target-template '{_TEMPLATE_EXAMPLE}'"
        )
    # A shell hands over the two characters of \n, not a line break.
    return table | {"target_template": target_template.replace(r"\n", "\n").replace(r"\t", "\t")}
