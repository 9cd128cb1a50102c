from mmdet.datasets.transforms import Resize
from mmdet.registry import TRANSFORMS

from ...ops.resizing import resize_within


@TRANSFORMS.register_module()
class ResizeWithin(Resize):
    """``resize_within`` as a pipeline step, with the same arguments.

    Enlarging a frame costs time and adds no detail, so video is not scaled to one fixed size.
    """

    def __init__(self, *, short_side: tuple[int, int], long_side: int = 1333) -> None:
        super().__init__(scale=(long_side, short_side[1]))
        self.short_side, self.long_side = short_side, long_side

    def _resize_img(self, results: dict) -> None:
        sizes: dict = dict(short_side=self.short_side, long_side=self.long_side)
        image, scale_factor = resize_within(results["img"], **sizes)
        results.update(img=image, img_shape=image.shape[:2], scale_factor=scale_factor)
