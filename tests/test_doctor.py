import pytest

from mmvid_plugin.reports.doctor import hugging_face_state, import_clash, version_clashes
from mmvid_plugin.reports.gpu_check import TorchBuild, diagnose, parse_cards

GOOD = {
    "torch": "2.14.1+cu130",
    "torchvision": "0.29.1",
    "numpy": "2.4.0",
    "av": "19.0.0",
    "transformers": "5.27.1",
    "mmdet": "3.3.0",
    "mmcv-lite": "2.1.0",
    "mmengine": "0.10.7",
    "opencv-python": "4.12.0.88",
}
OLD_TORCH = {"torch": "2.1.2", "torchvision": "0.16.2"}


@pytest.mark.parametrize(
    ("changes", "problem", "cure"),
    [
        (
            {"mmcv-lite": None, "mmcv": "2.2.0"},
            "refuses mmcv 2.2.0",
            "pip install mmcv-lite==2.1.0",
        ),
        ({"mmcv-full": "1.7.2"}, "refuses mmcv-full", "pip uninstall"),
        ({"mmcv": "2.0.1"}, "overwrite each other", "pip uninstall"),
        ({"mmcv-lite": None}, "mmcv is not installed", "mmcv-lite==2.1.0"),
        (OLD_TORCH, "cannot use NumPy 2.4.0", "'numpy<2' 'opencv-python<4.11'"),
        (OLD_TORCH | {"numpy": "1.26.4"}, "needs NumPy 2", "'opencv-python<4.11'"),
        ({"torchvision": "0.20.0"}, "not built for torch", "torchvision==0.29.*"),
        ({"torch": "2.16.0", "torchvision": "0.28.0"}, "not built for", "torchvision==0.29.*"),
        ({"torch": "2.13.0"}, "not built for torch", "torchvision==0.28.*"),
        ({"av": "14.0.1"}, "wrong colours", "av>=17.1"),
        ({"av": None}, "av is not installed", "av>=17.1"),
        ({"mmdet": "2.28.2"}, "too old", "mmdet==3.3.0"),
        ({"onedl-mmcv": "2.3.6"}, "do not mix", "pip install onedl-mmdetection"),
        ({"opencv-python-headless": "4.10.0.84"}, "overwrite each other", "headless==4.10.0.84"),
    ],
)
def test_each_clash_is_named_with_its_cure(changes, problem, cure):
    (clash,) = version_clashes({name: v for name, v in (GOOD | changes).items() if v})
    assert problem in clash.problem and cure in clash.cure


@pytest.mark.parametrize(
    ("error", "cure"),
    [
        ("ImportError: libGL.so.1: cannot open shared object file", "opencv-python-headless"),
        ("ImportError: mmcv/_ext.so: undefined symbol: _ZN2at", "mmcv-lite"),
        ("RuntimeError: operator torchvision::nms does not exist", "--force-reinstall"),
    ],
)
def test_failed_imports(error, cure):
    assert cure in import_clash(f"Traceback (most recent call last):\n{error}\n").cure


def test_a_recent_torchvision_goes_with_later_versions_of_torch():
    assert not list(version_clashes(GOOD | {"torch": "2.16.0", "torchvision": "0.29.2"}))


def test_hugging_face_models_need_a_recent_torch():
    assert hugging_face_state(GOOD) == "available"
    assert "torch 2.6" in hugging_face_state(GOOD | OLD_TORCH)
    assert "transformers>=5" in hugging_face_state(GOOD | {"transformers": "4.40.0"})


CUDA_13 = TorchBuild("13.0", ["sm_75", "sm_90", "sm_100", "sm_120", "compute_120"], None, "failed")
CUDA_11 = TorchBuild("11.8", ["sm_50", "sm_86", "sm_90"], None, "no kernel image")


@pytest.mark.parametrize(
    ("build", "card", "problem", "cure"),
    [
        (TorchBuild(None, [], None, ""), "A100, 550.54.15, 8.0", "without CUDA", "CUDA 12"),
        (CUDA_13, "A100, 550.54.15, 8.0", "needs driver 580", "CUDA 12"),
        (CUDA_13, "Tesla V100, 580.65.06, 7.0", "V100 is too old", "earlier CUDA"),
        (CUDA_11, "RTX 5090, 580.65.06, 12.0", "5090 is too new", "-U torch"),
        (CUDA_13, "A100, 580.65.06, [N/A]", "cannot use the A100: failed", "nvidia-smi"),
    ],
)
def test_why_torch_cannot_use_a_gpu(build, card, problem, cure):
    clash = diagnose(build, parse_cards(card + "\n")[0])
    assert problem in clash.problem and cure in clash.cure


def test_this_installation(mmvid):
    printed = mmvid("doctor").out
    assert "ops: " in printed and "GPU: " in printed and printed.endswith("No problems found.\n")
