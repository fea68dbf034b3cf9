"""Loading with transformers, with its forgiving habits turned into errors."""

import threading
from collections import defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers

from doorkeep.errors import DoorkeepError
from doorkeep.models.encoder.runtime import Floats, Sequences
from doorkeep.models.encoder.settings import EncoderRoute

_LOCAL_DATA_ONLY = {"local_files_only": True, "trust_remote_code": False}
# from_pretrained changes torch's defaults for the whole process while it runs.
_loading = threading.Lock()

# Its reports of missing weights end in advice to train them. We raise an error instead.
transformers.logging.set_verbosity_error()


def require_device(device: str) -> None:
    if device == "cuda" and not torch.cuda.is_available():
        raise DoorkeepError(
            'device = "cuda", but torch finds no GPU. Install a CUDA build of torch and check the '
            'driver, or set device = "cpu".'
        )


def load_backend_tokenizer(folder: Path) -> Any:
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder, **_LOCAL_DATA_ONLY)
    if not tokenizer.is_fast:
        raise DoorkeepError(
            f"The {type(tokenizer).__name__} in {folder} cannot tell where its tokens lie in a "
            "text, which windows need. Use a model that has a tokenizer.json."
        )
    return tokenizer.backend_tokenizer


def load_model(
    auto_class: Any, folder: Path, route: EncoderRoute, *, unused: tuple[str, ...] = ()
) -> tuple[Any, set[str]]:
    """The model, and the names of the stored tensors that it had no use for.

    The modules named in `unused` may be missing, since their output is not read.
    """
    dtype = torch.bfloat16 if route.precision == "bf16" else torch.float32
    try:
        with _loading:
            model, report = auto_class.from_pretrained(
                folder,
                dtype=dtype,
                use_safetensors=True,
                output_loading_info=True,
                ignore_mismatched_sizes=True,  # so that they are named in the report
                **_LOCAL_DATA_ONLY,
            )
        model.eval()
        for tensor in [*model.parameters(), *model.buffers()]:
            # They are mapped from their file, which the owner may overwrite before a reload.
            tensor.data = tensor.data.to(route.device, copy=True)
    except Exception as error:  # transformers raises many kinds.
        raise DoorkeepError(f"transformers cannot load {folder}: {error}") from error
    lacking = [*report["missing_keys"], *(key[0] for key in report["mismatched_keys"])]
    if random := sorted(name for name in lacking if not name.startswith(unused)):
        raise DoorkeepError(
            f"The weights in {folder} lack {', '.join(random[:4])}, or have another shape there "
            "than config.json gives. A classifier head or layer is never filled at random: use "
            "a complete, tuned model."
        )
    return model, set(report["unexpected_keys"])


def run_unpadded(
    forward: Callable[..., Any], inputs: Sequence[Sequences], device: str, threads: int
) -> list[Floats]:
    """Only equal lengths share a pass, so no architecture's way of padding can change an output.

    `forward` gets a tensor for each of `inputs`.
    """
    if torch.get_num_threads() != threads:
        torch.set_num_threads(threads)
    by_length = defaultdict(list)
    for place, ids in enumerate(inputs[0]):
        by_length[len(ids)].append(place)
    rows: dict[int, Floats] = {}
    with torch.inference_mode():
        for places in by_length.values():
            batch = np.array([[each[place] for place in places] for each in inputs], np.int64)
            outputs = forward(*torch.from_numpy(batch).to(device))
            rows.update(zip(places, outputs.float().cpu().numpy(), strict=True))
    return [rows[place] for place in range(len(rows))]
