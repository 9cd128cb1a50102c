"""Timing and peak memory, for the scripts in this folder."""

import os
import platform
import statistics
import subprocess
import time
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple


class Measurement(NamedTuple):
    seconds: list[float]
    peak_bytes: int

    @property
    def median(self) -> float:
        return statistics.median(self.seconds)

    def __str__(self) -> str:
        spread = f" ({min(self.seconds):.3g}-{max(self.seconds):.3g})" * (len(self.seconds) > 1)
        return f"{self.median:.3g} s{spread}, {self.peak_bytes / 1e9:.2f} GB"


def run_process(command: Sequence[object], exit_code: int = 0) -> tuple[str, Measurement]:
    """A command's output, its time from start to exit, and its peak resident memory (Linux).

    With an ``exit_code`` the command is expected to fail, and its error message is not shown.
    """
    start, errors = time.perf_counter(), subprocess.DEVNULL if exit_code else None
    with subprocess.Popen(
        [str(word) for word in command], stdout=subprocess.PIPE, stderr=errors, text=True
    ) as process:
        assert process.stdout
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if os.waitstatus_to_exitcode(status) != exit_code:
        raise SystemExit(f"expected exit code {exit_code}: {' '.join(map(str, command))}")
    return output, Measurement([time.perf_counter() - start], usage.ru_maxrss * 1024)


def time_process(command: Sequence[object], repeats: int) -> Measurement:
    """The first run, which fills the caches of the disk and of numba, is not counted."""
    runs = [run_process(command)[1] for _ in range(repeats + 1)][1:]
    return Measurement([run.median for run in runs], max(run.peak_bytes for run in runs))


def processor() -> str:
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    name = next((x.split(": ")[1] for x in lines if x.startswith("model name")), platform.machine())
    return f"{name}, {len(os.sched_getaffinity(0))} cores"


def instruction_set() -> str:
    """What torch uses. ATEN_CPU_CAPABILITY and ONEDNN_MAX_CPU_ISA can make it use an older one."""
    import torch

    from mmvid_plugin.ops.products import has_fast_bfloat16

    bfloat16 = "with" if has_fast_bfloat16() else "without"
    limit = os.environ.get("ONEDNN_MAX_CPU_ISA")
    return f"{torch.backends.cpu.get_cpu_capability()} {bfloat16} bfloat16" + (
        f" (oneDNN limited to {limit})" if limit else ""
    )
