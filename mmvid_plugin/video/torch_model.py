"""A trained torch model with its test pipeline, as ``VideoInferencer`` runs it."""

from itertools import chain

import numpy as np
from mmengine.dataset import Compose
from mmengine.registry import DefaultScope

from ..data.datasets.frame_samplers import find_frame_sampler
from ..engine.config import frame_pipeline
from ..engine.trained import Options, load_trained
from ..models.utils import weights_digest
from ..utils.files import StrPath
from .frames import FrameInput
from .predictor import Predictor, usable_device
from .references import reference_policy


class TorchModel:
    """The arguments are those of ``VideoInferencer``."""

    def __init__(
        self,
        model: StrPath | None,
        checkpoint: StrPath | None,
        options: Options,
        *,
        mode: str,
        device: str | None,
        precision: str,
        compile: bool,
    ) -> None:
        self.device, self._precision, self._compile = usable_device(device), precision, compile
        self.cfg, self.model, self.classes = load_trained(model, checkpoint, options)
        self.model.to(self.device)
        with DefaultScope.overwrite_default_scope("mmdet"):
            self._pipeline = Compose([_for_arrays(step) for step in frame_pipeline(self.cfg)])
        self._as_loaded = self._weight_versions()
        self._as_sped_up: list[tuple[int, int]] = []
        self.uses_references = self.predictor.uses_references
        self.policy = reference_policy(self.predictor, self._pipeline.transforms, mode)

    @property
    def predictor(self) -> Predictor:
        """The sped-up copy of ``model``. It is made again if the model's weights have changed."""
        if (versions := self._weight_versions()) != self._as_sped_up:
            self._predictor = Predictor(self.model, self.device, self._precision, self._compile)
            self._as_sped_up = versions
        return self._predictor

    @property
    def has_new_weights(self) -> bool:
        return self._weight_versions() != self._as_loaded

    def identity(self) -> str:
        return weights_digest(self.model, repr((self.cfg.model, frame_pipeline(self.cfg))))

    def prepare(self, image: np.ndarray) -> FrameInput:
        frame: dict = dict(img=image)
        if find_frame_sampler(self._pipeline.transforms):
            frame = dict(video=[frame], position=0)
        prepared = FrameInput.of(self._pipeline(frame))
        if self.device.type == "cuda":  # a pinned frame is copied while the GPU goes on working
            return prepared._replace(image=prepared.image.pin_memory())
        return prepared

    def _weight_versions(self) -> list[tuple[int, int]]:
        tensors = chain(self.model.parameters(), self.model.buffers())
        return [(tensor.data_ptr(), tensor._version) for tensor in tensors]


def _for_arrays(step: dict) -> dict:
    loads_file = str(step["type"]).endswith("LoadImageFromFile")
    return dict(step, type="LoadImageFromNDArray") if loads_file else step
