"""Reading mmengine's checkpoints without running code from them."""

import pickle
import types
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from mmengine.logging import HistoryBuffer

from ..utils.files import StrPath
from .legacy_checkpoints import load_legacy


def _history_statistic(owner: object, name: str) -> Callable:
    """Stands in for ``getattr``, which checkpoints use to name these four methods."""
    if owner is not HistoryBuffer or name not in ("current", "max", "mean", "min"):
        raise pickle.UnpicklingError(f"getattr of {name!r} is not allowed")
    return getattr(HistoryBuffer, name)


def _allowed_globals() -> dict[str, Any]:
    """What mmengine's checkpoints hold besides tensors, by the name in the pickle."""
    allowed: dict[str, Any] = {
        "builtins.getattr": _history_statistic,
        "mmengine.logging.history_buffer.HistoryBuffer": HistoryBuffer,
        "numpy.dtype": np.dtype,
        "numpy.ndarray": np.ndarray,
    }
    for core in ("numpy.core", "numpy._core"):  # written by numpy 1 and by numpy 2
        allowed[f"{core}.multiarray._reconstruct"] = np.empty(0).__reduce__()[0]
        allowed[f"{core}.multiarray.scalar"] = np.float64(0).__reduce__()[0]
    for code in "?bBhiqlefdU":
        kind = type(np.dtype(code))
        allowed[f"{kind.__module__}.{kind.__qualname__}"] = kind
    return allowed


if torch.__version__ >= "2.6":
    torch.serialization.add_safe_globals([(v, name) for name, v in _allowed_globals().items()])

    def safe_load(path: StrPath, map_location: Any) -> Any:
        with open(path, "rb") as file:
            if not torch.serialization._is_zipfile(file):
                return load_legacy(file)
        return torch.load(path, map_location=map_location, weights_only=True)

else:
    # Here torch's safe loader cannot be extended, so an unpickler with its list takes its place.
    import codecs
    import collections

    from torch._weights_only_unpickler import _get_allowed_globals

    _ALLOWED = _get_allowed_globals() | _allowed_globals()
    _ALLOWED |= {"_codecs.encode": codecs.encode, "collections.Counter": collections.Counter}

    class _Unpickler(pickle.Unpickler):
        def find_class(self, module: str, name: str) -> Any:
            full_name = f"{module.replace('__builtin__', 'builtins')}.{name}"
            if full_name not in _ALLOWED:
                raise pickle.UnpicklingError(f"GLOBAL {full_name} is not allowed")
            return _ALLOWED[full_name]

    _PICKLE = types.SimpleNamespace(
        __name__="pickle",
        Unpickler=_Unpickler,
        load=lambda file, **options: _Unpickler(file, **options).load(),
    )

    def safe_load(path: StrPath, map_location: Any) -> Any:
        with open(path, "rb") as file:
            # torch would hand a TorchScript archive, which is code, to its own loader.
            if torch.serialization._is_zipfile(file) and torch.serialization._is_torchscript_zip(
                torch._C.PyTorchFileReader(str(path))
            ):
                raise pickle.UnpicklingError("GLOBAL TorchScript is not allowed")
        return torch.load(path, map_location=map_location, pickle_module=_PICKLE)
