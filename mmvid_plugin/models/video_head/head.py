"""New class and box layers over a still detector's candidates, and attention across frames.

A guess is one of the detector's candidates, or a box around a pair of them. B counts frames, N a
frame's guesses, R those that other frames attend to, C the new classes and H the head's width.
"""

from collections.abc import Sequence
from typing import NamedTuple

import torch
import torch.nn.functional as F
from mmdet.registry import MODELS
from mmdet.structures import DetDataSample
from torch import Tensor, nn
from torchvision.ops import box_iou, generalized_box_iou_loss

from ...ops.track_attention import box_tracks, track_attention_loss
from ..selsa_roi_head import Aggregator
from . import losses
from .inputs import COLOR_CHANNELS, GEOMETRY_CHANNELS, SALIENCE_CHANNELS, Frames, make_guesses

NEW_CLASS = -1
# Adam moves every weight at about the same speed, so these scales decide what is learnt first.
# Class scores and relative size carry over to unseen videos best, and position in the frame worst.
_FEATURE_SCALE, _SCORE_SCALE, _GEOMETRY_SCALE = 0.5, 3.0, 0.2
_LINEAR_SCALE, _OBJECTNESS_SCALE, _BOX_SCALE = 3.0, 10.0, 0.05
_BOX_IOU = 0.4  # a guess that overlaps an object by more learns its box


class Still(NamedTuple):
    """A frame's answers before it has seen any other. A batch has a B axis in front."""

    anchors: Tensor  # (N, 4) the guesses' boxes, in input pixels
    boxes: Tensor  # (N, 4) the same, refined
    logits: Tensor  # (N, C)
    valid: Tensor  # (N,)
    identity: Tensor  # (N, H) what queries and keys are made from
    content: Tensor  # (N, H) what values are made from

    def frames(self) -> list["Still"]:
        return [Still(*(field[i] for field in self)) for i in range(len(self.boxes))]


class Reference(NamedTuple):
    """A frame's R best guesses, as attention needs them."""

    keys: Tensor  # (R, H)
    values: Tensor  # (R, H)
    log_confidence: Tensor  # (R,)
    boxes: Tensor  # (R, 4)

    def weigh(self, logits: Tensor) -> Tensor:
        """Shift (..., R) logits, so that each key's share is multiplied by its confidence."""
        return logits + self.log_confidence


@MODELS.register_module()
class CandidateHead(nn.Module):
    """Adds corrections, which start at zero, to the wrapped detector's logits and boxes.

    Args:
        columns: for each class, the wrapped detector's class that it starts as, or ``NEW_CLASS``.
        feature_channels, detector_classes: the sizes of the detector's ``Candidates``.
        aggregate: False builds no attention, which leaves a still detector.
        pairs: how many boxes around two candidates to add to each frame's guesses.
        reference_proposals: attend to this many of each frame's best guesses.
        loss_track_weight: of the loss that teaches each guess to attend to its own track.
        duplicate_iou: leave a second guess that overlaps an object by more to NMS.
    """

    columns: Tensor

    def __init__(
        self,
        *,
        columns: Sequence[int],
        feature_channels: int,
        detector_classes: int,
        channels: int = 128,
        num_heads: int = 2,
        aggregate: bool = True,
        pairs: int = 8,
        reference_proposals: int = 16,
        dropout: float = 0.3,
        loss_track_weight: float = 1.0,
        duplicate_iou: float = 0.6,
    ) -> None:
        super().__init__()
        self.num_classes, self.pairs = len(columns), pairs
        self.reference_proposals = reference_proposals
        self.loss_track_weight, self.duplicate_iou = loss_track_weight, duplicate_iou
        self.register_buffer("columns", torch.tensor(list(columns)))
        self.dropout = nn.Dropout(dropout)

        class_free = GEOMETRY_CHANNELS + SALIENCE_CHANNELS
        inputs = feature_channels + 2 * detector_classes + class_free
        self.embed = nn.Linear(inputs, channels)
        self.fc_direct = _zero_linear(inputs, self.num_classes + 4)
        self.fc_hidden = _zero_linear(channels, self.num_classes + 4)
        self.fc_objectness = _zero_linear(class_free, 1)
        self.attention = (
            _TrackAttention(feature_channels, channels, num_heads, self.num_classes)
            if aggregate
            else None
        )

    def forward(self, frames: Frames) -> Still:
        """Each of a batch's frames, seen alone."""
        guesses = make_guesses(frames, self.pairs)
        features = _FEATURE_SCALE * self.dropout(guesses.features)
        class_free = torch.cat([_GEOMETRY_SCALE * guesses.geometry, guesses.salience], -1)
        inputs = torch.cat([features, _SCORE_SCALE * guesses.scores, class_free], -1)
        hidden = F.relu(self.embed(inputs))
        outputs = (_LINEAR_SCALE * self.fc_direct(inputs) + self.fc_hidden(hidden)).float()
        class_shifts, side_shifts = outputs.split([self.num_classes, 4], -1)

        # A new class starts at a low score, in the order of the detector's confidence.
        start = guesses.logits[..., self.columns.clamp(min=0)]
        start = start.where(self.columns != NEW_CLASS, guesses.confidence / 2 - 6)
        logits = start + class_shifts + _OBJECTNESS_SCALE * self.fc_objectness(class_free).float()
        sides = (guesses.boxes[..., 2:] - guesses.boxes[..., :2]).repeat(1, 1, 2)
        boxes = guesses.boxes + _BOX_SCALE * sides * side_shifts
        identity = guesses.features
        if self.attention is not None:
            identity = self.attention.identity(features, guesses.colors, guesses.geometry)
        return Still(guesses.boxes, boxes, logits, guesses.valid, identity, hidden)

    def as_reference(self, still: Still) -> Reference:
        assert self.attention is not None
        best = still.logits.detach().amax(1).masked_fill(~still.valid, -1e4)
        best, rows = best.topk(min(self.reference_proposals, len(best)))
        block = self.attention.block
        keys, values = block.keys(still.identity[rows]), block.value(still.content[rows])
        return Reference(keys, values, F.logsigmoid(best), still.boxes[rows].detach())

    def classify(self, still: Still, references: Sequence[Reference]) -> Tensor:
        """The frame's (N, C) logits, after attending to the references if there are any."""
        if self.attention is None or not references:
            return still.logits
        return still.logits + self.attention(still.identity, _joined(references)).float()

    def appearance(self, still: Still) -> Tensor:
        """(N, H) features whose cosine is high for the same object in two frames."""
        x = still.identity
        return (x if self.attention is None else self.attention.block.keys(x)).float()

    def loss(self, frames: Frames, samples: Sequence[DetDataSample]) -> dict[str, Tensor]:
        """The frames are of clips, in the order of ``ClipDataPreprocessor``, and all are labelled.

        Each frame is scored alone, and again after attending to the other frames of its clip.
        """
        stills = self(frames).frames()
        objects = max(sum(len(sample.gt_instances) for sample in samples), 1)
        pairs = list(zip(stills, samples, strict=True))
        alone = [self._class_loss(still.logits, still, sample) for still, sample in pairs]
        result = dict(loss_cls=torch.stack(alone).sum() / objects, loss_bbox=2 * _box_loss(pairs))
        if self.attention is None:
            return result

        clips = len(samples) // samples[0].get("clip_length", 1)
        references = list(map(self.as_reference, stills))
        key_tracks = [_tracks(r.boxes, s) for r, s in zip(references, samples, strict=True)]
        together, track_terms = [], []
        for i, (still, sample) in enumerate(pairs):
            others = [j for j in range(i % clips, len(samples), clips) if j != i] or [i]
            seen = _joined([references[j] for j in others])
            together.append(self._class_loss(self.classify(still, [seen]), still, sample))
            track_terms.append(
                track_attention_loss(
                    self.attention.logits(still.identity, seen),
                    _tracks(still.boxes.detach(), sample),
                    torch.cat([key_tracks[j] for j in others]),
                )
            )
        return result | dict(
            loss_cls_video=torch.stack(together).sum() / objects,
            loss_track=self.loss_track_weight * _mean(torch.cat(track_terms)),
        )

    def _class_loss(self, logits: Tensor, still: Still, sample: DetDataSample) -> Tensor:
        objects, boxes = sample.gt_instances, still.boxes.detach()
        iou = box_iou(objects.bboxes, boxes) * still.valid
        targets, counts = losses.class_targets(
            logits.detach(), iou, objects.labels, self.duplicate_iou
        )
        known = still.valid
        if ignored := sample.get("ignored_instances"):
            known = known & losses.outside(boxes, ignored.bboxes)
        counts = counts & known[:, None] | (targets > 0)
        return (losses.quality_focal_loss(logits, targets) * counts).sum()


class _TrackAttention(nn.Module):
    """SELSA's block, which looks for the same object and brings back evidence of its class."""

    def __init__(self, feature_channels: int, channels: int, heads: int, classes: int) -> None:
        super().__init__()
        self.embed = nn.Linear(feature_channels + COLOR_CHANNELS + GEOMETRY_CHANNELS, channels)
        self.embed_colors = nn.Linear(COLOR_CHANNELS, channels)
        self.block = Aggregator(channels, heads, normalize=True)
        self.fc_cls = nn.Linear(channels, classes, bias=False)

    def identity(self, features: Tensor, colors: Tensor, geometry: Tensor) -> Tensor:
        inputs = torch.cat([features, colors, _GEOMETRY_SCALE * geometry], -1)
        return F.relu(self.embed(inputs)) + self.embed_colors(colors)

    def forward(self, identity: Tensor, seen: Reference) -> Tensor:
        return self.fc_cls(self.block(identity, seen.keys, seen.values, seen.weigh))

    def logits(self, identity: Tensor, seen: Reference) -> Tensor:
        return self.block.logits(identity, seen.keys, seen.weigh)


def _zero_linear(inputs: int, outputs: int) -> nn.Linear:
    layer = nn.Linear(inputs, outputs)
    nn.init.zeros_(layer.weight)
    nn.init.zeros_(layer.bias)
    return layer


def _joined(references: Sequence[Reference]) -> Reference:
    return Reference(*map(torch.cat, zip(*references, strict=True)))


def _tracks(boxes: Tensor, sample: DetDataSample) -> Tensor:
    return box_tracks(boxes, sample.gt_instances.bboxes, sample.gt_instances.instances_ids)


def _mean(terms: Tensor) -> Tensor:
    """0 if there are none."""
    return terms.sum() / max(len(terms), 1)


def _box_loss(pairs: Sequence[tuple[Still, DetDataSample]]) -> Tensor:
    boxes, targets = [], []
    for still, sample in pairs:
        near, nearest = losses.box_targets(still.anchors, sample.gt_instances.bboxes, _BOX_IOU)
        boxes.append(still.boxes[near & still.valid])
        targets.append(sample.gt_instances.bboxes[nearest[near & still.valid]])
    return _mean(generalized_box_iou_loss(torch.cat(boxes), torch.cat(targets)))
