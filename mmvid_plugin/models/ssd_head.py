from collections.abc import Sequence
from typing import Any

import torch
import torch.nn.functional as F
from mmdet.models import SSDHead
from mmdet.registry import MODELS
from mmengine import ConfigDict
from mmengine.structures import InstanceData
from torch import Tensor, nn

from ..ops.multibox import anchor_iou, covered_anchors, hard_negatives, match_anchors
from ..ops.soft_nms import soft_nms
from ..ops.sparse_backward import conv3x3_sparse_backward
from .utils import anchor_rows, full_precision, padded

# The sparse backward pass saves nothing on a layer with fewer output channels.
_MIN_SPARSE_CHANNELS = 128


def _class_scores(layers: Any, x: Tensor) -> Tensor:
    """``layers(x)``, with a faster backward pass on a CPU if there are many classes."""
    *stem, last = layers
    plain = type(last) is nn.Conv2d and last.kernel_size == (3, 3) and not stem
    if plain and x.is_cpu and x.requires_grad and last.out_channels >= _MIN_SPARSE_CHANNELS:
        return conv3x3_sparse_backward(x, last.weight, last.bias)
    return layers(x)


@MODELS.register_module()
class BatchedSSDHead(SSDHead):
    """``SSDHead``, with the same weights, that computes the loss of all frames at once.

    Args:
        pos_iou_thr: the IoU from which an anchor is a positive sample.
        force_best_anchor: every object also gets its best anchor, as in SSD. False follows section
            4.1 of the Siamese SSD paper to the letter: small objects then get no anchor.
        neg_pos_ratio: hard negatives for each positive.
    """

    loss_cls = None  # mmdet 3.3's prediction code reads this, and its SSDHead never sets it

    def __init__(
        self,
        *,
        pos_iou_thr: float = 0.5,
        force_best_anchor: bool = True,
        neg_pos_ratio: float = 3,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        if len(self.in_channels) != self.prior_generator.num_levels:
            raise ValueError(
                f"the head has {len(self.in_channels)} levels of channels "
                f"but {self.prior_generator.num_levels} levels of anchors"
            )
        self.pos_iou_thr = pos_iou_thr
        self.force_best_anchor = force_best_anchor
        self.neg_pos_ratio = neg_pos_ratio

    def forward(self, x: Sequence[Tensor]) -> tuple[list[Tensor], list[Tensor]]:
        """Per level, the class logits and the box deltas."""
        scores = [_class_scores(*pair) for pair in zip(self.cls_convs, x, strict=True)]
        return scores, [layers(level) for layers, level in zip(self.reg_convs, x, strict=True)]

    def anchors(self, maps: Sequence[Tensor]) -> list[Tensor]:
        """Per level, the (H * W * anchors per cell, 4) float32 anchors, cell by cell."""
        sizes = [level.shape[-2:] for level in maps]
        return self.prior_generator.grid_priors(sizes, device=maps[0].device)

    def loss_by_feat(
        self,
        cls_scores: list[Tensor],
        bbox_preds: list[Tensor],
        batch_gt_instances: list[InstanceData],
        batch_img_metas: list[dict],
        batch_gt_instances_ignore: list[InstanceData] | None = None,
    ) -> dict[str, Tensor]:
        """Eq. 3-8: softmax and Huber losses, divided by the number of positive anchors."""
        logits = anchor_rows(cls_scores, self.cls_out_channels).float()
        deltas = anchor_rows(bbox_preds, 4).float()
        anchors = torch.cat(self.anchors(cls_scores))
        boxes = padded(batch_gt_instances, "bboxes", 0)
        matches = match_anchors(
            anchor_iou(boxes, anchors), self.pos_iou_thr, self.force_best_anchor
        )
        positive, objects = matches >= 0, matches.clamp(min=0)
        negative = ~positive
        if batch_gt_instances_ignore and any(batch_gt_instances_ignore):
            negative &= ~covered_anchors(padded(batch_gt_instances_ignore, "bboxes", 0), anchors)

        labels = padded(batch_gt_instances, "labels", 0).gather(1, objects)
        labels = labels.masked_fill(~positive, self.num_classes)
        cls_losses = F.cross_entropy(logits.flatten(0, 1), labels.flatten(), reduction="none")
        cls_losses = cls_losses.view_as(labels)
        mined = hard_negatives(cls_losses, positive, negative, self.neg_pos_ratio)

        # Background anchors take themselves as the target, which keeps the logarithms finite.
        matched = boxes.gather(1, objects[..., None].expand(-1, -1, 4))
        matched = torch.where(positive[..., None], matched, anchors)
        targets = self.bbox_coder.encode(anchors.expand_as(matched), matched)
        box_losses = F.smooth_l1_loss(deltas, targets, reduction="none").sum(2)

        count = positive.sum().clamp(min=1)
        return dict(
            loss_cls=(cls_losses * (positive | mined)).sum() / count,
            loss_bbox=(box_losses * positive).sum() / count,
        )

    def predict_by_feat(
        self, cls_scores: list[Tensor], bbox_preds: list[Tensor], *args: Any, **kwargs: Any
    ) -> list[InstanceData]:
        # mmdet builds the anchors in the scores' type, and bfloat16 cannot hold a coordinate.
        with full_precision(cls_scores[0]):
            return super().predict_by_feat(
                [m.float() for m in cls_scores], [m.float() for m in bbox_preds], *args, **kwargs
            )

    def _bbox_post_process(
        self,
        results: InstanceData,
        cfg: ConfigDict,
        rescale: bool = False,
        with_nms: bool = True,
        img_meta: dict | None = None,
    ) -> InstanceData:
        """Use the Soft-NMS that stops at ``max_per_img`` boxes. mmcv's ranks all the candidates."""
        soft = with_nms and cfg.nms.type == "soft_nms"
        results = super()._bbox_post_process(results, cfg, rescale, with_nms and not soft, img_meta)
        if soft:
            options = {key: value for key, value in cfg.nms.items() if key != "type"}
            keep, scores = soft_nms(
                results.bboxes, results.scores, results.labels, max_num=cfg.max_per_img, **options
            )
            results = results[keep]
            results.scores = scores
        return results
