"""Writing DETR as one ONNX graph, with most of its ResNet in 8-bit integers.

The stem, the first stage and the transformer stay in float32, because rounding there moves the
boxes most. Weights use 7 of the 8 bits: on a CPU without VNNI, sums of full 8-bit products
overflow.
"""

import logging
import re
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import cv2
import matplotlib
import numpy as np
import torch
from mmengine.registry import DefaultScope

from ..models.candidates import best_classes
from ..models.hugging_face import HuggingFaceDetector
from ..utils.errors import UserError
from ..utils.onnx_runtime import Arrays, import_optional
from ..video.image_files import read_image
from .check import TRACED_SIZE, random_frame
from .tracing import trace_graph

# The nodes of a ResNet's last three stages, as timm and as transformers name them.
_LATER_STAGES = re.compile(r"/(layer[234]|stages\.[123])/")
_OPERATORS = ["Conv", "Relu", "Add"]


def write_int8_graph(pretrained: str, path: Path) -> None:
    """The graph's input ``image`` is a resized (H, W, 3) uint8 BGR frame.

    Its outputs are each query's ``boxes`` in that image's pixels, ``scores``, ``labels`` and
    ``features``.
    """
    onnx, runtime = import_optional("onnx"), import_optional("onnxruntime")
    quantization = import_optional("onnxruntime.quantization")
    with TemporaryDirectory() as scratch:
        traced, simplified = Path(scratch, "traced.onnx"), Path(scratch, "simplified.onnx")
        with DefaultScope.overwrite_default_scope("mmdet"):
            _write_float_graph(HuggingFaceDetector(pretrained=pretrained).eval(), traced)

        options = runtime.SessionOptions()  # this folds each batch norm into its convolution
        options.graph_optimization_level = runtime.GraphOptimizationLevel.ORT_ENABLE_BASIC
        options.optimized_model_filepath, options.log_severity_level = str(simplified), 4
        runtime.InferenceSession(traced, options, ["CPUExecutionProvider"])

        nodes = onnx.load(simplified).graph.node
        if not (names := [node.name for node in nodes if _LATER_STAGES.search(node.name)]):
            raise UserError(f"int8 needs a ResNet backbone, and {pretrained} has another")
        # The quantiser tells the root logger to simplify the graph, which is done already.
        logging.getLogger().addFilter(_is_no_advice)
        quantization.quantize_static(
            simplified,
            path,
            _Calibration(),
            op_types_to_quantize=_OPERATORS,
            nodes_to_quantize=names,
            per_channel=True,
            reduce_range=True,
            activation_type=quantization.QuantType.QUInt8,
        )


def _write_float_graph(model: HuggingFaceDetector, path: Path) -> None:
    normalization: Any = model.data_preprocessor

    def detect(inputs: dict) -> dict:
        image = inputs["image"]
        pixels = (image.permute(2, 0, 1).flip(0).float() - normalization.mean) / normalization.std
        found = model.candidates(pixels[None], [dict(img_shape=image.shape[:2])])[0]
        scores, labels = best_classes(found)
        return dict(boxes=found.boxes, scores=scores, labels=labels, features=found.features)

    example = torch.from_numpy(random_frame(TRACED_SIZE, np.random.default_rng(0)))
    trace_graph(model, detect, dict(image=example), path, {0: "height", 1: "width"})


class _Calibration:
    """The pictures on which each layer's range of values is measured.

    A photograph is needed, since real objects drive the last stage higher than any pattern does.
    matplotlib, which mmdet depends on, ships one.
    """

    def __init__(self) -> None:
        photo = read_image(Path(matplotlib.get_data_path(), "sample_data/grace_hopper.jpg"))
        small = cv2.resize(photo, None, fx=0.3, fy=0.3, interpolation=cv2.INTER_AREA)
        pattern = random_frame(TRACED_SIZE, np.random.default_rng(0))
        self._images: Iterator = iter([photo, np.tile(small, (2, 3, 1)), pattern])

    def get_next(self) -> Arrays | None:
        return next((dict(image=image) for image in self._images), None)


def _is_no_advice(record: logging.LogRecord) -> bool:
    return "pre-processing before quantization" not in record.getMessage()
