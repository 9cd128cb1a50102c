"""The datasets of video frames, which read CocoVID files."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from mmdet.datasets import CocoDataset
from mmdet.registry import DATASETS
from mmengine.dataset import BaseDataset, force_full_init

from ...utils.errors import UserError
from ...video.image_files import read_image, read_whole
from ..annotations import Annotations, read_annotations
from ..class_names import IMAGENET_VID
from .frame_samplers import FrameSampler, KeyFrameSampler, find_frame_sampler


class VideoView:
    """One video of a dataset: its frames' mmdet data dicts, by position."""

    def __init__(self, annotations: Annotations, frames_dir: Path, video: int) -> None:
        self._annotations = annotations
        self._frames_dir = frames_dir
        self.start, self._stop = map(int, annotations.video_starts[video : video + 2])

    def __len__(self) -> int:
        return self._stop - self.start

    @property
    def labeled(self) -> np.ndarray:
        """The positions of the frames that have labels."""
        return np.flatnonzero(self._annotations.labeled[self.start : self._stop])

    def __getitem__(self, position: int) -> dict:
        table, frame = self._annotations, self.start + range(len(self))[position]
        height, width = table.sizes[frame].tolist()
        return dict(
            img_path=str(self._frames_dir / table.file_names[frame].decode()),
            img_id=int(table.image_ids[frame]),
            video_id=int(table.videos[frame]),
            frame_id=int(table.frame_ids[frame]),
            height=height,
            width=width,
            instances=[
                dict(
                    bbox=table.boxes[i].tolist(),
                    bbox_label=int(table.labels[i]),
                    instance_id=int(table.tracks[i]),
                    ignore_flag=int(table.ignored[i]),
                )
                for i in range(*table.box_starts[frame : frame + 2])
            ],
        )


@DATASETS.register_module()
class VideoDetDataset(BaseDataset):
    """Any CocoVID or COCO file, with one item for each key frame.

    A pipeline that starts with a frame sampler gets clips. Any other gets single frames in mmdet's
    usual form. In test mode every labelled frame is a key frame; in training the sampler chooses.

    Args:
        metainfo: ``classes`` are matched to the file's categories by name. By default they are the
            file's own, in order of id.
        data_prefix: ``img`` (or ``img_path``) is the folder of the frames. By default that is the
            file's ``info.frames_dir``, else ``frames`` beside the file, else the file's folder.
        filter_cfg: ``filter_empty_gt`` drops key frames without objects from training. They still
            serve as other frames' references.
        with_unlabeled: in test mode, visit the frames without labels too, as a tracker must.
    """

    data_list: np.ndarray  # the key frames, as indices into `annotations`

    def __init__(
        self,
        ann_file: str = "",
        *,
        metainfo: Mapping | None = None,
        data_prefix: dict | None = None,
        with_unlabeled: bool = False,
        **kwargs: Any,
    ) -> None:
        self.with_unlabeled = with_unlabeled
        metainfo = dict(metainfo or {})
        if (classes := metainfo.get("classes")) is not None:
            metainfo["classes"] = (classes,) if isinstance(classes, str) else tuple(classes)
        kwargs["serialize_data"] = False  # there are no Python objects to serialise
        super().__init__(ann_file, metainfo=metainfo, data_prefix=data_prefix or {}, **kwargs)

    @property
    def frame_sampler(self) -> FrameSampler | None:
        return find_frame_sampler(self.pipeline.transforms)

    def load_data_list(self) -> np.ndarray:
        table = read_annotations(self.ann_file)
        self.file_classes = table.classes
        self._metainfo["classes"] = self._metainfo.get("classes") or table.classes
        self.annotations = table = table.with_classes(self._metainfo["classes"])
        self.frames_dir = Path(next(iter(self.data_prefix.values()), table.frames_dir))

        usable = table.labeled.copy()
        if self.test_mode:
            keys = np.flatnonzero(usable | self.with_unlabeled)
        else:
            if (self.filter_cfg or {}).get("filter_empty_gt"):
                usable &= np.bincount(table.frames[~table.ignored], minlength=len(table)) > 0
            keys = (self.frame_sampler or KeyFrameSampler()).key_frames(table, usable)
        if not usable[keys].any():
            raise UserError(f"{self.ann_file} has no labelled frame to use")
        return keys

    @force_full_init
    def get_data_info(self, idx: int) -> dict:
        video, position = self.locate(idx)
        return dict(video[position], sample_idx=idx % len(self))

    @force_full_init
    def get_cat_ids(self, idx: int) -> list[int]:
        return [instance["bbox_label"] for instance in self.get_data_info(idx)["instances"]]

    def prepare_data(self, idx: int) -> Any:
        return self.prepare_frame(*self.locate(idx), sample_idx=idx % len(self))

    def prepare_frame(self, video: VideoView, position: int, **info: Any) -> Any:
        """The pipeline's output for any frame of a video, labelled or not."""
        if self.frame_sampler is not None:
            return self.pipeline(dict(video=video, position=position))
        frame = dict(video[position], **info)
        if self.pipeline.transforms:
            read_whole(frame["img_path"])  # refuses a cut-off JPEG, which mmcv would accept
        try:
            return self.pipeline(frame)
        except AssertionError:
            read_image(frame["img_path"])  # if the image is the cause, this names it
            raise

    @force_full_init
    def video_lengths(self) -> np.ndarray:
        """The number of items in each video, in the items' order."""
        videos = self.annotations.videos[self.data_list]
        return np.diff(np.flatnonzero(np.diff(videos, prepend=-1, append=-1)))

    def locate(self, idx: int) -> tuple[VideoView, int]:
        """The item's video, and its key frame's position in it."""
        frame = int(self.data_list[idx])
        video = VideoView(self.annotations, self.frames_dir, self.annotations.videos[frame])
        return video, frame - video.start


@DATASETS.register_module()
class ImageNetVIDDataset(VideoDetDataset):
    """ImageNet VID, or the same 30 classes of ImageNet DET."""

    METAINFO = dict(classes=tuple(IMAGENET_VID.values()))


@DATASETS.register_module()
class CocoStillsDataset(VideoDetDataset):
    """COCO's still images, with its 80 classes in the order of mmdet's checkpoints."""

    METAINFO = dict(classes=CocoDataset.METAINFO["classes"])
