"""Recording an ``Exporter``'s steps as ONNX files."""

import warnings
from collections.abc import Callable, Collection
from inspect import signature
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from ..compat.onnx_tracing import TraceableFunctions
from .base import Exporter, Tensors
from .folder import DETECT, DETECT_ALONE, ENCODE

OPSET = 17
Named = dict[str, Tensor]


def write_graphs(
    exporter: Exporter, image: Tensor, image_size: Tensor, folder: Path, any_size: bool
) -> None:
    """Trace the model on one frame. Without ``any_size``, the graphs take that size only."""
    uses_references = exporter.model.uses_references

    def encode(inputs: dict) -> dict:
        key = exporter.encode(inputs["image"], _meta(inputs))
        return dict(key=key, reference=exporter.as_reference(key) if uses_references else None)

    def detect(inputs: dict) -> dict:
        references = [] if inputs["reference"] is None else [inputs["reference"]]
        return exporter.detect(inputs["key"], references, _meta(inputs))._asdict()

    def trace(function: Callable[[dict], dict], inputs: dict, path: Path) -> dict:
        sides = {2: "height", 3: "width"} if any_size else {}
        return trace_graph(exporter.model, function, inputs, path, sides)

    state = trace(encode, dict(image=image, image_size=image_size), folder / ENCODE)
    trace(detect, dict(state, image_size=image_size), folder / DETECT)
    if uses_references:
        trace(detect, dict(state, image_size=image_size, reference=None), folder / DETECT_ALONE)


def _meta(inputs: dict) -> dict:
    """In float64, so that arithmetic on the sizes rounds as it does in Python."""
    size = inputs["image_size"].double()
    return dict(img_shape=(size[0], size[1]))


def trace_graph(
    model: nn.Module,
    function: Callable[[dict], dict],
    inputs: dict,
    path: Path,
    sides: dict[int, str],
) -> dict:
    """Write ``function`` of the nested ``inputs`` to ``path``, and return its nested outputs.

    Args:
        sides: the axes of the input ``image`` whose size may vary, and their names.
    """
    # Copies, since the tracer takes one tensor under two names for a single input.
    named = {name: tensor.clone() for name, tensor in _flatten(inputs).items()}
    # torch 2.9 made another exporter the default, which cannot follow the number of proposals.
    options: dict[str, Any] = dict(opset_version=OPSET)
    if "dynamo" in signature(torch.onnx.export).parameters:
        options["dynamo"] = False
    with torch.no_grad(), warnings.catch_warnings():
        # The tracer warns of each Python number. The check against torch finds those that matter.
        warnings.simplefilter("ignore")
        outputs = function(inputs)
        results = list(_flatten(outputs))
        torch.onnx.export(
            _Flat(model, function, inputs).eval(),
            tuple(named.values()),
            str(path),
            input_names=list(named),
            output_names=results,
            dynamic_axes=_varying_axes([*named, *results], sides),
            **options,
        )
    return outputs


def _varying_axes(names: Collection[str], sides: dict[int, str]) -> dict[str, dict[int, str]]:
    axes = {name: {0: f"{name}.rows"} for name in names if name not in ("image", "image_size")}
    return axes | (dict(image=sides) if sides and "image" in names else {})


class _Flat(nn.Module):
    """``function`` with its nested inputs and outputs as flat lists, which the tracer needs."""

    def __init__(self, model: nn.Module, function: Callable[[dict], dict], example: dict) -> None:
        super().__init__()
        self.model, self.function, self.example = model, function, example

    def forward(self, *tensors: Tensor) -> tuple[Tensor, ...]:
        remaining = iter(tensors)
        with TraceableFunctions():
            outputs = self.function(_map_named(lambda *_: next(remaining), self.example))
        return tuple(_flatten(outputs).values())


def _flatten(tree: Tensors) -> Named:
    named: Named = {}
    _map_named(named.setdefault, tree)
    return named


def _map_named(function: Callable[[str, Tensor], Tensor], tree: Tensors, path: str = "") -> Tensors:
    """``tree`` with ``function`` applied to each tensor and its name, such as "key.boxes"."""
    if tree is None:
        return None
    if isinstance(tree, Tensor):
        return function(path.removeprefix("."), tree)
    if isinstance(tree, dict):
        return {key: _map_named(function, item, f"{path}.{key}") for key, item in tree.items()}
    if hasattr(tree, "_asdict"):
        return type(tree)(**_map_named(function, tree._asdict(), path))
    return [_map_named(function, item, f"{path}.{i}") for i, item in enumerate(tree)]
