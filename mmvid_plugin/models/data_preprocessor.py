from itertools import chain

from mmdet.models import DetDataPreprocessor
from mmdet.registry import MODELS


@MODELS.register_module()
class ClipDataPreprocessor(DetDataPreprocessor):
    """``DetDataPreprocessor`` for clips as well as single images.

    B clips of T frames become one batch of T * B frames, in which frame t of clip b is number
    t * B + b. The key frames therefore come first.
    """

    def forward(self, data: dict, training: bool = False) -> dict:
        if isinstance(data["inputs"][0], list | tuple):
            data = {key: list(chain.from_iterable(data[key])) for key in ("inputs", "data_samples")}
        return super().forward(data, training)
