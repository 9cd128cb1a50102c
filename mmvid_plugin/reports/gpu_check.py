"""Whether torch can use this machine's NVIDIA GPU, and if not, why."""

import json
import os
import re
import shutil
import subprocess
import sys
from typing import NamedTuple

# The first Linux driver that runs each major version of CUDA.
_FIRST_DRIVER = {11: 450, 12: 525, 13: 580}
_BUILDS = "see https://pytorch.org/get-started"

# torch reports a GPU as available even if it has no kernels for it, so this runs one.
_PROBE = r"""
import json, torch
name, error = None, ""
try:
    torch.ones(2, device="cuda").sum().item()
    name = torch.cuda.get_device_name()
except Exception as failure:
    error = str(failure).strip().partition("\n")[0]
targets = getattr(torch._C, "_cuda_getArchFlags", str)() or ""
print(json.dumps([torch.version.cuda, targets.split(), name, error]))
"""


class Clash(NamedTuple):
    problem: str
    cure: str


class TorchBuild(NamedTuple):
    cuda: str | None
    targets: list[str]  # what its kernels were compiled for, such as sm_80 or compute_90
    working_gpu: str | None
    error: str


class Card(NamedTuple):
    name: str
    driver: int  # the major version
    capability: int | None  # 86 for compute capability 8.6


def examine_gpu() -> tuple[str, list[Clash]]:
    """The name of the GPU that torch uses, or "none", and the problems that keep a GPU unused."""
    probe = subprocess.run([sys.executable, "-c", _PROBE], capture_output=True, text=True)
    if probe.returncode:
        return "none", [Clash("torch crashed while starting CUDA", "check that nvidia-smi works")]
    build = TorchBuild(*json.loads(probe.stdout.splitlines()[-1]))
    if build.working_gpu:
        return build.working_gpu, []
    if not shutil.which("nvidia-smi"):
        return "none (no NVIDIA driver is visible; a container needs --gpus all)", []
    if (visible := os.environ.get("CUDA_VISIBLE_DEVICES")) in ("", "-1"):
        return f"none (hidden by CUDA_VISIBLE_DEVICES={visible!r})", []
    query = _nvidia_smi("name,driver_version,compute_cap")
    query = _nvidia_smi("name,driver_version") if query.returncode else query  # an old driver
    if cards := parse_cards(query.stdout):
        return "none", [diagnose(build, cards[0])]
    message = (query.stdout + query.stderr).strip().partition("\n")[0]
    if "mismatch" in message:
        return "none", [Clash(f"the NVIDIA driver was updated while in use: {message}", "reboot")]
    return f"none (nvidia-smi says: {message})", []


def _nvidia_smi(fields: str) -> subprocess.CompletedProcess[str]:
    command = ["nvidia-smi", f"--query-gpu={fields}", "--format=csv,noheader"]
    return subprocess.run(command, capture_output=True, text=True)


def parse_cards(text: str) -> list[Card]:
    """From nvidia-smi's lines, such as ``Tesla V100, 550.54.15, 7.0``."""
    rows = re.findall(r"^(.+?), (\d+)\.[\d.]+(?:, (\d+)\.(\d))?", text, re.MULTILINE)
    return [Card(name, int(driver), int(a + b) if a else None) for name, driver, a, b in rows]


def diagnose(build: TorchBuild, card: Card) -> Clash:
    """Why this build of torch fails on this card."""
    runnable = [cuda for cuda, driver in _FIRST_DRIVER.items() if driver <= card.driver]
    other_build = f"install a torch for CUDA {max(runnable, default=11)} ({_BUILDS})"
    if build.cuda is None:
        return Clash(f"this torch was built without CUDA, so the {card.name} is idle", other_build)
    needed = _FIRST_DRIVER.get(int(build.cuda.split(".")[0]), 0)
    if card.driver < needed:
        return Clash(
            f"torch was built for CUDA {build.cuda}, which needs driver {needed} or later, "
            f"but the driver is {card.driver}",
            "update the NVIDIA driver" + (f", or {other_build}" if runnable else ""),
        )
    capabilities = [int(re.sub(r"\D", "", target)) for target in build.targets]
    if card.capability and capabilities:
        if card.capability < min(capabilities):
            return Clash(
                f"the {card.name} is too old for this torch: its compute capability is "
                f"{card.capability / 10}, and {min(capabilities) / 10} is needed",
                f"install a torch for an earlier CUDA than {build.cuda} ({_BUILDS})",
            )
        if card.capability // 10 > max(capabilities) // 10:
            return Clash(
                f"the {card.name} is too new for this torch: its compute capability is "
                f"{card.capability / 10}, and torch knows up to {max(capabilities) / 10}",
                "pip install -U torch torchvision",
            )
    return Clash(
        f"torch cannot use the {card.name}: {build.error}",
        "check CUDA_VISIBLE_DEVICES, and with nvidia-smi that the GPU is free",
    )
