"""A checkpoint's tensors, checked as they are read."""

from pathlib import Path

import ml_dtypes  # noqa: F401  (teaches numpy the bfloat16 of many checkpoints)
import numpy as np
from safetensors import safe_open

from doorkeep.errors import DoorkeepError
from doorkeep.models.encoder.architecture import is_leftover
from doorkeep.models.encoder.files import reading, weight_files
from doorkeep.models.encoder.runtime import Floats


class Weights:
    """Reads one tensor at a time, and remembers which were never asked for."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._places: dict[str, tuple[Path, str]] = {}
        for path in weight_files(folder):
            with reading(path), safe_open(path, "numpy") as file:
                self._places |= {_modern(name): (path, name) for name in file.keys()}  # noqa: SIM118
        self._unread = {name for name in self._places if not is_leftover(name)}

    def has_module(self, prefix: str) -> bool:
        return any(name.startswith(prefix) for name in self._places)

    def require(self, *modules: str, fix: str) -> None:
        for name in (f"{module}.weight" for module in modules):
            if name not in self._places:
                raise DoorkeepError(f"The weights in {self._folder} lack {name}. {fix}")

    def read(self, name: str, *shape: int | None) -> Floats:
        """The tensor in fp32. `None` in the shape stands for any size."""
        if name not in self._places:
            raise self.mismatch(f"{name} is missing")
        path, stored_name = self._places[name]
        with reading(path), safe_open(path, "numpy") as file:
            tensor: Floats = file.get_tensor(stored_name).astype(np.float32, copy=False)
        sizes = zip(shape, tensor.shape, strict=False)
        if tensor.ndim != len(shape) or any(wanted not in (None, got) for wanted, got in sizes):
            raise self.mismatch(f"{name} has the shape {list(tensor.shape)}")
        if not np.isfinite(tensor).all():
            raise DoorkeepError(f"{path}: {name} holds NaN or infinity. Use another checkpoint.")
        self._unread.discard(name)
        return tensor

    def layer_norms(self, width: int) -> Floats:
        """A row for the scale, and one for the shift, of each."""
        names = sorted(name for name in self._places if "norm." in name.lower())
        return np.array([self.read(name, width) for name in names if not is_leftover(name)])

    def require_all_read(self, under: str = "") -> None:
        """A tensor that we did not use belongs to a computation that we did not make."""
        if unread := [name for name in self._unread if name.startswith(under)]:
            raise self.mismatch(f"{min(unread)} has no place in that architecture")

    def mismatch(self, problem: str) -> DoorkeepError:
        return DoorkeepError(
            f"The weights in {self._folder} do not match its config.json: {problem}. "
            "Save the model again with save_pretrained."
        )


def _modern(name: str) -> str:
    return name.replace("LayerNorm.gamma", "LayerNorm.weight").replace("Norm.beta", "Norm.bias")
