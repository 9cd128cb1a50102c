"""The scores as an mmengine metric, for validation and testing."""

import logging
import math
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
from mmdet.registry import METRICS
from mmengine.evaluator import BaseMetric
from mmengine.logging import print_log

from ..data.annotations import Annotations, read_annotations
from ..data.class_names import unmatched_names
from ..tracking.seq_nms import SeqNMS
from ..utils.errors import UserError
from .average_precision import check_rule, corloc, evaluate, mean
from .detections import Detections, write_detections
from .identity import evaluate_tracking
from .report import format_scores, format_tracking


@METRICS.register_module()
class VIDMetric(BaseMetric):
    """mAP, overall and by motion class, on the labelled frames that the run has seen.

    The keys start with the rule's name: ``ilsvrc/mAP``, ``ilsvrc/mAP_fast``, or ``coco@0.75/mAP``
    for a threshold other than 0.5. A motion class with no object is NaN. A run that tracks
    also gets ``HOTA`` and ``IDF1``, if the labels have track ids.

    Args:
        protocol: "ilsvrc" or "coco".
        classwise: also return each class's AP as ``AP_<name>``. The log always has them.
        corloc: also return ``CorLoc``.
        class_map: from the model's class names to the file's, where they differ.
        seq_nms: apply Seq-NMS first: True, or a dict of ``SeqNMS``'s options.
        outfile: where to write the detections as a COCO results list.
    """

    def __init__(
        self,
        ann_file: str,
        *,
        protocol: str = "ilsvrc",
        iou_thr: float = 0.5,
        classwise: bool = False,
        corloc: bool = False,
        class_map: dict[str, str] | None = None,
        seq_nms: dict | bool = False,
        outfile: str | None = None,
        prefix: str | None = None,
        collect_device: str = "cpu",
    ) -> None:
        check_rule(protocol, iou_thr)
        rule = protocol if iou_thr == 0.5 else f"{protocol}@{iou_thr:g}"
        super().__init__(collect_device=collect_device, prefix=prefix or rule)
        self.ann_file = ann_file
        self.protocol = protocol
        self.iou_thr = iou_thr
        self.classwise = classwise
        self.corloc = corloc
        self.class_map = class_map or {}
        options = {} if seq_nms is True else seq_nms
        self.seq_nms = SeqNMS(**options) if isinstance(options, dict) else None
        self.outfile = outfile

    @cached_property
    def annotations(self) -> Annotations:
        """The labels, renumbered so that they index the model's classes."""
        table = read_annotations(self.ann_file)
        classes = (self.dataset_meta or {}).get("classes") or table.classes
        classes = [self.class_map.get(name, name) for name in classes]
        if unknown := unmatched_names(table.classes, classes):
            message = f"{self.ann_file}: not scoring {unknown}, which the model does not know"
            print_log(message, "current", logging.WARNING)
        return table.with_classes(classes)

    def process(self, data_batch: Any, data_samples: Sequence[dict]) -> None:
        for sample in data_samples:
            found = sample["pred_instances"]
            boxes, scores = (found[key].cpu().float().numpy() for key in ("bboxes", "scores"))
            labels = found["labels"].cpu().numpy()
            tracks = found["instances_ids"].cpu().numpy() if "instances_ids" in found else None
            self.results.append((sample["img_id"], labels, boxes, scores, tracks))

    def compute_metrics(self, results: list) -> dict[str, float]:
        table, detections = self._gather(results)
        if self.seq_nms is not None:
            detections = self.seq_nms(detections, table.videos)
        if self.outfile is not None:
            write_detections(self.outfile, detections, table)

        scores = evaluate(table, detections, self.protocol, self.iou_thr)
        located = corloc(table, detections) if self.corloc else None
        print_log("\n" + format_scores(scores, located), "current")
        metrics = scores.summary()
        if located is not None:
            metrics["CorLoc"] = mean(located)
        if detections.tracks is not None and table.has_tracks and self.seq_nms is None:
            tracking = evaluate_tracking(table, detections)
            print_log("\n" + format_tracking(tracking), "current")
            metrics |= dict(HOTA=tracking.HOTA, IDF1=tracking.IDF1)
        if self.classwise:
            metrics |= {f"AP_{name}": value for name, value in scores.per_class.items()}
        return {key: math.nan if value is None else value for key, value in metrics.items()}

    def _gather(self, results: list) -> tuple[Annotations, Detections]:
        """The labels of the frames that the run has seen, and the detections on them."""
        table = self.annotations
        frame_of = {image_id: i for i, image_id in enumerate(table.image_ids.tolist())}
        frames: dict[int, Any] = {}
        for image_id, *found in results:
            if image_id not in frame_of:
                raise UserError(f"{self.ann_file} has no image with the id {image_id}")
            frames[frame_of[image_id]] = (frame_of[image_id], *found)
        detections = Detections.from_frames([frame[:-1] for frame in frames.values()])
        if (tracks := [frame[-1] for frame in frames.values()])[0] is not None:
            detections = replace(detections, tracks=np.concatenate(tracks))
        if (i := detections.first_not_finite()) is not None:
            name = table.file_names[detections.frames[i]].decode()
            raise UserError(f"the model's detections on {name} are not finite")
        seen = np.isin(np.arange(len(table)), list(frames))
        in_file = table.category_ids[detections.labels] >= 0
        return replace(table, labeled=table.labeled & seen), detections[in_file]
