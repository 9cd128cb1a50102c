"""Every model family, in every precision, on the GPU against the CPU. See `make test-gpu`.

The models are narrow and their weights random, so nothing is downloaded. Without a GPU the same
tests run on the CPU, where they compare half precision with float32.
"""

import cv2
import numpy as np
import pytest
import torch
from mmdet.registry import MODELS
from safetensors.torch import load_file, save_file
from torchvision.ops import box_iou

from mmvid_plugin import VideoInferencer
from mmvid_plugin.engine.checkpoints import read_checkpoint
from mmvid_plugin.engine.config import dataset_configs, load_config

from .helpers import PARITY, TINY_SSD, train
from .narrow_models import mmtracking_weights, narrow_config
from .tiny_models import CLASSES, needs_transformers, tiny_hugging_face

pytestmark = pytest.mark.slow

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
# The fraction by which a score may differ, and the least recall. cuDNN's float32 is TF32, which
# has float16's precision.
LIMITS = dict(fp32=(0.03, 0.7), fp16=(0.03, 0.7), bf16=(0.15, 0.5))
BEST = 10  # detections of each frame


def saved(cfg, weights=None, classes=None):
    """A config file for small frames, and a checkpoint. Weights that are not given are random."""
    for loader in filter(None, (cfg.train_dataloader, cfg.val_dataloader, cfg.test_dataloader)):
        loader.num_workers = 0 if DEVICE == "cpu" else 2
        for dataset in dataset_configs(loader.dataset):
            for step in dataset.pipeline:
                if step.type == "ClipResize":
                    step.scale = (200, 120)
    cfg.dump("config.py")
    model = MODELS.build(cfg.model)
    for parameter in model.parameters():
        if not parameter.any():  # zeros would hide the attention and DRConv's generated filters
            torch.nn.init.normal_(parameter, std=0.05)
    if weights:
        model.load_state_dict(weights, strict=False)
    # Rounding must not decide which RoI is attended to, nor which region a pixel is in.
    for name, parameter in model.named_parameters():
        if ".query." in name:
            parameter.data *= 0.1
        elif name.endswith("guide_weight"):
            parameter.data.zero_()
    meta = dict(dataset_meta=dict(classes=classes)) if classes else {}
    torch.save(dict(state_dict=model.state_dict(), meta=meta), "weights.pth")
    return "config.py", "weights.pth"


def siamese_ssd(request):
    return TINY_SSD, request.getfixturevalue("ssd_run")


def selsa(request, **options):
    cfg = load_config(PARITY / "config.py")
    cfg.merge_from_dict({f"model.{key}": value for key, value in options.items()})
    cfg.model.test_cfg.rpn.max_per_img = 40
    return saved(cfg, read_checkpoint(str(PARITY / "selsa_tiny.pth"))["state_dict"])


def s_selsa(request):
    drconv = dict(dcn=dict(type="DRConv"), stage_with_dcn=(False, False, False, True))
    similarity = dict(_delete_=True, type="SSIMSimilarity")
    return selsa(request, backbone=drconv, roi_head=dict(similarity=similarity))


def temporal_roi_align(request):
    return saved(narrow_config("selsa-troialign"), mmtracking_weights("selsa-troialign"))


def fgfa(request):
    return saved(narrow_config("fgfa"), mmtracking_weights("fgfa"))


def dff(request):
    return saved(narrow_config("dff"), mmtracking_weights("dff"))


def with_random_detr(cfg, detector):
    """Its queries give nearly the same box, so NMS is off, and its attention is made softer."""
    folder = tiny_hugging_face("detr", "detr").resolve()
    weights = load_file(file := folder / "model.safetensors")
    softer = {k: w * 0.5 for k, w in weights.items() if "q_proj" in k or "in_proj" in k}
    save_file(weights | softer, file, dict(format="pt"))
    detector.pretrained = str(folder)
    cfg.model.test_cfg = dict(score_thr=0.001, nms_iou=1, same_box_iou=1.1, max_per_img=100)
    return saved(cfg, classes=CLASSES)


def detr(request):
    cfg = load_config("detr_r50")
    return with_random_detr(cfg, cfg.model)


def video_head(request, config="video-head_detr_r50"):
    cfg = load_config(config)
    cfg.model.classes = CLASSES
    return with_random_detr(cfg, cfg.model.detector)


def unfrozen_detr(request):
    """DETR trains only under a video head."""
    return video_head(request, "video-head_detr_r50_full")


def families(*needing_transformers):
    marked = [pytest.param(family, marks=needs_transformers) for family in needing_transformers]
    return pytest.mark.parametrize(
        "family", [siamese_ssd, s_selsa, selsa, temporal_roi_align, fgfa, dff, *marked]
    )


def recall(expected, found, tolerance):
    """The fraction of the best expected detections that were found with their class and score.

    Random weights give many near ties, where rounding decides which box NMS keeps.
    """
    matched = []
    for wanted, result in zip(expected, found, strict=True):
        same = box_iou(*map(torch.from_numpy, (wanted.boxes[:BEST], result.boxes))).numpy() > 0.8
        same &= wanted.labels[:BEST, None] == result.labels
        same &= np.isclose(result.scores, wanted.scores[:BEST, None], rtol=tolerance)
        matched += list(same.any(1))
    return np.mean(matched)


@families(detr, video_head)
def test_detections_are_those_of_float32_on_the_cpu(request, family):
    model = family(request)
    frames = [cv2.imread(str(PARITY / f"frames/{t:06d}.png")) for t in (0, 9, 18)]

    def detect(device, precision):
        options = dict(device=device, precision=precision, score_thr=0)
        return list(VideoInferencer(*model, **options)(frames))

    expected = detect("cpu", "fp32")
    of_other_frames = expected[1:] + expected[:1]
    assert recall(expected, of_other_frames, LIMITS["fp32"][0]) < 0.3  # so the check can fail
    for precision, (tolerance, least) in LIMITS.items():
        if DEVICE == "cpu" and precision == "fp16" and torch.__version__ < "2.3":
            continue  # it has no float16 kernels for a CPU
        found = detect(DEVICE, precision)
        assert recall(expected, found, tolerance) >= least, precision
        assert found[0].boxes.dtype == np.float32


@families(unfrozen_detr, video_head)
# Other tests train in float32 on a CPU.
@pytest.mark.parametrize("flags", [["--amp"]] if DEVICE == "cpu" else [["--amp"], []], ids=str)
def test_training_changes_the_weights_and_keeps_them_finite(request, shapes, family, flags):
    """On a GPU, the first steps of --amp overflow and are skipped while the loss scale falls."""
    half = 1 if DEVICE == "cpu" else 15
    options = [
        f"default_hooks.checkpoint.{key}" for key in (f"interval={half}", "max_keep_ckpts=2")
    ]
    options.append("optim_wrapper.optimizer.lr=1e-4")
    run = train(family(request)[0], shapes, "run", *flags, iterations=2 * half, options=options)
    before, after = (read_checkpoint(f"{run}/iter_{n * half}.pth")["state_dict"] for n in (1, 2))
    assert all(weight.isfinite().all() for weight in after.values())
    assert any(not torch.equal(before[key], after[key]) for key in after if key.endswith("weight"))
