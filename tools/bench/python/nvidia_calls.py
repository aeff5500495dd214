"""Calling the CUDA Toolkit's libraries through ctypes, which releases the GIL."""

import ctypes
import os
from pathlib import Path

from worker import Absent


def load_library(name: str) -> ctypes.CDLL:
    roots = filter(None, [os.environ.get("CUDA_HOME"), os.environ.get("CUDA_PATH"), "/usr/local/cuda"])
    files = [f"lib{name}.so.{major}" for major in (13, 12)]
    paths = [Path(root, folder, file) for root in roots for folder in ("lib64", "lib") for file in files]
    for path in paths:
        if path.exists():
            return ctypes.CDLL(str(path))
    for file in files:
        try:
            return ctypes.CDLL(file)
        except OSError:
            continue
    raise Absent(f"lib{name} is not in $CUDA_HOME, /usr/local/cuda or the system's library path")


def call(library: ctypes.CDLL, name: str, *arguments: object) -> None:
    """A plain int goes as a C int, so addresses must be c_void_p. NPP's warnings count as errors too."""
    status = getattr(library, name)(*arguments)
    if status != 0:
        raise RuntimeError(f"{name} returned the status {status}")
