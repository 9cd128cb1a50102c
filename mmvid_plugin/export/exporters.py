"""The exporters of Siamese SSD and of Hugging Face's detectors."""

from typing import Any

import torch
from torch import Tensor

from ..models.candidates import Candidates, best_classes
from ..models.utils import anchor_rows
from .base import EXPORTERS, Exporter, ScoredBoxes
from .formulas import anchors_of, best_rows, decode
from .selection import PerClass, PerObject, Selection


@EXPORTERS.register_module("SiameseSSD")
class SSDExporter(Exporter):
    @property
    def selection(self) -> Selection:
        return PerClass.of(self.model.test_cfg)

    def encode(self, image: Tensor, meta: dict) -> list[dict[str, Tensor]]:
        """For each level, every anchor's box and class scores."""
        head = self.model.bbox_head
        logits, deltas = head(self.model.extract_feat(image))
        return [
            dict(
                boxes=decode(head.bbox_coder, anchors, anchor_rows([own_deltas], 4)[0], meta),
                scores=anchor_rows([own], head.cls_out_channels)[0].softmax(1)[:, :-1],
            )
            for own, own_deltas, anchors in zip(
                logits, deltas, anchors_of(head, logits), strict=True
            )
        ]

    def detect(self, key: list[dict[str, Tensor]], references: list, meta: dict) -> ScoredBoxes:
        """Each level's ``nms_pre`` best pairs of an anchor and a class."""
        classes, parts = self.model.bbox_head.num_classes, []
        for level in key:
            scores = level["scores"].reshape(-1)
            best = best_rows(scores, self.model.test_cfg.get("nms_pre", -1))
            parts.append((level["boxes"][best // classes], scores[best], best % classes))
        return ScoredBoxes(*map(torch.cat, zip(*parts, strict=True)))


@EXPORTERS.register_module("HuggingFaceDetector")
class CandidatesExporter(Exporter):
    @property
    def selection(self) -> Selection:
        return PerObject.of(self.model.test_cfg)

    def encode(self, image: Tensor, meta: dict) -> Any:
        return self.model.candidates(image, [meta])[0]

    def detect(self, key: Candidates, references: list, meta: dict) -> ScoredBoxes:
        return ScoredBoxes(key.boxes, *best_classes(key), key.features)
