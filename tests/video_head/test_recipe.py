"""`mmvid train --data DIR`, and every use of its work folder, around a tiny random DETR."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import torch

from mmvid_plugin.data.datasets.stored_candidates import EachFrame
from mmvid_plugin.engine import recipe
from mmvid_plugin.engine.candidate_store import CandidateStore
from mmvid_plugin.engine.checkpoints import read_checkpoint, resolve_checkpoint
from mmvid_plugin.engine.config import load_config
from mmvid_plugin.engine.trained import find_trained

from ..helpers import ROOT, load, read_jsonl, run_command
from ..runner.test_distributed import run_together
from ..tiny_models import needs_transformers, tiny_hugging_face, tiny_mmdet_config

SHORT = ["train_cfg.max_iters=12", "train_cfg.val_interval=6", "param_scheduler=[]"]
SHORT += ["default_hooks.checkpoint.interval=6"]


@pytest.fixture(scope="module")
def detr(tmp_path_factory):
    return tiny_hugging_face("detr", tmp_path_factory.mktemp("detr"))


@pytest.fixture
def frozen(monkeypatch):
    """A random detector finds little."""
    monkeypatch.setattr(recipe, "MIN_RECALL", 0)


@pytest.fixture(scope="module")
def head_run(detr, shapes, tmp_path_factory):
    folder = tmp_path_factory.mktemp("head") / "run"
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(recipe, "MIN_RECALL", 0)
        arguments = ["train", "--data", shapes, "--model", detr, "--work-dir", folder]
        assert run_command([*arguments, "--cfg-options", *SHORT]) == 0
    return folder


def weights(folder):
    return read_checkpoint(resolve_checkpoint(folder))["state_dict"]


@needs_transformers
def test_a_stopped_run_resumes_to_the_same_weights(
    mmvid, head_run, detr, shapes, frozen, monkeypatch
):
    encoded, encode = [], CandidateStore._encode
    monkeypatch.setattr(CandidateStore, "_encode", lambda *a: encoded.append(a[1:]) or encode(*a))
    command = ["train", "--data", shapes, "--model", detr, "--work-dir", "my run"]
    mmvid(*command, "--cfg-options", *SHORT, "train_cfg.max_iters=6")
    lines = mmvid(*command, "--resume", "--cfg-options", *SHORT).out.splitlines()

    assert len(encoded) == len(set(encoded)) == 24 * 2 + 12  # with mirror images, and validation
    resumed, whole = weights("my run"), weights(head_run)
    assert all(torch.equal(resumed[key], whole[key]) for key in whole)
    assert whole["video_head.fc_direct.weight"].any() and list(head_run.glob("best_*.pth"))
    assert len(lines) < 12 and lines[-1] == "Next: mmvid track VIDEO --checkpoint 'my run'"
    assert Path(lines[-2].removeprefix("Curves: ")).read_bytes().startswith(b"\x89PNG")


@needs_transformers
def test_stored_candidates_give_the_boxes_that_the_images_give(mmvid, head_run, shapes):
    shutil.copytree(head_run, "run")
    options = ["--cfg-options", "val_evaluator.outfile=stored.json"]
    mmvid("train", "--data", shapes, "--work-dir", "run", "--resume", *options)
    shutil.rmtree("run/candidates")
    mmvid("test", "run", "--data", shapes, "--out", "images.json")
    stored, direct = load("stored.json"), load("images.json")
    assert len(stored) == len(direct) > 0
    for ours, theirs in zip(stored, direct, strict=True):
        assert ours["bbox"] == pytest.approx(theirs["bbox"], abs=0.02)
        assert ours["score"] == pytest.approx(theirs["score"], abs=1e-4)


@needs_transformers
def test_the_work_folder_alone_serves_every_mode(mmvid, head_run, shapes, monkeypatch):
    video, scores = shapes / "frames/val_000", {}

    def infer(name, *flags):
        mmvid("infer", video, "--out", name, "--score-thr", 0, "--no-video", *flags)
        scores[name] = read_jsonl(next(Path(name).glob("*.jsonl")))

    for mode, flags in dict(video=[], live=["--live"], still=["--still"]).items():
        infer(mode, "--checkpoint", head_run, *flags)
    assert scores["video"] != scores["live"] != scores["still"] != scores["video"]
    assert "mAP" in mmvid("test", head_run, "--data", shapes, "--track", "--work-dir", "t").out

    infer("half", "--checkpoint", head_run, "--precision", "bf16")
    assert len(scores["half"]) == len(scores["video"])
    mmvid("compare", "--checkpoint", head_run, "--data", shapes, "--out", "compared")

    mmvid(
        "zoo",
        "publish",
        next(head_run.glob("*.py")),
        head_run,
        "--name",
        "mine",
        "--trained-by",
        "me",
        "--out",
        "zoo",
    )
    monkeypatch.setenv("MMVID_ZOO", "zoo")
    infer("published", "--model", "mine")
    assert scores["published"] == scores["video"]


@needs_transformers
def test_a_detector_that_misses_the_objects_trains_too(mmvid, head_run, detr, shapes):
    options = ["train_cfg.max_iters=2", "param_scheduler=[]", "train_dataloader.num_workers=0"]
    printed = mmvid("train", "--data", shapes, "--model", detr, "--cfg-options", *options).out
    assert "too few to keep it frozen" in printed
    trained, untouched = weights(Path("work_dirs", shapes.name)), weights(head_run)
    key = "detector.model.class_labels_classifier.weight"
    assert not torch.equal(trained[key], untouched[key])


@needs_transformers
def test_a_cpu_falls_back_on_the_small_network(detr, shapes, monkeypatch):
    monkeypatch.setattr(recipe, "find_trained", lambda _: find_trained(detr))
    said = []
    cfg = recipe.choose_config(shapes, None, Path("run"), {}, said.append)
    assert "small SELSA network" in said[-1] and cfg.model.roi_head.loss_track_weight
    assert cfg.model.roi_head.bbox_head.num_classes == 4
    sizes = {step.scale for step in recipe._resize_steps(cfg, "ClipResize")}
    assert len(sizes) == 1 and 160 <= sizes.pop()[0] < 320


def test_mmdets_detectors_train_on_two_ranks(shapes):
    """An ordinary config, through dist_train.sh."""
    cfg = load_config("video-head_faster-rcnn_r50")
    cfg.model.detector.update(detector=load_config(tiny_mmdet_config("faster_rcnn")).model)
    cfg.model.detector.pretrained = None
    cfg.test_dataloader.dataset.pipeline[2].transforms[0].scale = (160, 128)
    cfg.dump("tiny.py")
    command = ["bash", ROOT / "tools/dist_train.sh", "tiny.py", 2, "--data", shapes]
    log = run_together(([*command, "--work-dir", "run", "--cfg-options", *SHORT], {}))
    assert "ilsvrc/mAP" in log and len(list(Path("run/candidates").glob("*/*"))) == 60
    assert weights("run")["video_head.fc_direct.weight"].any()


def test_the_recipe_wraps_rtmdet_with_its_own_resizing():
    still = load_config("rtmdet_tiny")
    still.load_from = "weights.pth"
    cfg = recipe._wrapping(recipe.HEAD, still)
    assert (cfg.model.detector.type, cfg.model.detector.pretrained) == (
        "RTMDetCandidates",
        "weights.pth",
    )
    assert [s.type for s in cfg.test_dataloader.dataset.pipeline[2].transforms] == ["Resize", "Pad"]


@pytest.mark.parametrize(
    ("object_side", "short_side"),
    [(300, 400), (72, 512), (48, 768), (8, 800)],
    ids=["large", "shrunk less", "enlarged", "at the limit"],
)
def test_frames_are_sized_so_that_an_object_has_64_pixels(object_side, short_side):
    cfg = load_config(recipe.HEAD)
    recipe._keep_objects_visible(cfg, np.array([object_side / 576]))
    (step,) = recipe._resize_steps(cfg)
    frame = dict(img=np.zeros((576, 768, 3), np.uint8), gt=dict(bboxes=np.ones((1, 4))))
    (resized,) = EachFrame(transforms=step.transforms)([dict(frame, scale_factor=(1, 1))])
    assert len(resized["img"]) == short_side


def test_mistakes_get_one_line(refused, tmp_path):
    assert "--data" in refused("train")
    assert "has no train.json" in refused("train", "--data", tmp_path)


@needs_transformers
def test_a_large_validation_set_is_thinned(mmvid, detr, shapes, frozen, monkeypatch):
    monkeypatch.setattr(recipe, "_MAX_VAL_FRAMES", 4)
    options = [*SHORT, "train_cfg.max_iters=6", "val_evaluator.outfile=found.json"]
    printed = mmvid("train", "--data", shapes, "--model", detr, "--cfg-options", *options).out
    assert "Validation: 4 of 12" in printed
    assert len({box["image_id"] for box in load("found.json")}) == 4
