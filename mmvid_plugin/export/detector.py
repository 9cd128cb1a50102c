"""An exported folder as a ``VideoDetector``, which runs on ONNX Runtime."""

import hashlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple, NoReturn

import numpy as np
import torch
from mmdet.registry import MODELS
from mmengine import ConfigDict
from mmengine.structures import InstanceData
from torch import Tensor, nn

from ..models.base import VideoDetector
from ..utils.errors import UserError
from ..utils.files import sha256
from ..utils.onnx_runtime import Arrays, Graph
from .folder import DETECT, DETECT_ALONE, ENCODE, read_manifest
from .selection import parse_selection


class Encoded(NamedTuple):
    """One frame's state."""

    arrays: Arrays
    meta: dict


@MODELS.register_module()
class OnnxDetector(VideoDetector):
    """Runs a folder that ``mmvid export`` wrote.

    Args:
        data_preprocessor, test_cfg: as in the folder's ``model.json``.
    """

    reads_own_weights = True
    follows_autocast = False

    def __init__(self, *, folder: str, data_preprocessor: dict, test_cfg: dict) -> None:
        super().__init__(data_preprocessor=dict(data_preprocessor, type="ClipDataPreprocessor"))
        parse_selection(test_cfg)  # a wrong setting is refused before the first frame
        self.test_cfg, manifest = test_cfg, read_manifest(folder)
        self._uses_references = manifest.uses_references
        paths = [Path(folder, name) for name in manifest.graphs]
        digest = hashlib.sha256("".join(map(sha256, paths)).encode()).digest()
        # Other code hashes a model's parameters to tell runs apart, and asks them for the device.
        self.digest = nn.Parameter(torch.tensor(list(digest), dtype=torch.float32))
        self._graphs = {path.name: Graph(path, torch.get_num_threads()) for path in paths}

    @property
    def uses_references(self) -> bool:
        return self._uses_references

    def encode(self, images: Tensor, metas: Sequence[dict]) -> list[Encoded]:
        """Frames go through one at a time, without the padding that a batch gave them."""
        states = []
        for image, meta in zip(images.split(1), metas, strict=True):
            height, width = meta.get("pad_shape", image.shape[2:])
            size = dict(image_size=np.array(meta["img_shape"][:2], np.int64))
            pixels = image[..., :height, :width].float().cpu().contiguous().numpy()
            states.append(Encoded(self._graphs[ENCODE](dict(size, image=pixels)) | size, meta))
        return states

    def as_reference(self, state: Encoded) -> Arrays:
        return {name: rows for name, rows in state.arrays.items() if name.startswith("reference")}

    def detect(self, key: Encoded, references: Sequence[Arrays]) -> InstanceData:
        graph = DETECT_ALONE if self.uses_references and not references else DETECT
        names = references[0] if references else ()
        joined = {name: np.concatenate([frame[name] for frame in references]) for name in names}
        outputs = self._graphs[graph](key.arrays | joined)
        outputs["bboxes"] = outputs.pop("boxes")
        found = InstanceData(**{name: torch.from_numpy(rows) for name, rows in outputs.items()})
        return parse_selection(self.test_cfg)(found, key.meta)

    def _needs_torch(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise UserError("an exported model cannot do this: name the model that it was made from")

    loss = extract_feat = _forward = _needs_torch
    backbone = property(_needs_torch)  # which --compile asks for

    @staticmethod
    def set_classes(cfg: ConfigDict, classes: Sequence[str]) -> None:
        """An exported model keeps its own classes."""

    @staticmethod
    def get_classes(cfg: ConfigDict) -> tuple[str, ...]:
        return read_manifest(cfg.folder).classes
