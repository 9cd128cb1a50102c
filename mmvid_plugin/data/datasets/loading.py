"""The two ends of a clip pipeline: from files to arrays, and from arrays to the model's input.

Between them, a frame's objects are the arrays in its ``gt`` dict, all of one length: ``bboxes``
(N, 4) float32 x1, y1, x2, y2, ``labels``, ``instances_ids`` and ``ignored``. A transform that drops
objects does so with ``keep_objects``, so the fields cannot fall out of step.
"""

import numpy as np
import torch
from mmdet.registry import TRANSFORMS
from mmdet.structures import DetDataSample
from mmengine.structures import InstanceData

from ...video.image_files import read_image
from .frame_samplers import Clip


def keep_objects(frame: dict, keep: np.ndarray) -> None:
    frame["gt"] = {name: values[keep] for name, values in frame["gt"].items()}


def fit_boxes_to_image(frame: dict) -> None:
    """Cut the boxes at the image's border, and drop those that lie outside it."""
    height, width = frame["img"].shape[:2]
    boxes = frame["gt"]["bboxes"].clip(0, np.array([width, height] * 2, np.float32))
    frame["gt"]["bboxes"] = boxes
    keep_objects(frame, (boxes[:, 2:] - boxes[:, :2] > 1e-2).all(1))


@TRANSFORMS.register_module()
class LoadClip:
    """Read each frame's image, unless it has one already, and gather its objects."""

    def __call__(self, clip: Clip) -> Clip:
        paths = {frame["img_path"] for frame in clip if "img" not in frame}
        images = {path: read_image(path) for path in paths}
        for frame in clip:
            if "img" not in frame:
                frame["img"] = images[frame["img_path"]]
            frame["ori_shape"] = frame["img"].shape[:2]
            frame["scale_factor"] = (1.0, 1.0)
            objects = frame.pop("instances", [])
            frame["gt"] = dict(
                bboxes=np.array([o["bbox"] for o in objects], np.float32).reshape(-1, 4),
                labels=np.array([o["bbox_label"] for o in objects], np.int64),
                instances_ids=np.array([o["instance_id"] for o in objects], np.int64),
                ignored=np.array([o["ignore_flag"] for o in objects], bool),
            )
            fit_boxes_to_image(frame)
        return clip


@TRANSFORMS.register_module()
class PackClip:
    """Per frame, a (3, H, W) uint8 tensor in ``inputs`` and a sample in ``data_samples``.

    Whatever else the frame holds becomes the sample's metainfo, along with ``clip_length``.

    Args:
        source_boxes: undo the boxes' resizing. At test time mmdet expects source pixels.
    """

    def __init__(self, *, source_boxes: bool = False) -> None:
        self.source_boxes = source_boxes

    def __call__(self, clip: Clip) -> dict:
        inputs, samples = [], []
        for frame in clip:
            image, objects = frame.pop("img"), frame.pop("gt")
            ignored = objects.pop("ignored")
            if self.source_boxes:
                objects["bboxes"] /= np.tile(frame["scale_factor"], 2)
            meta = dict(frame, img_shape=image.shape[:2], clip_length=len(clip))
            sample = DetDataSample(metainfo=meta)
            sample.gt_instances, sample.ignored_instances = (
                InstanceData(**{name: torch.from_numpy(v[keep]) for name, v in objects.items()})
                for keep in (~ignored, ignored)
            )
            inputs.append(torch.from_numpy(np.ascontiguousarray(image)).permute(2, 0, 1))
            samples.append(sample)
        return dict(inputs=inputs, data_samples=samples)
