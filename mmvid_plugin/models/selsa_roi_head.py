"""The RoI head of SELSA and S-SELSA.

N counts a key frame's RoIs, M its references' RoIs, and D the width of the FC layers.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from mmdet.models import StandardRoIHead
from mmdet.models.task_modules import SamplingResult
from mmdet.registry import MODELS
from mmdet.structures import DetDataSample
from mmdet.structures.bbox import bbox2roi
from mmengine.structures import InstanceData
from torch import Tensor, nn
from torch.utils._pytree import tree_map_only

from ..ops.attention import attend, attention_logits, normalize_heads
from ..ops.track_attention import box_tracks, track_attention_loss
from .layers import AnyLayoutRoILayer, Linear, with_early_stop
from .utils import full_precision


class Embedding(NamedTuple):
    """One frame's RoIs after the first FC layer. Up to there, no frame affects another."""

    x: Tensor  # (N, D), before the ReLU
    statistics: Any  # the similarity's description of the RoIs, or None


class Reference(NamedTuple):
    """One frame's M proposals, as attention needs them."""

    keys: list[Tensor]  # for each aggregation block, (M, D)
    values: list[Tensor]
    statistics: Any


class Aggregator(nn.Module):
    """Multi-head attention over the references. Its output starts at zero."""

    starts_neutral = True
    normalized: Tensor | None  # not None if heads are normalised; a buffer, so checkpoints hold it

    def __init__(self, channels: int, heads: int, normalize: bool = False) -> None:
        super().__init__()
        if channels % heads:
            raise ValueError(f"{channels} channels cannot be divided among {heads} heads")
        self.heads = heads
        self.query = Linear(channels, channels)
        self.key = Linear(channels, channels)
        self.value = Linear(channels, channels)
        self.output = Linear(channels, channels)
        nn.init.zeros_(self.output.weight)
        nn.init.zeros_(self.output.bias)
        self.register_buffer("normalized", torch.ones(()) if normalize else None)
        if normalize:  # so that similar RoIs attend to each other from the first step
            self.key.load_state_dict(self.query.state_dict())

    def keys(self, x: Tensor) -> Tensor:
        return self._normalize(self.key(x))

    def forward(
        self, x: Tensor, keys: Tensor, values: Tensor, adjust: Callable[[Tensor], Tensor] | None
    ) -> Tensor:
        return self.output(attend(self._normalize(self.query(x)), keys, values, self.heads, adjust))

    def logits(self, x: Tensor, keys: Tensor, adjust: Callable[[Tensor], Tensor] | None) -> Tensor:
        """The (heads, N, M) logits whose softmax ``forward`` attends by."""
        logits = attention_logits(self._normalize(self.query(x)), keys, self.heads)
        return adjust(logits) if adjust else logits

    def _normalize(self, x: Tensor) -> Tensor:
        return x if self.normalized is None else normalize_heads(x, self.heads)

    def _load_from_state_dict(self, weights: dict[str, Tensor], prefix: str, *args: Any) -> None:
        """The checkpoint decides whether heads are normalised, as its weights depend on that."""
        if f"{prefix}query.weight" in weights:
            marked = f"{prefix}normalized" in weights
            self.normalized = self.query.weight.new_ones(()) if marked else None
        super()._load_from_state_dict(weights, prefix, *args)


@MODELS.register_module()
class SSELSARoIHead(StandardRoIHead):
    """Faster R-CNN's box head, with x <- ReLU(x + attention over references) after each FC layer.

    As in MMTracking, references are not aggregated themselves, so each can be encoded once.

    Args:
        bbox_head: a ``Shared2FCBBoxHead``, or another with shared FC layers only.
        aggregate: False builds no attention, which leaves a still Faster R-CNN.
        num_heads: of the attention.
        normalize: normalise each head's queries and keys, which the papers do not. Without it,
            AdamW can grow the logits until each RoI attends to a single other one. Trained
            attention weights keep the setting that they were trained with.
        similarity: None for SELSA; ``SSIMSimilarity`` or ``AdditiveSSIMSimilarity`` for S-SELSA.
            It is computed once from the RoI features, for all blocks and heads.
        reference_proposals: attend to only this many of each frame's best proposals.
        loss_track_weight: the weight of a loss that teaches each RoI to attend to its own track.
            The papers have none. It needs track ids, and labels on the reference frames.
    """

    def __init__(
        self,
        *,
        aggregate: bool = True,
        num_heads: int = 16,
        normalize: bool = False,
        similarity: dict | None = None,
        reference_proposals: int | None = None,
        loss_track_weight: float = 0.0,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        head = self.bbox_head
        others = [head.shared_convs, head.cls_convs, head.cls_fcs, head.reg_convs, head.reg_fcs]
        if any(others) or not head.shared_fcs or head.with_avg_pool or self.with_shared_head:
            raise ValueError("SSELSARoIHead needs a box head of shared FC layers only")
        head.shared_fcs = nn.ModuleList(
            Linear(fc.in_features, fc.out_features) for fc in head.shared_fcs
        )
        extractor = self.bbox_roi_extractor
        extractor.roi_layers = nn.ModuleList(map(AnyLayoutRoILayer, extractor.roi_layers))
        self.aggregators: Any = nn.ModuleList(
            Aggregator(fc.out_features, num_heads, normalize) for fc in head.shared_fcs if aggregate
        )
        self.similarity = MODELS.build(similarity) if similarity and aggregate else None
        self.reference_proposals = reference_proposals
        self.loss_track_weight = loss_track_weight if aggregate else 0.0

    def embed(self, features: Sequence[Tensor], boxes: Sequence[Tensor]) -> list[Embedding]:
        """From a batch's feature maps and each frame's (N, 4) boxes, in input pixels."""
        rois = bbox2roi(list(boxes))
        maps = [m.float() for m in features[: self.bbox_roi_extractor.num_inputs]]
        with full_precision(rois):
            pooled = self.bbox_roi_extractor(maps, rois)
        if not len(rois):  # keep the network in the graph, as distributed training requires
            pooled = pooled + 0 * sum(m.mean() for m in maps)
        counts = [len(frame) for frame in boxes]
        embedded = self.bbox_head.shared_fcs[0](pooled.flatten(1))
        return [
            Embedding(x, self.similarity.describe(frame) if self.similarity else None)
            for x, frame in zip(embedded.split(counts), pooled.split(counts), strict=True)
        ]

    def as_reference(self, embedding: Embedding) -> Reference:
        """The keys and values of a frame's best proposals. Its RoIs must be sorted best first."""
        best = slice(self.reference_proposals)
        x, keys, values = embedding.x[best], [], []
        for i, block in enumerate(self.aggregators):
            x = self.bbox_head.shared_fcs[i](F.relu(x)) if i else x
            keys.append(block.keys(x))
            values.append(block.value(x))
        statistics = tree_map_only(Tensor, lambda rows: rows[best], embedding.statistics)
        return Reference(keys, values, statistics)

    def classify(
        self,
        embedding: Embedding,
        references: Sequence[Reference],
        attention: list[Tensor] | None = None,
    ) -> tuple[Tensor, Tensor]:
        """A key frame's float32 class logits and box deltas, after attending to any references.

        Args:
            attention: a list to which each block's (heads, N, M) attention logits are added.
        """
        adjust = None
        if self.similarity and references:
            parts = [
                self.similarity.compare(embedding.statistics, r.statistics) for r in references
            ]
            adjust = partial(self.similarity.adjust, similarity=torch.cat(parts, 1))
        x = embedding.x
        for i, fc in enumerate(self.bbox_head.shared_fcs):
            x = fc(x) if i else x
            if references:
                keys = torch.cat([reference.keys[i] for reference in references])
                values = torch.cat([reference.values[i] for reference in references])
                if attention is not None:
                    attention.append(self.aggregators[i].logits(x, keys, adjust))
                x = x + self.aggregators[i](x, keys, values, adjust)
            x = F.relu(x)
        return self.bbox_head.fc_cls(x).float(), self.bbox_head.fc_reg(x).float()

    def loss(
        self,
        x: Sequence[Tensor],
        rpn_results_list: list[InstanceData],
        batch_data_samples: list[DetDataSample],
        reference_samples: Sequence[DetDataSample] = (),
    ) -> dict:
        """The loss of B key frames, each attending to its own clip alone.

        ``x`` and the proposals are of all T * B frames, and the samples are the key frames'.
        Only the track loss needs the other frames' samples.
        """
        clips = len(batch_data_samples)
        sampled = list(map(self._sample, rpn_results_list[:clips], batch_data_samples))
        key_boxes = [result.priors for result in sampled]
        other_boxes = [p.bboxes[: self.reference_proposals] for p in rpn_results_list[clips:]]
        embeddings = self.embed(x, key_boxes + other_boxes)
        outputs, track_losses = [], []
        for b, key in enumerate(embeddings[:clips]):
            references = list(map(self.as_reference, embeddings[clips + b :: clips]))
            attention: list[Tensor] | None = [] if self.loss_track_weight else None
            outputs.append(self.classify(key, references, attention))
            if attention:
                clip = [batch_data_samples[b], *reference_samples[b::clips]]
                boxes = [key_boxes[b], *other_boxes[b::clips]]
                track_losses.append(_track_losses(torch.cat(attention), boxes, clip))
        logits, deltas = map(torch.cat, zip(*outputs, strict=True))
        with full_precision(logits):
            losses = self.bbox_head.loss_and_target(
                logits, deltas, bbox2roi(key_boxes), sampled, self.train_cfg
            )["loss_bbox"]
        if track_losses:
            terms = torch.cat(track_losses)
            losses["loss_track"] = self.loss_track_weight * terms.sum() / max(len(terms), 1)
        # With no RoI mmdet leaves these out, and ranks would then log different keys.
        return dict(loss_cls=logits.sum(), acc=logits.new_zeros(1)) | losses

    def detect(
        self,
        boxes: Tensor,
        embedding: Embedding,
        references: Sequence[Reference],
        meta: dict,
    ) -> InstanceData:
        """One key frame's detections, from its proposals and their embedding."""
        logits, deltas = self.classify(embedding, references)
        with full_precision(logits):
            return self.bbox_head.predict_by_feat(
                [bbox2roi([boxes])],
                [logits],
                [deltas],
                [meta],
                with_early_stop(self.test_cfg),
                rescale=True,
            )[0]

    def _sample(self, proposals: InstanceData, sample: DetDataSample) -> SamplingResult:
        priors = InstanceData(priors=proposals.bboxes)
        assigned = self.bbox_assigner.assign(
            priors, sample.gt_instances, sample.get("ignored_instances")
        )
        return self.bbox_sampler.sample(assigned, priors, sample.gt_instances)


def _track_losses(logits: Tensor, boxes: Sequence[Tensor], clip: Sequence[DetDataSample]) -> Tensor:
    """From a key frame's (heads, N, M) logits and the RoIs of each frame of its clip.

    A reference without objects may be unlabelled, so its RoIs are neither right nor wrong.
    """
    objects = [sample.gt_instances for sample in clip]
    own, *others = (
        box_tracks(rois, frame.bboxes, frame.instances_ids)
        for rois, frame in zip(boxes, objects, strict=True)
    )
    known = torch.cat(
        [torch.full_like(t, len(o)) > 0 for t, o in zip(others, objects[1:], strict=True)]
    )
    return track_attention_loss(logits[..., known], own, torch.cat(others)[known])
