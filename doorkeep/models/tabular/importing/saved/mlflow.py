"""An MLflow model folder, read without MLflow: its MLmodel file says where the model is."""

import json
from pathlib import Path
from typing import Any

from doorkeep.errors import DoorkeepError, needs_extra
from doorkeep.models.tabular.importing.inputs import Observed, narrow_type
from doorkeep.models.tabular.info import Column, ColumnType

_FILE_KEYS = {"sklearn": "pickled_model", "xgboost": "data", "lightgbm": "data", "catboost": "data"}
_TYPES: dict[str, ColumnType] = {"boolean": "boolean", "string": "string", "datetime": "string"}


def read_folder(folder: Path) -> tuple[Path, list[Column] | None]:
    """The model's own file, and the columns of its signature if that has any."""
    with needs_extra("mlflow", "Importing an MLflow model"):
        import yaml

    if not (folder / "MLmodel").is_file():
        raise DoorkeepError(f"{folder} has no MLmodel file. Give a model's file or MLflow folder.")
    try:
        description = yaml.safe_load((folder / "MLmodel").read_bytes())
        return folder / _file_name(folder, description["flavors"]), _columns(description)
    except (AttributeError, LookupError, TypeError, ValueError, yaml.YAMLError) as error:
        raise DoorkeepError(f"{folder / 'MLmodel'} is damaged. Save the model again.") from error


def _file_name(folder: Path, flavors: dict[str, Any]) -> str:
    for flavor, key in _FILE_KEYS.items():
        if flavor in flavors:
            return Path(flavors[flavor][key]).name
    raise DoorkeepError(
        f"{folder} holds a model of the flavor {', '.join(map(str, flavors))}. "
        f"doorkeep imports the flavors {', '.join(_FILE_KEYS)}."
    )


def _columns(description: dict[str, Any]) -> list[Column] | None:
    inputs = json.loads((description.get("signature") or {}).get("inputs") or "[]")
    if not inputs or not all(isinstance(each.get("name"), str) for each in inputs):
        return None
    if any(each["type"] == "tensor" for each in inputs):
        return None
    return [
        Observed(each["name"], _TYPES.get(each["type"], "number"), dtype=narrow_type(each["type"]))
        for each in inputs
    ]
