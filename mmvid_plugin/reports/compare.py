"""Does using the video help on this data? One model, scored in each of its modes and tracked."""

import sys
import time
from copy import deepcopy
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from mmengine.hooks import Hook

from ..data.annotations import Annotations
from ..engine.config import metric_configs
from ..engine.quiet import quiet_runner
from ..engine.trained import enable_tracking, scoring_config
from ..evaluation.average_precision import Scores, evaluate, match_detections
from ..evaluation.detections import Detections, read_detections
from ..evaluation.matching import UNMATCHED
from ..models.still_detector import as_video_detector
from ..tracking.seq_nms import SeqNMS

MODES = dict(still="still", live="live", video="whole video")


@dataclass(frozen=True)
class Row:
    name: str
    scores: Scores
    frames_per_second: float
    detections: Detections


class _Stopwatch(Hook):
    """Times the frames alone, without loading the model or scoring."""

    def before_test_epoch(self, runner: Any) -> None:
        self._start = time.perf_counter()

    def after_test_iter(self, *args: Any, **kwargs: Any) -> None:
        self.seconds = time.perf_counter() - self._start


def compare(
    model: str | None, checkpoint: str | None, data: Path, protocol: str, precision: str
) -> tuple[Annotations, list[Row]]:
    """Each row runs as in ``mmvid test``. A single-frame detector has only the "still" mode."""
    cfg = scoring_config(model, checkpoint, data)
    cfg.test_cfg.precision = precision
    with TemporaryDirectory() as folder:
        cfg.test_evaluator = metric_configs(cfg.test_evaluator)[0]
        cfg.test_evaluator.update(outfile=str(Path(folder, "found.json")), seq_nms=False)
        runner = quiet_runner(cfg, Path(folder), "Frames")  # all rows share its model
        runner.register_hook(watch := _Stopwatch())

        def run(name: str, mode: str, **tracking: Any) -> tuple[Annotations, Row]:
            print(f"Running: {name}", file=sys.stderr)
            own = deepcopy(cfg)
            own.test_cfg.mode = mode
            if tracking:
                enable_tracking(own, **tracking)
            runner._test_loop = dict(own.test_cfg, dataloader=own.test_dataloader)
            runner.test()
            table = runner.test_evaluator.metrics[0].annotations
            found = read_detections(cfg.test_evaluator.outfile, table)
            speed = len(runner.test_dataloader.dataset) / watch.seconds
            return table, Row(name, evaluate(table, found, protocol), speed, found)

        rows, uses_references = [], as_video_detector(runner.model).uses_references
        for mode in MODES if uses_references else ["still"]:
            table, row = run(MODES[mode], mode)
            rows += [row, _with_seq_nms(table, row, protocol)]
        rows += [run("track, live", "live", every=None)[1], run("track", "video", every=None)[1]]
        # The last row has the choice of frames that is not this model's default.
        name, every = ("skipping frames", "auto") if uses_references else ("every frame", 1)
        return table, [*rows, run(f"track, {name}", "video", every=every)[1]]


def _with_seq_nms(table: Annotations, row: Row, protocol: str) -> Row:
    SeqNMS()(row.detections[:1], table.videos)  # compiles it, which should not be timed
    start = time.perf_counter()
    found = SeqNMS()(row.detections, table.videos)
    frames = table.labeled.sum()
    seconds = frames / row.frames_per_second + time.perf_counter() - start
    return Row(f"{row.name} + Seq-NMS", evaluate(table, found, protocol), frames / seconds, found)


def frame_quality(table: Annotations, detections: Detections, protocol: str) -> np.ndarray:
    """(F,) the summed scores of a frame's true positives, minus those of its false positives."""
    found, matches = match_detections(table, detections, protocol, 0.5)
    signs = (matches >= 0).astype(float) - (matches == UNMATCHED)
    return np.bincount(found.frames, signs * found.scores, minlength=len(table))
