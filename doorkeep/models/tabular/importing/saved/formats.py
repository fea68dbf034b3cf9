"""A model file's format. The content decides, not the name."""

import re
import zipfile
from codecs import BOM_UTF8
from pathlib import Path

from doorkeep.errors import DoorkeepError

_OFFER = (
    "doorkeep imports skops, joblib and pickle files, the files of XGBoost, LightGBM and CatBoost, "
    "and MLflow model folders."
)
_SAVE_THE_ORIGINAL = f"Save the model that it was made from. {_OFFER}"

# How each format starts, in the order of trying.
_READABLE = {
    "xgboost": rb'(?s)\{.{0,16}learner|\{\s*"(learner"|version"\s*:\s*\[)',
    "lightgbm": rb"tree\s+version=",
    "catboost": rb'CBM1|\{\s*"(ctr_data|features_info|model_info|oblivious_trees|scale_and_bias|'
    rb'trees)"',
    # As it is, or in one of the ways that joblib compresses it.
    "pickle": rb"\x80[\x02-\x05]|ccopy_?reg\n|x[\x01\x5e\x9c\xda]|\x1f\x8b|BZh|\xfd7zXZ|\x5d\x00|"
    rb"\x04\x22\x4d\x18|ZF0x",
}
_OTHERS = {
    rb'(?s).{8}\{"__metadata__":\{"doorkeep"': ("a checkpoint already", "Serve it as it is."),
    rb'(?s).{4}\x00{4}\{"': ("a safetensors file of another program", _OFFER),
    rb'\{\s*"name":\s*"tree"': ("LightGBM's dump", "Save the model with save_model()."),
    rb"(?s)binf|.{144}(binary|reg|multi|count):": (
        "in XGBoost's old binary format",
        "Load it with a release before 3.1, and save it as .json.",
    ),
    rb"\x08[\x03-\x1f][\x12\x3a]": ("an ONNX file", _SAVE_THE_ORIGINAL),
    rb"(?s)\s*<.*<PMML|\s*<PMML": ("a PMML file", _SAVE_THE_ORIGINAL),
    rb"\x89HDF": ("an HDF5 file, as from Keras", _OFFER),
}


def format_of(path: Path) -> str:
    if zipfile.is_zipfile(path) and _is_skops(path):
        return "skops"
    with path.open("rb") as file:
        start = file.read(1024)
    for pattern, (what, advice) in _OTHERS.items():
        if re.match(pattern, start):
            raise DoorkeepError(f"{path} is {what}. {advice}")
    for name, pattern in _READABLE.items():
        if re.match(pattern, start.removeprefix(BOM_UTF8).lstrip()):
            return name
    what = "a zip file, as from PyTorch or Keras" if start[:2] == b"PK" else "of an unknown format"
    raise DoorkeepError(f"{path} is {what if start else 'empty'}. {_OFFER}")


def _is_skops(path: Path) -> bool:
    try:
        with zipfile.ZipFile(path) as archive:
            return "schema.json" in archive.namelist()
    except zipfile.BadZipFile:  # Any large file may hold the four bytes that end a zip.
        return False
