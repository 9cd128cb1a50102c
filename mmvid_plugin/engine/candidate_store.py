"""Running a frozen detector once on each frame, and keeping its candidates on disk."""

import json
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

import cv2
import torch
from mmdet.registry import HOOKS
from mmengine import Config
from mmengine.dataset import Compose
from mmengine.dist import barrier
from mmengine.hooks import Hook
from mmengine.runner import Runner
from safetensors.torch import save

from ..accel.fuse import fuse
from ..data.datasets.frame_samplers import find_frame_sampler
from ..data.datasets.reference_sampler import ReferenceFrameSampler
from ..data.datasets.stored_candidates import LoadCandidates, stored_file
from ..data.datasets.video_dataset import VideoDetDataset
from ..models.utils import weights_digest, without_wrapper
from ..utils.errors import DamagedFrameError, UserError
from ..utils.files import atomic_path
from ..utils.progress import progress
from ..video.image_files import read_image
from .config import frame_pipeline

FOLDER = "candidates"
_FORMAT = 1  # raise it when what is stored changes


class CandidateStore:
    """One file for each frame, in a folder that is named after the detector and its input.

    Files are only ever added, so runs may share ``root``, and it may be deleted between runs.

    Args:
        model: a ``VideoHeadDetector``.
        cfg: its config. Frames are prepared by the test pipeline.
    """

    def __init__(self, root: Path, model: Any, cfg: Config) -> None:
        self._model = model
        steps = frame_pipeline(cfg)
        self._pipeline = Compose(steps)
        self._has_sampler = find_frame_sampler(self._pipeline.transforms) is not None
        preparation = [step for step in steps if "Sampler" not in str(step.type)]
        settings = (_FORMAT, cfg.model.detector, model.num_candidates, preparation)
        digest = weights_digest(model.detector, json.dumps(settings, sort_keys=True, default=repr))
        self.folder = root / digest[:16]

    def add(self, views: Sequence[tuple[str, bool]], description: str) -> None:
        """Encode each image, flipped or not, unless it is stored. Damaged ones are left out."""
        for image, flipped in progress(views, description):
            with suppress(DamagedFrameError):  # LoadCandidates reports it later
                if not (file := stored_file(self.folder, image, flipped)).is_file():
                    content = save(self._encode(image, flipped))
                    with atomic_path(file) as temporary:
                        temporary.write_bytes(content)

    @cached_property
    def _fused(self) -> Any:
        return fuse(self._model)

    @torch.no_grad()
    def _encode(self, path: str, flipped: bool) -> dict[str, torch.Tensor]:
        image = read_image(path)
        clip = [dict(img=cv2.flip(image, 1) if flipped else image)]
        packed = self._pipeline(dict(video=clip, position=0) if self._has_sampler else clip)
        batch = self._fused.data_preprocessor(packed)
        meta = batch["data_samples"][0].metainfo
        (frame,) = self._fused.extract_feat(batch["inputs"], [meta])
        return {name: field.cpu().contiguous() for name, field in frame._asdict().items()} | dict(
            ori_shape=torch.tensor(image.shape[:2]),
            scale_factor=torch.tensor(meta["scale_factor"], dtype=torch.float64),
        )


@HOOKS.register_module()
class StoreCandidatesHook(Hook):
    """Before training, encode the frames that ``LoadCandidates`` will read. Ranks share the work.

    Args:
        out_dir: by default ``candidates`` in the work folder. All ranks must see it.
    """

    priority = "LOWEST"  # after the checks, which may refuse the run

    def __init__(self, out_dir: str | None = None) -> None:
        self.out_dir = out_dir

    def before_train(self, runner: Runner) -> None:
        model = without_wrapper(runner.model)
        datasets = dict(training=runner.train_dataloader.dataset)
        if runner.val_loop:
            datasets["validation"] = runner.val_dataloader.dataset
        store = None
        for name, dataset in datasets.items():
            steps = getattr(getattr(dataset, "pipeline", None), "transforms", ())
            for step in (step for step in steps if isinstance(step, LoadCandidates)):
                if not model.frozen:
                    raise UserError("stored candidates cannot train the detector: use LoadClip")
                root = Path(self.out_dir or Path(runner.work_dir, FOLDER))
                store = store or CandidateStore(root, model, runner.cfg)
                flips = (False, True) if step.flip else (False,)
                views = [(path, flip) for path in _images(dataset) for flip in flips]
                runner.logger.info(f"Storing {len(views)} {name} frames in {store.folder}")
                store.add(views[runner.rank :: runner.world_size], f"Encoding {name} frames")
                step.folder = store.folder
        barrier()


def _images(dataset: VideoDetDataset) -> Iterator[str]:
    """The files of the key frames, and of the references that a test pipeline adds."""
    sampler, seen = dataset.frame_sampler, set()
    for index in range(len(dataset)):
        video, position = dataset.locate(index)
        refers = isinstance(sampler, ReferenceFrameSampler)
        for p in (position, *(sampler.references(video, position) if refers else ())):  # type: ignore[union-attr]
            if video.start + p not in seen:
                seen.add(video.start + p)
                yield video[p]["img_path"]
