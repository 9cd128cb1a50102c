"""DFF and FGFA: Faster R-CNN on feature maps that are moved between frames along optical flow."""

from abc import abstractmethod
from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from mmcv.cnn import ConvModule
from mmdet.registry import MODELS
from mmdet.structures import DetDataSample
from mmengine.structures import InstanceData
from torch import Tensor, nn

from ..ops.warping import cosine_weighted_mean, warp
from ..utils.errors import UserError
from .s_selsa import SSELSA
from .utils import single_frames

Features = Sequence[Tensor]  # (1, C, H, W) for each level
# On a CPU the flow network takes this many frames at once. More would not fit in the cache.
_CPU_FRAMES = 5


class FlowFrame(NamedTuple):
    """One frame's state. The backbone replaces its ``image`` with ``features``."""

    meta: dict
    flow_input: Tensor  # the frame as the flow network takes it
    image: Tensor | None
    features: Features = ()


class FlowDetector(SSELSA):
    """What DFF and FGFA share. They use ``SSELSA`` without attention, which is Faster R-CNN.

    MMTracking's checkpoints load as they are.

    Args:
        motion: the flow network, a ``FlowNetSimple``.
    """

    views = ()  # type: ignore[assignment]

    def __init__(self, *, motion: dict, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        if self.roi_head.aggregators:
            raise ValueError(f"{type(self).__name__} needs roi_head.aggregate=False")
        self.motion = MODELS.build(motion).to(memory_format=torch.channels_last)

    @property
    def uses_references(self) -> bool:
        return self.test_cfg.get("aggregate", True)

    @abstractmethod
    def training_features(
        self, images: Tensor, flow_inputs: Tensor, metas: Sequence[dict]
    ) -> Features:
        """The key frame's features, from one clip of T frames with the key frame first."""

    @abstractmethod
    def test_features(self, key: FlowFrame, references: Sequence[FlowFrame]) -> Features:
        """The key frame's features. There is at least one reference, and all are of its size."""

    def loss(self, batch_inputs: Tensor, batch_data_samples: list[DetDataSample]) -> dict:
        """The input is B clips of T frames, key frames first. Only key frames need labels."""
        length = batch_data_samples[0].get("clip_length", 1)
        if length < 2:
            raise UserError(
                f"the training clips have 1 frame, but {type(self).__name__} needs a reference "
                "frame too: set num_references in the pipeline's ReferenceFrameSampler"
            )
        clips = len(batch_data_samples) // length
        keys, metas = batch_data_samples[:clips], [s.metainfo for s in batch_data_samples]
        flow_inputs = torch.cat(list(map(self._flow_input, batch_inputs.split(1), metas)))
        by_clip = [
            self.training_features(batch_inputs[b::clips], flow_inputs[b::clips], metas[b::clips])
            for b in range(clips)
        ]
        features = [torch.cat(level) for level in zip(*by_clip, strict=True)]
        losses, proposals = self._rpn_loss(features, keys)
        return losses | self.roi_head.loss(self._roi_maps(features), proposals, keys)

    def encode(self, images: Tensor, metas: Sequence[dict]) -> list[Any]:
        """This does not run the backbone, since DFF never needs it on most frames."""
        return [
            FlowFrame(meta, self._flow_input(image, meta), image)
            for image, meta in single_frames(images, metas)
        ]

    def as_reference(self, state: Any) -> Any:
        if state.image is None:
            return state
        return state._replace(image=None, features=self.extract_feat(state.image, [state.meta]))

    def detect(self, key: Any, references: Sequence[Any]) -> InstanceData:
        """References of another size are left out, since there is no flow between such frames."""
        references = [r for r in references if r.meta["img_shape"] == key.meta["img_shape"]]
        features = (
            self.test_features(key, references) if references else self.as_reference(key).features
        )
        return super().detect(self._embed_proposals(features, key.meta), [])

    def _flow_input(self, image: Tensor, meta: dict) -> Tensor:
        """The flow network has its own normalisation, so the backbone's is undone."""
        std, mean = self.data_preprocessor.std, self.data_preprocessor.mean
        return self.motion.prepare(image * std + mean, meta["img_shape"])

    def _warped(self, features: Features, key_input: Tensor, inputs: Tensor) -> list[Tensor]:
        """T frames' features, warped onto the key frame along the flow between their inputs."""
        flow = self.motion(key_input.expand_as(inputs), inputs)
        return [warp(level, flow).to(memory_format=torch.channels_last) for level in features]


@MODELS.register_module()
class DFF(FlowDetector):
    """From "Deep Feature Flow for Video Recognition" (Zhu et al., 2017).

    The backbone runs only on references, which the paper calls key frames. Every other frame gets
    the features of its latest reference, moved along the flow between the two.
    """

    def training_features(
        self, images: Tensor, flow_inputs: Tensor, metas: Sequence[dict]
    ) -> Features:
        if len(images) != 2:
            raise UserError(f"DFF trains with num_references=1, got {len(images) - 1}")
        features = self.extract_feat(images[1:], metas[1:])
        warped = self._warped(features, flow_inputs[:1], flow_inputs[1:])
        if "img_id" in metas[0] and metas[0]["img_id"] == metas[1]["img_id"]:
            # A still image is its own reference, and is not moved. The flow network stays in the
            # graph, as distributed training requires.
            return [own + 0 * moved for own, moved in zip(features, warped, strict=True)]
        return warped

    def test_features(self, key: FlowFrame, references: Sequence[FlowFrame]) -> Features:
        nearest = min(references, key=lambda r: abs(r.meta["position"] - key.meta["position"]))
        if nearest.meta["position"] == key.meta["position"]:
            return nearest.features
        return self._warped(nearest.features, key.flow_input, nearest.flow_input)


@MODELS.register_module()
class EmbedAggregator(nn.Module):
    """FGFA's weighting of frames, by how similar their embeddings are to the key frame's.

    Args:
        num_convs: the embedding's layers. There is a ReLU between each two.
    """

    def __init__(self, *, channels: int, num_convs: int = 1, kernel_size: int = 3) -> None:
        super().__init__()
        if num_convs < 1:
            raise ValueError(f"num_convs must be at least 1, got {num_convs}")
        activations = [dict(type="ReLU")] * (num_convs - 1) + [None]
        self.embed_convs = nn.Sequential(
            *(
                ConvModule(channels, channels, kernel_size, padding=kernel_size // 2, act_cfg=act)
                for act in activations
            )
        )

    def forward(self, key: Tensor, frames: Tensor, counts: Tensor) -> Tensor:
        """The weighted mean of (T, C, H, W) ``frames``. Frame t counts ``counts[t]`` times."""
        return cosine_weighted_mean(frames, self.embed_convs(frames), self.embed_convs(key), counts)


@MODELS.register_module()
class FGFA(FlowDetector):
    """From "Flow-Guided Feature Aggregation for Video Object Detection" (Zhu et al., 2017).

    Nearby frames' features are moved onto the key frame, and averaged with its own.

    Args:
        aggregator: weighs the frames, an ``EmbedAggregator``.
    """

    def __init__(self, *, aggregator: dict, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.aggregator = MODELS.build(aggregator).to(memory_format=torch.channels_last)

    def training_features(
        self, images: Tensor, flow_inputs: Tensor, metas: Sequence[dict]
    ) -> Features:
        """As in MMTracking, training uses the key frame for the weights, but not in the mean."""
        features = self.extract_feat(images, metas)
        warped = self._warped([level[1:] for level in features], flow_inputs[:1], flow_inputs[1:])
        counts = images.new_ones(len(images) - 1)
        return [
            self.aggregator(level[:1], moved, counts)
            for level, moved in zip(features, warped, strict=True)
        ]

    def encode(self, images: Tensor, metas: Sequence[dict]) -> list[Any]:
        return list(map(self.as_reference, super().encode(images, metas)))

    def test_features(self, key: FlowFrame, references: Sequence[FlowFrame]) -> Features:
        """The key frame is added unwarped. A repeated reference is warped once and counted."""
        frames = {r.meta["position"]: r for r in references}
        repeats = Counter(r.meta["position"] for r in references) - Counter([key.meta["position"]])
        others, moved = [frames[position] for position in repeats], []
        step = _CPU_FRAMES if key.flow_input.is_cpu else len(references)
        for some in (others[i : i + step] for i in range(0, len(others), step)):
            features = [torch.cat(level) for level in zip(*(r.features for r in some), strict=True)]
            inputs = torch.cat([r.flow_input for r in some])
            moved.append(self._warped(features, key.flow_input, inputs))
        counts = key.flow_input.new_tensor([1, *repeats.values()])
        return [
            self.aggregator(own, torch.cat([own.float(), *parts]), counts)
            for own, *parts in zip(key.features, *moved, strict=True)
        ]
