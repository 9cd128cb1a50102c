"""Running an ONNX file, without torch."""

from collections.abc import Mapping
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from .errors import UserError, one_line

Arrays = dict[str, np.ndarray]  # by their names in the graphs


def import_optional(name: str) -> Any:
    try:
        return import_module(name)
    except ImportError:
        raise UserError(f"this needs {name}: pip install onnx onnxruntime") from None


class Graph:
    """One ONNX file, which runs on the CPU. Threads may share it."""

    def __init__(self, path: Path, threads: int) -> None:
        runtime, self._path = import_optional("onnxruntime"), path
        options = runtime.SessionOptions()
        options.intra_op_num_threads = threads
        options.log_severity_level = 4  # errors arrive as exceptions
        # Idle threads would otherwise keep the cores from the other graphs and from the decoder.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        try:
            self._session = runtime.InferenceSession(path, options, ["CPUExecutionProvider"])
        except Exception as error:  # ONNX Runtime's errors have no base class of their own
            raise UserError(f"ONNX Runtime cannot load {path}: {one_line(error)}") from error
        self._inputs = [value.name for value in self._session.get_inputs()]
        self._outputs = [value.name for value in self._session.get_outputs()]

    def __call__(self, arrays: Mapping[str, np.ndarray]) -> Arrays:
        """The graph's outputs. It takes those of ``arrays`` that it has inputs for."""
        try:
            results = self._session.run(None, {name: arrays[name] for name in self._inputs})
        except Exception as error:
            raise UserError(f"ONNX Runtime cannot run {self._path}: {one_line(error)}") from error
        return dict(zip(self._outputs, results, strict=True))

    def __deepcopy__(self, memo: dict) -> "Graph":
        """A session cannot be copied. It never changes, so copies of a model share it."""
        return self
