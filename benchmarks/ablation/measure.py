"""A finished run's figures: its scores, and what its method does inside the network."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from mmdet.registry import DATASETS
from mmengine import Config
from mmengine.dataset import pseudo_collate
from mmengine.registry import init_default_scope
from torch import Tensor
from torchvision.ops import box_iou

from mmvid_plugin.data.annotations import Annotations, read_annotations
from mmvid_plugin.data.datasets.video_dataset import VideoView
from mmvid_plugin.engine.config import find_step, frame_pipeline
from mmvid_plugin.engine.trained import load_trained
from mmvid_plugin.evaluation.average_precision import evaluate
from mmvid_plugin.evaluation.detections import Detections, read_detections
from mmvid_plugin.models import SSELSA, CorrelationLoss, SiameseSSD
from mmvid_plugin.ops.track_attention import NO_OBJECT, box_tracks
from mmvid_plugin.reports import probes
from mmvid_plugin.tracking.seq_nms import SeqNMS
from mmvid_plugin.video.frames import FrameInput

from .runs import Run

PAIRS = 100
KEY_FRAMES = 50


def measure(run: Run, files: dict[str, Path]) -> dict[str, dict]:
    """The scores of each mode and of Seq-NMS, and the table's probe."""
    table = read_annotations(run.data / "val.json")
    found = {mode: read_detections(file, table) for mode, file in files.items()}
    found["seq_nms"] = SeqNMS()(found["video"], table.videos)
    result = {
        mode: evaluate(table, boxes, "ilsvrc", 0.5).summary() for mode, boxes in found.items()
    }
    if run.table.probe:
        init_default_scope("mmdet")
        cfg, model, _ = load_trained(run.config_file, run.folder)
        if run.table.probe == "cosine":
            result["probe"] = cosine(cfg, model, table)
        else:
            errors = confusions(table, found["video"]) | by_company(table, found["video"])
            result["probe"] = attention(cfg, model, table) | errors
    return {
        name: {key: round(value, 5) for key, value in figures.items() if value is not None}
        for name, figures in result.items()
    }


def _clips(
    model: SiameseSSD | SSELSA, table: Annotations, pipeline: list, count: int, test_mode: bool
) -> Iterator[tuple[VideoView, dict]]:
    """``count`` evenly spaced clips of the scored videos, each with all its references."""
    dataset = DATASETS.build(
        dict(type="VideoDetDataset", ann_file=str(table.path), pipeline=pipeline)
        | dict(test_mode=test_mode)
    )
    for index in np.unique(np.linspace(0, len(dataset) - 1, count).astype(int)).tolist():
        video, position = dataset.locate(index)
        if not test_mode:
            yield video, model.data_preprocessor(pseudo_collate([dataset[index]]))
            continue
        references = dataset.frame_sampler.references(video, position)
        frames = {
            p: FrameInput.of(dataset.prepare_frame(video, p)) for p in {position, *references}
        }
        yield video, probes.make_clip(model, frames, position, references)


@torch.no_grad()
def cosine(cfg: Config, model: SiameseSSD, table: Annotations) -> dict[str, float]:
    """The cosine distance of an object's features to its own, and to another's, one frame later.

    The second shows whether the loss has made a track's features alike, or all features.
    """
    pipeline = [
        dict(type="PairFrameSampler", gap=1),
        dict(type="LoadClip"),
        dict(type="ClipResize", scale=find_step(frame_pipeline(cfg), "Resize").scale),
        dict(type="PackClip"),
    ]
    distances = defaultdict(list)
    for _, clip in _clips(model, table, pipeline, PAIRS, test_mode=False):
        features = model.extract_feat(clip["inputs"])
        anchors = model.bbox_head.anchors(features)
        first, second = (sample.gt_instances for sample in clip["data_samples"])
        partners = dict(same_track=second)
        if len(second) > 1:
            partners["other_track"] = second.clone()
            partners["other_track"].bboxes = second.bboxes.roll(1, 0)
        for name, partner in partners.items():
            terms = CorrelationLoss()(features, anchors, [first, partner])
            distances[name] += [float(terms["cosine_distance"])] * int(terms["tracks"])
    return {name: float(np.mean(values)) for name, values in distances.items()}


def attention(cfg: Config, model: SSELSA, table: Annotations) -> dict[str, float]:
    """The share of an object's attention to other frames that lands on its own track.

    ``chance`` is the share that uniform attention would put there.
    """
    if not model.uses_references:
        return {}
    shares, pipeline = [], cfg.test_dataloader.dataset.pipeline
    for video, clip in _clips(model, table, pipeline, KEY_FRAMES, test_mode=True):
        found, key = probes.attention(model, clip, limit=10), clip["data_samples"][0].position
        elsewhere = found.positions != key
        attended = torch.empty_like(found.positions)
        for position in found.positions.unique().tolist():
            in_frame = found.positions == position
            attended[in_frame] = _tracks(found.boxes[in_frame], video[position])
        for track, row in zip(_tracks(found.objects.boxes, video[key]), found.shares, strict=True):
            if track != NO_OBJECT and (total := row[elsewhere].sum()) > 0:
                own = (attended == track)[elsewhere]
                shares.append((float(row[elsewhere][own].sum() / total), float(own.float().mean())))
    return dict(zip(("own_track", "chance"), np.mean(shares, 0).tolist(), strict=True))


def confusions(table: Annotations, found: Detections) -> dict[str, float]:
    """The share of objects whose best box names another object's class, or one not in the video."""
    videos, errors = table.videos[table.frames], []
    for i, (frame, label) in enumerate(zip(table.frames, table.labels, strict=True)):
        near = found[found.frames == frame]
        on_it = box_iou(torch.tensor(near.boxes), torch.tensor(table.boxes[i, None]))[:, 0] >= 0.5
        near = near[on_it.numpy()]
        guess = near.labels[near.scores.argmax()] if len(near) else label
        present = guess in table.labels[videos == videos[i]]
        errors.append((not present, present and guess != label))
    return dict(zip(("absent_class", "other_class"), np.mean(errors, 0).tolist(), strict=True))


def by_company(table: Annotations, found: Detections) -> dict[str, float]:
    """The mAP on the videos whose objects are all of one class, and on the others."""
    videos, _ = np.unique([table.videos[table.frames], table.labels], axis=1)
    one_class = np.bincount(videos)[table.videos] == 1
    return {
        name: evaluate(replace(table, labeled=frames), found).summary()["mAP"]
        for name, frames in dict(one_class=one_class, several_classes=~one_class).items()
    }


def _tracks(boxes: Tensor, frame: dict) -> Tensor:
    """The track that each of the (N, 4) boxes lies on, or ``NO_OBJECT``."""
    objects = torch.tensor([o["bbox"] for o in frame["instances"]])
    return box_tracks(boxes, objects, torch.tensor([o["instance_id"] for o in frame["instances"]]))
