"""The query detectors of Hugging Face's ``transformers``: DETR, RT-DETR, D-FINE and others."""

import inspect
from collections.abc import Sequence
from typing import Any

import torch
from mmdet.registry import MODELS
from mmdet.structures import DetDataSample
from mmdet.structures.bbox import bbox_cxcywh_to_xyxy
from mmengine import ConfigDict
from mmengine.structures import InstanceData
from torch import Tensor

from ..compat.transformers_loading import load_detector
from ..utils.errors import UserError
from ..zoo.hugging_face import class_columns, model_folder, read_settings
from .base import VideoDetector
from .candidates import Candidates, select_detections, softmax_log_odds
from .utils import full_precision

_IMAGENET_MEAN, _IMAGENET_STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


@MODELS.register_module()
class HuggingFaceDetector(VideoDetector):
    """A pretrained detector from ``transformers``, which brings its own weights and classes.

    Args:
        pretrained: ``hf://OWNER/NAME``, or a folder written by ``save_pretrained``.
        data_preprocessor: settings to add to the model's own normalisation.
        test_cfg: the options of ``select_boxes``.
    """

    uses_references = False
    reads_own_weights = True

    def __init__(
        self,
        *,
        pretrained: str,
        data_preprocessor: dict | None = None,
        test_cfg: dict | None = None,
    ) -> None:
        folder = model_folder(pretrained)
        normalization = _normalization(read_settings(folder, "preprocessor_config.json"))
        super().__init__(data_preprocessor=normalization | (data_preprocessor or {}))
        self.test_cfg = test_cfg or {}
        self.model: Any = load_detector(folder, pretrained)
        self._takes_mask = "pixel_mask" in inspect.signature(self.model.forward).parameters
        columns = class_columns(folder)
        self.classes = tuple(columns)
        self.register_buffer("columns", torch.tensor(list(columns.values())), persistent=False)

    def init_weights(self) -> None:
        """The weights are the pretrained ones already."""

    def candidates(self, images: Tensor, metas: Sequence[dict]) -> list[Candidates]:
        """All of each frame's queries."""
        outputs = self._forward(images, metas)
        with full_precision(images):
            logits = outputs.logits.float()
            if logits.shape[-1] > self.model.config.num_labels:  # the last column is "no object"
                logits = softmax_log_odds(logits)
            # The model's boxes are shares of the image without its padding.
            sizes = logits.new_tensor([meta["img_shape"][::-1] for meta in metas]).repeat(1, 2)
            boxes = bbox_cxcywh_to_xyxy(outputs.pred_boxes.float()) * sizes[:, None]
        features = outputs.last_hidden_state[:, -logits.shape[1] :].float()  # YOLOS has more tokens
        valid = logits.new_ones(logits.shape[:2], dtype=torch.bool)
        return list(map(Candidates, boxes, logits[..., self.columns], features, valid))

    def encode(self, images: Tensor, metas: Sequence[dict]) -> list[tuple[Candidates, dict]]:
        return list(zip(self.candidates(images, metas), metas, strict=True))

    def detect(self, key: tuple[Candidates, dict], references: Sequence[Any]) -> InstanceData:
        with full_precision(key[0].boxes):
            return select_detections(*key, **self.test_cfg)

    def loss(self, batch_inputs: Tensor, batch_data_samples: list[DetDataSample]) -> dict:
        raise UserError("this config only runs a pretrained model, and cannot be trained")

    def extract_feat(self, batch_inputs: Tensor) -> Tensor:
        return self._forward(batch_inputs).last_hidden_state

    def _forward(self, batch_inputs: Tensor, batch_data_samples: Any = None) -> Any:
        """The raw outputs of ``transformers``. The samples may also be their metainfo."""
        shapes = [tuple(sample.get("img_shape")) for sample in batch_data_samples or ()]
        if not self._takes_mask or all(shape == batch_inputs.shape[2:] for shape in shapes):
            return self.model(pixel_values=batch_inputs)
        rows, columns = (
            torch.arange(n, device=batch_inputs.device) for n in batch_inputs.shape[2:]
        )
        mask = torch.stack([(rows[:, None] < h) & (columns < w) for h, w in shapes]).long()
        return self.model(pixel_values=batch_inputs, pixel_mask=mask)

    @staticmethod
    def set_classes(cfg: ConfigDict, classes: Sequence[str]) -> None:
        """A pretrained model keeps its own classes."""

    @staticmethod
    def get_classes(cfg: ConfigDict) -> tuple[str, ...]:
        return tuple(class_columns(model_folder(cfg.pretrained)))


def _normalization(settings: dict) -> dict:
    """The config of a data preprocessor that does what the model's image processor does."""
    scale = settings.get("rescale_factor", 1 / 255) if settings.get("do_rescale", True) else 1
    mean, std = (0, 0, 0), (1, 1, 1)
    if settings.get("do_normalize", True):
        mean = settings.get("image_mean", _IMAGENET_MEAN)
        std = settings.get("image_std", _IMAGENET_STD)
    return dict(
        type="ClipDataPreprocessor",
        mean=[value / scale for value in mean],
        std=[value / scale for value in std],
        bgr_to_rgb=True,
        non_blocking=True,
    )
