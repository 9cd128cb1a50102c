"""Pictures of a test run, for data sets whose videos share frame names."""

import os
from collections.abc import Sequence

from mmdet.engine.hooks import DetVisualizationHook
from mmdet.registry import HOOKS
from mmdet.structures import DetDataSample
from mmengine.runner import Runner


@HOOKS.register_module()
class VideoVisualizationHook(DetVisualizationHook):
    """Saves each picture under ``test_out_dir`` in the same subfolder as its frame."""

    test_out_dir: str | None

    def before_test(self, runner: Runner) -> None:
        self._out_root = self.test_out_dir
        if self._out_root is not None:
            dataset = runner.test_dataloader.dataset
            folders = {_folder(dataset.get_data_info(i)["img_path"]) for i in range(len(dataset))}
            self._frames_root = os.path.commonpath(list(folders))

    def after_test(self, runner: Runner) -> None:
        if self._out_root is not None:
            folder = os.path.join(runner.work_dir, runner.timestamp, self._out_root)
            runner.logger.info(f"The pictures are in {folder}")

    def after_test_iter(
        self, runner: Runner, batch_idx: int, data_batch: dict, outputs: Sequence[DetDataSample]
    ) -> None:
        for sample in outputs:
            if self._out_root is not None:
                video = os.path.relpath(_folder(sample.img_path), self._frames_root)
                self.test_out_dir = os.path.join(self._out_root, video)
            super().after_test_iter(runner, batch_idx, data_batch, [sample])
        self.test_out_dir = self._out_root


def _folder(path: str) -> str:
    return os.path.dirname(os.path.abspath(path))
