"""Known clashes between the packages of an OpenMMLab installation, and their cures."""

import subprocess
import sys
from collections.abc import Iterator, Mapping
from contextlib import suppress
from importlib import metadata

from packaging.version import Version

from .gpu_check import Clash, examine_gpu

OPENCV = ("opencv-python", "opencv-python-headless", "opencv-contrib-python")
ORIGINALS = ("mmdet", "mmcv", "mmcv-lite", "mmcv-full", "mmengine", "mmengine-lite")
FORKS = ("onedl-mmdetection", "onedl-mmcv", "onedl-mmengine")
LITE = "pip uninstall -y mmcv mmcv-full mmcv-lite && pip install mmcv-lite==2.1.0"

# Run in a new process, so that a broken binary cannot crash this one.
_PROBE = """
import mmvid_plugin, cv2, torch, mmcv.ops, mmcv._ext, mmdet.models
mmcv.ops.nms(torch.tensor([[0.0, 0, 1, 1]]), torch.ones(1), 0.5)
print("ops:", "compiled mmcv" if hasattr(mmcv._ext, "__file__") else
      "stand-ins on torchvision (mmdet's own test.py cannot start; use mmvid test)")
"""


def installed_versions() -> dict[str, str]:
    versions = {}
    for name in (
        "torch",
        "torchvision",
        "numpy",
        "av",
        "transformers",
        *ORIGINALS,
        *FORKS,
        *OPENCV,
    ):
        with suppress(metadata.PackageNotFoundError):
            versions[name] = metadata.version(name)
    return versions


def version_clashes(versions: Mapping[str, str]) -> Iterator[Clash]:
    have = {name: Version(version).release for name, version in versions.items()}
    yield from _openmmlab_clashes(have, versions)
    if not (17, 1) <= have.get("av", ()) < (20,):
        state = f"av {versions['av']} is installed" if "av" in have else "av is not installed"
        yield Clash(
            f"{state}, and videos need 17.1 to 19 (earlier ones give wrong colours)",
            "pip install 'av>=17.1,<20'",
        )
    torch, vision, numpy = (have.get(name) for name in ("torch", "torchvision", "numpy"))
    if not torch or not vision or torch < (2, 1):
        yield Clash(
            "torch 2.1 or later and torchvision are needed", "pip install -U torch torchvision"
        )
    elif torch[0] == 2 and vision[1] not in (fitting := _torchvisions_for(torch[1])):
        yield Clash(
            f"torchvision {versions['torchvision']} was not built for torch {versions['torch']}",
            f"pip install 'torchvision==0.{fitting[0]}.*'",
        )
    builds = [name for name in OPENCV if name in have]
    if torch and numpy and numpy >= (2,) and torch < (2, 3):
        yield Clash(
            f"torch {versions['torch']} cannot use NumPy {versions['numpy']}",
            "pip install 'numpy<2'" + "".join(f" '{name}<4.11'" for name in builds),
        )
    elif numpy and numpy < (2,):
        for name in builds:
            if have[name] >= (4, 12):
                yield Clash(f"{name} {versions[name]} needs NumPy 2", f"pip install '{name}<4.11'")
    if len({have[name] for name in builds}) > 1:
        yield Clash(
            f"different versions of {' and '.join(builds)} overwrite each other",
            f"pip uninstall -y {' '.join(builds)} && "
            f"pip install opencv-python-headless=={versions[min(builds, key=have.__getitem__)]}",
        )


def _torchvisions_for(torch: int) -> range:
    """torchvision 0.N is built for torch 2.(N - 15). From 0.29 on, later versions of torch work."""
    newest = torch + 15
    return range(min(newest, 29), newest + 1)


def _openmmlab_clashes(have: Mapping[str, tuple], versions: Mapping[str, str]) -> Iterator[Clash]:
    if forks := [name for name in FORKS if name in have]:
        if originals := [name for name in ORIGINALS if name in have]:
            yield Clash(
                f"{', '.join(forks)} and {', '.join(originals)} do not mix",
                f"pip uninstall -y {' '.join(originals + forks)} && pip install {' '.join(FORKS)}",
            )
        return
    builds = [name for name in ("mmcv", "mmcv-lite", "mmcv-full") if name in have]
    if not builds:
        yield Clash("mmcv is not installed", "pip install mmcv-lite==2.1.0")
    elif wrong := [name for name in builds if not (2, 0) <= have[name] < (2, 2)]:
        yield Clash(f"mmdet 3.3 refuses {wrong[0]} {versions[wrong[0]]}; it needs 2.0 or 2.1", LITE)
    elif len({have[name] for name in builds}) > 1:
        yield Clash("different versions of mmcv and mmcv-lite overwrite each other", LITE)
    for name, wanted in (("mmdet", "3.3.0"), ("mmengine", "0.10.7")):
        found = versions.get(name) or versions.get(f"{name}-lite")
        if not found or Version(found) < Version(wanted):
            state = f"{found} is too old" if found else "is not installed"
            yield Clash(f"{name} {state}", f"pip install {name}=={wanted}")


def hugging_face_state(versions: Mapping[str, str]) -> str:
    """Whether Hugging Face's detectors can run. Everything else works without them."""
    transformers, torch = (Version(versions.get(n, "0")).release for n in ("transformers", "torch"))
    if torch < (2, 6):
        need = "transformers needs torch 2.6 or later"
    elif transformers < (5,):
        need = "they need pip install 'transformers>=5'"
    else:
        return "available"
    return f"unavailable, detr_r50 included: {need}. Other models work"


def import_clash(message: str) -> Clash:
    """The cause of a failed import, from its error output."""
    last_line = (message.strip().splitlines() or ["the process crashed"])[-1]
    if "libGL" in last_line or "libgthread" in last_line or "libxcb" in last_line:
        return Clash(
            "OpenCV's desktop build needs system libraries that are missing",
            "pip uninstall -y opencv-python opencv-python-headless && "
            "pip install opencv-python-headless",
        )
    if "mmcv" in message and ("undefined symbol" in last_line or "_ext" in last_line):
        return Clash("mmcv's compiled ops were built for another torch or CUDA", LITE)
    if "torchvision::nms" in last_line:
        return Clash(
            "torch and torchvision come from different builds",
            "pip install --force-reinstall torch torchvision",
        )
    return Clash(f"the packages do not import: {last_line}", "pip check")


def examine() -> tuple[list[str], list[Clash]]:
    """Lines that describe this environment, and what is wrong with it."""
    versions = installed_versions()
    facts = [f"Python: {sys.version.split()[0]}", *(f"{n}: {v}" for n, v in versions.items())]
    facts.append(f"Hugging Face models: {hugging_face_state(versions)}")
    clashes = list(version_clashes(versions))
    if not clashes:
        probe = subprocess.run([sys.executable, "-c", _PROBE], capture_output=True, text=True)
        facts += probe.stdout.splitlines()
        clashes += [import_clash(probe.stderr)] if probe.returncode else []
    if not clashes:
        state, clashes = examine_gpu()
        facts.append(f"GPU: {state}")
    return facts, clashes
