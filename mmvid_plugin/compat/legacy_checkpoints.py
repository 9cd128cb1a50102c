"""Reading torch's file format from before 1.6, in which OpenMMLab publishes its checkpoints.

torch 2.16 reads this format only with the loader that can run code. A file holds five pickles: a
magic number, a version, facts about the system, the checkpoint, and the keys of its storages. Each
storage's length and bytes follow.
"""

import pickle
from io import BufferedReader
from typing import Any

import numpy as np
import torch
from torch._weights_only_unpickler import Unpickler
from torch.serialization import MAGIC_NUMBER


def load_legacy(file: BufferedReader) -> Any:
    """The checkpoint, with its tensors on the CPU. It allows what ``weights_only=True`` allows."""
    buffers: dict[str, np.ndarray] = {}

    def storage(saved_id: tuple) -> torch.TypedStorage:
        _, kind, key, _device, length, view = saved_id
        if view is not None:
            raise pickle.UnpicklingError("a storage is a view of another")
        if key not in buffers:
            buffers[key] = np.zeros(length * kind.dtype.itemsize, np.uint8)
        memory = torch.from_numpy(buffers[key]).untyped_storage()
        return torch.TypedStorage(wrap_storage=memory, dtype=kind.dtype, _internal=True)

    def next_pickle() -> Any:
        unpickler: Any = Unpickler(file, encoding="utf-8")
        unpickler.persistent_load = storage
        return unpickler.load()

    if next_pickle() != MAGIC_NUMBER:
        raise pickle.UnpicklingError("the magic number is wrong")
    _version, _system, checkpoint, keys = (next_pickle() for _ in range(4))
    if sorted(keys) != sorted(buffers):
        raise pickle.UnpicklingError("a storage is missing")
    for key in keys:
        for buffer in (bytearray(8), buffers[key].data):  # the length is known already
            if file.readinto(buffer) != len(buffer):
                raise EOFError("the file is cut short")
    torch._utils._validate_loaded_sparse_tensors()
    return checkpoint
