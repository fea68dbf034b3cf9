"""Tidying the process's memory once weights have come or gone. Only Linux needs and allows it."""

import ctypes
import re
import sys
from contextlib import suppress
from pathlib import Path

_MADV_COLLAPSE = 25
_HUGE_PAGE = 2 * 2**20
# Collapsing a mapping also makes its unused pages resident.
_MIN_RESIDENT_SHARE = 0.85
_ANONYMOUS_MAPPING = re.compile(
    r"(?m)^(?P<start>\w+)-(?P<end>\w+) rw-p 0+ 00:00 0 *(\[heap\])?\n(.*\n)+?Rss: *(?P<kb>\d+)"
)


def return_freed_memory() -> None:
    """glibc keeps what loading, or an old model, has freed: up to the size of the weights."""
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)


def use_huge_pages() -> None:
    """A short text reads every weight once, and spends an eighth of its time looking up pages.

    ONNX Runtime does not tell where it keeps them, so this takes all memory that is densely used.
    A kernel older than 6.1, or short of memory, declines, and nothing is lost.
    """
    if sys.platform != "linux":
        return
    with suppress(OSError):
        for mapping in _ANONYMOUS_MAPPING.finditer(Path("/proc/self/smaps").read_text()):
            start, end = int(mapping["start"], 16), int(mapping["end"], 16)
            if int(mapping["kb"]) * 1024 >= (end - start) * _MIN_RESIDENT_SHARE >= _HUGE_PAGE:
                span = ctypes.c_void_p(start), ctypes.c_size_t(end - start)
                ctypes.CDLL(None).madvise(*span, _MADV_COLLAPSE)
