"""The last step, which stays outside the graphs: thresholds and NMS.

Each class is both the settings in ``model.json`` and the function that applies them to the outputs
of ``detect``. The result's boxes are in the source frame's pixels.
"""

from typing import Annotated, Literal

import msgspec
from mmcv.ops import batched_nms
from mmengine import ConfigDict
from mmengine.structures import InstanceData

from ..models.candidates import select_objects
from ..models.layers import with_early_stop
from ..ops.selection import select_boxes
from ..ops.soft_nms import soft_nms
from ..utils.errors import UserError


class _Settings(msgspec.Struct, forbid_unknown_fields=True):
    pass


class PerObject(_Settings, tag_field="method", tag="per_object"):
    """One box for each object. These are the options of ``select_boxes``."""

    score_thr: float
    nms_iou: float
    same_box_iou: float
    part_iof: float
    max_per_img: int

    @classmethod
    def of(cls, test_cfg: dict) -> "Selection":
        defaults = select_boxes.__kwdefaults__ or {}
        return parse_selection(dict(defaults, **test_cfg, method="per_object"))

    def __call__(self, found: InstanceData, meta: dict) -> InstanceData:
        return select_objects(found, meta, **msgspec.structs.asdict(self))


class NMS(_Settings, omit_defaults=True):
    """As in mmcv. The settings after the first two are Soft-NMS's."""

    type: Literal["nms", "soft_nms"]
    iou_threshold: float
    method: Literal["naive", "linear", "gaussian"] | None = None
    sigma: float | None = None
    min_score: float | None = None


class PerClass(_Settings, tag_field="method", tag="per_class"):
    """mmdet's usual last step, in which one box may be kept under several classes."""

    nms: NMS
    max_per_img: Annotated[int, msgspec.Meta(gt=0)]
    score_thr: float = 0.0
    min_bbox_size: float = -1.0

    @classmethod
    def of(cls, test_cfg: dict) -> "Selection":
        own = {name: test_cfg[name] for name in cls.__struct_fields__ if name in test_cfg}
        return parse_selection(dict(own, method="per_class"))

    def __call__(self, found: InstanceData, meta: dict) -> InstanceData:
        boxes = found.bboxes / found.bboxes.new_tensor(meta["scale_factor"]).repeat(2)
        large = (boxes[:, 2:] - boxes[:, :2] > self.min_bbox_size).all(1)
        found = InstanceData(bboxes=boxes, scores=found.scores, labels=found.labels)
        found = found[large & (found.scores > self.score_thr)]
        if not len(found):
            return found
        fields, options = (found.bboxes, found.scores, found.labels), msgspec.to_builtins(self.nms)
        if self.nms.type == "soft_nms":
            del options["type"]
            keep, scores = soft_nms(*fields, max_num=self.max_per_img, **options)
            return InstanceData(bboxes=found.bboxes[keep], scores=scores, labels=found.labels[keep])
        plain = dict(type="nms", iou_threshold=self.nms.iou_threshold)
        cfg = with_early_stop(ConfigDict(nms=plain, max_per_img=self.max_per_img))
        return found[batched_nms(*fields, cfg.nms)[1]]


Selection = PerObject | PerClass


def parse_selection(test_cfg: dict) -> Selection:
    try:
        return msgspec.convert(ConfigDict(test_cfg).to_dict(), Selection)
    except msgspec.ValidationError as error:
        raise UserError(f"an exported model cannot have this model.test_cfg: {error}") from None
