"""--force replaces an old result, never the file that the result is made from."""

from pathlib import Path

from doorkeep.errors import DoorkeepError


def refuse_own_input(source: Path, out: Path) -> None:
    if source.exists() and out.exists() and out.samefile(source):
        raise DoorkeepError(f"--out would replace the input, {source}. Choose another name.")
