"""The exporter of SELSA and S-SELSA. The attention that it traces is the model's own code."""

from typing import Any

import torch
from torch import Tensor

from ..models.selsa_roi_head import Embedding, Reference, SSELSARoIHead
from ..utils.errors import UserError
from .base import EXPORTERS, Exporter, ScoredBoxes
from .formulas import decode
from .selection import PerClass, Selection
from .two_stage import pool_rois, proposals


@EXPORTERS.register_module("SSELSA")
class SELSAExporter(Exporter):
    @property
    def selection(self) -> Selection:
        return PerClass.of(self.model.test_cfg.rcnn)

    def encode(self, image: Tensor, meta: dict) -> dict[str, Any]:
        model, head = self.model, self.model.roi_head
        if type(head).embed is not SSELSARoIHead.embed:  # the code below repeats that method
            raise UserError(f"{type(head).__name__} has its own `embed`, which is not exported")
        maps = model.extract_feat(image, [meta])
        logits, deltas = model._rpn_outputs(maps)
        boxes = proposals(model.rpn_head, logits, deltas, model.test_cfg.rpn, meta)
        roi_maps = [maps[i] for i in model.roi_levels or range(len(maps))]
        pooled = pool_rois(head.bbox_roi_extractor, roi_maps, boxes)
        x = head.bbox_head.shared_fcs[0](pooled.flatten(1))
        statistics = head.similarity.describe(pooled) if head.similarity else None
        return dict(boxes=boxes, embedding=Embedding(x, statistics))

    def as_reference(self, key: dict[str, Any]) -> Reference:
        return self.model.roi_head.as_reference(key["embedding"])

    def detect(self, key: dict[str, Any], references: list[Reference], meta: dict) -> ScoredBoxes:
        """Every pair of a proposal and a class. The frame attends to itself too, as in SSELSA."""
        head = self.model.roi_head.bbox_head
        references = [self.as_reference(key), *references] if references else []
        logits, deltas = self.model.roi_head.classify(key["embedding"], references)
        classes = head.num_classes
        deltas = deltas.repeat(1, classes) if head.reg_class_agnostic else deltas
        priors = key["boxes"].repeat(1, classes).reshape(-1, 4)
        boxes = decode(head.bbox_coder, priors, deltas.reshape(-1, 4), meta)
        labels = torch.arange(classes).repeat(logits.shape[0])
        return ScoredBoxes(boxes, logits.softmax(1)[:, :-1].reshape(-1), labels)
