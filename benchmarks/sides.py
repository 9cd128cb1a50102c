"""The sides of a comparison, and how they take turns.

A machine's speed drifts, so the sides alternate step by step and each ratio is taken between steps
of the same turn. Each side has a process of its own, so that its peak memory is its own. This
process never imports torch, since the commands that it starts would count that memory as theirs.
"""

import logging
import multiprocessing
import resource
import statistics
import sys
import time
import warnings
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ProcessPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from harness import Measurement, run_process

MIN_SECONDS = 4  # of timed steps, over all the sides of a comparison
SECOND_WARM_UP_BELOW = 5  # seconds. Quicker steps are warmed up twice.


class Setting(NamedTuple):
    device: str
    peer: Path | None  # the folder that holds MMTracking
    small: bool
    cpu_time: bool
    inputs: Path  # generated files, which all sides share
    folder: Path = Path()  # the side's own, empty at the start

    @property
    def on_cpu(self) -> bool:
        return self.device == "cpu"

    @property
    def frame_size(self) -> tuple[int, int]:
        """The height and width of the video detectors' input."""
        return (64, 112) if self.small else (576, 1008)


class Case(NamedTuple):
    """A function of cases.py, and its keyword arguments."""

    name: str
    options: tuple[tuple[str, object], ...]


class Command(NamedTuple):
    """An mmvid command, timed from start to exit. ``{inputs}`` and ``{out}`` are filled in."""

    line: str
    exit_code: int = 0


Side = Case | Command


def case(name: str, /, **options: object) -> Case:
    return Case(name, tuple(options.items()))


def new_process(device: str) -> ProcessPoolExecutor:
    """On a CPU it is forked from one that has the libraries imported. CUDA does not allow that."""
    context = multiprocessing.get_context("forkserver" if device == "cpu" else "spawn")
    context.set_forkserver_preload(["mmvid_plugin.models", "mmvid_plugin.video.inferencer"])
    return ProcessPoolExecutor(1, context)


def measure(sides: Sequence[Side], setting: Setting, repeats: int) -> dict[Side, Measurement]:
    """Time the sides in turns, at least ``repeats`` times each."""
    with ExitStack() as stack:
        timers = []
        for side in sides:
            own = setting._replace(folder=Path(stack.enter_context(TemporaryDirectory())))
            if isinstance(side, Command):
                timers.append(_time_command(side, own))
            else:
                process = stack.enter_context(new_process(setting.device))
                timers.append(_time_case(process, process.submit(_start_case, side, own)))
        for timer in timers:
            if next(timer).elapsed < SECOND_WARM_UP_BELOW:
                next(timer)
        turns: list[list[_Step]] = []
        while len(turns) < repeats or sum(s.elapsed for turn in turns for s in turn) < MIN_SECONDS:
            turns.append([next(timer) for timer in timers])
    return {
        side: Measurement([s.elapsed / s.units for s in steps], max(s.peak_bytes for s in steps))
        for side, steps in zip(sides, zip(*turns, strict=True), strict=True)
    }


def speed_ratio(ours: Measurement, other: Measurement) -> float:
    """How many times as fast ours is: the median over the turns."""
    return statistics.median(b / a for a, b in zip(ours.seconds, other.seconds, strict=True))


class _Step(NamedTuple):
    elapsed: float
    units: int
    peak_bytes: int


def _time_command(command: Command, setting: Setting) -> Iterator[_Step]:
    paths = dict(inputs=setting.inputs, out=setting.folder / "out")
    words = [word.format(**paths) for word in command.line.split()]
    while True:
        before = _children_cpu_time()
        run = run_process([sys.executable, "-m", "mmvid_plugin", *words], command.exit_code)[1]
        elapsed = _children_cpu_time() - before if setting.cpu_time else run.median
        yield _Step(elapsed, 1, run.peak_bytes)


def _children_cpu_time() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def _time_case(process: ProcessPoolExecutor, started: Future) -> Iterator[_Step]:
    started.result()
    while True:
        yield process.submit(_next_step).result()


# The rest runs in a case's own process.
_steps: Iterator[_Step]


def _start_case(side: Case, setting: Setting) -> None:
    global _steps
    warnings.simplefilter("ignore")
    import cases
    import torch
    from mmengine import MMLogger
    from mmengine.registry import init_default_scope

    MMLogger.get_instance("benchmark", log_level=logging.ERROR)
    init_default_scope("mmdet")
    torch.manual_seed(0)
    libraries = _peak_resident_bytes()
    _steps = _timed(getattr(cases, side.name)(setting, **dict(side.options)), setting, libraries)


def _next_step() -> _Step:
    return next(_steps)


def _timed(steps: Iterator[int], setting: Setting, libraries: int) -> Iterator[_Step]:
    import torch

    clock = time.process_time if setting.cpu_time else time.perf_counter
    while True:
        start, units = clock(), next(steps)
        if setting.on_cpu:
            peak = _peak_resident_bytes() - libraries
        else:
            torch.cuda.synchronize(setting.device)
            peak = torch.cuda.max_memory_allocated(setting.device)
        yield _Step(clock() - start, units, peak)


def _peak_resident_bytes() -> int:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
