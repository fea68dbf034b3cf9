"""The order of columns that a route's callers know, kept so that list rows keep their meaning.

There is a record for each path and width. A row of another width is refused anyway.
"""

import logging
import shlex
from pathlib import Path

import msgspec

from doorkeep.errors import ConfigError, DoorkeepError
from doorkeep.files import make_private_folder, written_atomically

_log = logging.getLogger("doorkeep")

Names = tuple[str, ...] | None

_FOLDER = "columns"
_MAX_NAMES_SHOWN = 5


class _Record(msgspec.Struct):
    names: Names
    # The owner lets the next model that is loaded have other names.
    accepts_change: bool = False


class ColumnOrder:
    """`names` are the model's own in the callers' order. Making one writes nothing."""

    def __init__(self, instance: str, path: str, width: int, model_names: Names) -> None:
        self._file = Path(instance, _FOLDER, f"{_stem(path)}.{width}.json")
        self._path = path
        self._stored = record = _read(self._file)
        self.names = model_names
        if record and set(record.names or ()) == set(model_names or ()):
            self.names = record.names
        elif record and not record.accepts_change:
            raise _other_names(instance, path, record.names, model_names)
        # For each of the model's columns, its place in a caller's row. None if they are the same.
        self.places: list[int] | None = None
        if self.names and model_names and self.names != model_names:
            place_of = {name: place for place, name in enumerate(self.names)}
            self.places = [place_of[name] for name in model_names]

    def save(self) -> None:
        """Call this once the model has loaded."""
        if self.places:
            _log.info("%s keeps the order of columns that its callers know.", self._path)
        if self._stored != _Record(self.names):
            try:
                _write(self._file, _Record(self.names))
            except DoorkeepError as error:  # a host on PostgreSQL may have a read-only instance
                _log.warning("A change of %s's columns would go unnoticed. %s", self._path, error)


def accept_other_names(instance: Path, path: str) -> None:
    files = [file for file in (instance / _FOLDER).glob("*.json") if _is_of(file, path)]
    if not files:
        raise DoorkeepError(f"No table has been served at {path} from {instance}. Check the path.")
    for file in files:
        if record := _read(file):
            _write(file, _Record(record.names, accepts_change=True))


def _stem(path: str) -> str:
    """A route's path holds no dots."""
    return path.strip("/").replace("/", ".")


def _is_of(file: Path, path: str) -> bool:
    return file.stem.rpartition(".")[0] == _stem(path)


def _read(file: Path) -> _Record | None:
    try:
        return msgspec.json.decode(file.read_bytes(), type=_Record)
    except FileNotFoundError:
        return None
    except OSError as error:
        raise DoorkeepError(f"Cannot read {file}: {error.strerror}.") from error
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise DoorkeepError(
            f"{file} is damaged. Restore it, or delete it to serve the model's own order."
        ) from error


def _write(file: Path, record: _Record) -> None:
    make_private_folder(file.parent)
    with written_atomically(file, overwrite=True) as draft:
        draft.write_bytes(msgspec.json.encode(record))


def _other_names(instance: str, path: str, known: Names, new: Names) -> ConfigError:
    command = shlex.join(["doorkeep", "--instance", instance, "accept-columns", path])
    return ConfigError(
        f"The model for {path} has {_difference(new, known)} where its callers know "
        f"{_difference(known, new)}, so rows sent as lists could change their meaning. "
        f"Serve it at another path, or tell the callers and run: {command}"
    )


def _difference(names: Names, others: Names) -> str:
    if names is None:
        return "unnamed columns"
    shared = set(others or ())
    own = [repr(name) for name in names if name not in shared]
    more = len(own) - _MAX_NAMES_SHOWN
    return ", ".join(own[:_MAX_NAMES_SHOWN]) + (f" and {more} more" if more > 0 else "")
