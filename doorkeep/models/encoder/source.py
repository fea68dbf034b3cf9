"""Where a model's files are: a folder of the owner's, or the Hugging Face cache."""

import logging
import os
import sys
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from doorkeep.errors import DoorkeepError, needs_extra
from doorkeep.files import expand_home
from doorkeep.models.encoder.settings import EncoderRoute, is_hub_name

log = logging.getLogger("doorkeep.encoder")

# Configuration and tokenizer. Neither code nor a pickle is ever downloaded.
_SMALL_FILES = ("*.json", "*vocab.txt", "*merges.txt", "*.model")
# sentence-transformers numbers the folders of its modules, as in 1_Pooling.
_OTHER_FOLDERS = "[!0-9]*/*"


class NotDownloaded(DoorkeepError):
    """A Hub model that is not in the cache, where the network was not to be used."""


@dataclass(frozen=True)
class Source:
    # As a person would name it in a message; the same from one start to the next.
    name: str
    folder: Path
    on_hub: bool = False
    # Where `folder` lies in a Hub repository.
    subfolder: str = ""

    def within(self, subfolder: str) -> "Source":
        return replace(self, folder=self.folder / subfolder, subfolder=subfolder)

    def fetch(self, *files: str) -> None:
        """Add files to a Hub model's folder, from the commit that its configuration came from."""
        if self.on_hub and not all((self.folder / file).exists() for file in files):
            log.info("Fetching %s of %s", files[0], self.name)
            snapshot = self.folder.parent if self.subfolder else self.folder
            _download(self.name, snapshot.name, [str(Path(self.subfolder, file)) for file in files])


def locate_route(route: EncoderRoute, home: Path, *, online: bool) -> Source:
    source = locate(route.model, route.revision, home, online=online)
    if route.revision and not source.on_hub:
        raise DoorkeepError(
            f"{source.name} is a folder, which has no revision. Remove that setting; "
            "to pin an adapter's base, use base_revision."
        )
    return source


def locate(model: str, revision: str | None, home: Path, *, online: bool) -> Source:
    """The folder with at least its small files. `home` is what a relative path starts from."""
    if not is_hub_name(model, home):
        folder = _existing_folder(home / expand_home(model))
        return Source(str(folder), folder)
    if online:
        log.info("Looking up %s on Hugging Face", model)
    return Source(model, _download(model, revision, _SMALL_FILES, online=online), on_hub=True)


def _existing_folder(folder: Path) -> Path:
    if folder.is_file():
        raise DoorkeepError(f"{folder} is a file. Give the model's folder.")
    if not folder.is_dir():
        raise DoorkeepError(
            f"The model folder {folder} does not exist. Give a folder, or a Hugging Face name "
            "in the form owner/name."
        )
    return folder.resolve()


def _download(
    name: str, revision: str | None, patterns: Sequence[str], *, online: bool = True
) -> Path:
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    if not sys.stderr.isatty():  # They would be drawn into the log at every start.
        os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")
    with needs_extra("text", "A model from Hugging Face"):
        from huggingface_hub import snapshot_download
    nested = any("/" in pattern for pattern in patterns)
    try:
        folder = snapshot_download(
            name,
            revision=revision,
            allow_patterns=list(patterns),
            ignore_patterns=None if nested else [_OTHER_FOLDERS],
            local_files_only=not online,
        )
    except Exception as error:  # The errors of its HTTP client share no base with its own.
        if not online:
            raise NotDownloaded(f"{name} has not been downloaded yet.") from error
        raise DoorkeepError(
            f"Cannot download {name}{f' at {revision}' if revision else ''} from Hugging Face "
            f"({type(error).__name__}). Check the name, the revision and the network. For a gated "
            "or private model, accept its terms and set HF_TOKEN. Start a folder's path with ./"
        ) from error
    return Path(folder)
