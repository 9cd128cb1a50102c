import os
import pickle
import re
import shutil
import subprocess
import sys
from pathlib import Path

import mmdet
import pytest
import torch

from mmvid_plugin.demo.run import run_demo
from mmvid_plugin.engine.checkpoints import read_checkpoint
from mmvid_plugin.engine.config import load_config
from mmvid_plugin.ops.products import has_fast_bfloat16
from mmvid_plugin.utils.errors import UserError
from mmvid_plugin.video.reading import open_frames
from mmvid_plugin.zoo.config_files import find_config

from ..helpers import (
    TINY_SELSA,
    TINY_SSD,
    load,
    same_weights,
    save,
    short_run,
    stock_options,
    train,
    write_text,
)
from ..ops.test_nms import is_compiled

STOCK_TOOLS = Path(mmdet.__file__).parent / ".mim" / "tools"


@pytest.fixture
def data(shapes):
    """A copy that a test may change."""
    return Path(shutil.copytree(shapes, "data"))


@pytest.fixture
def refused_training(refused, data):
    def run(*options):
        message = refused(
            "train",
            TINY_SSD,
            "--data",
            data,
            "--work-dir",
            "run",
            "--cfg-options",
            *short_run(20),
            *options,
        )
        assert not list(Path("run").glob("*.pth"))
        return message

    return run


def test_mmdets_own_scripts_train_resume_and_test(shapes):
    def run(script, *arguments):
        command = [
            sys.executable,
            STOCK_TOOLS / script,
            find_config(TINY_SSD),
            *arguments,
            *stock_options(shapes),
        ]
        done = subprocess.run(command, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    assert "TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD" not in os.environ
    run("train.py", "--cfg-options", *short_run(2))
    log = run("train.py", "--resume", "--cfg-options", *short_run(4))
    assert "resumed epoch: 0, iter: 2" in log
    if is_compiled():  # it imports the ops before it reads the config
        scored = run("test.py", f"work_dirs/{TINY_SSD}/iter_4.pth", "--cfg-options")
        assert re.findall(r"ilsvrc/mAP: \S+", scored) == re.findall(r"ilsvrc/mAP: \S+", log) != []


@pytest.mark.parametrize(
    "order",
    [
        "mmvid_plugin, mmdet.registry",
        "mmdet.registry, mmvid_plugin",
        "mmvid_plugin.data.datasets.loading",
    ],
)
def test_everything_is_registered_in_any_import_order(order):
    code = f"import {order}\nfrom mmdet.registry import *\n"
    code += "MODELS.module_dict['SSELSA'], DATASETS.module_dict['VideoDetDataset'], "
    code += "METRICS.module_dict['VIDMetric']"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_class_order_in_the_files_does_not_change_the_scores(mmvid, data, ssd_run):
    def table():
        return re.search(
            r"ilsvrc rule.*?mAP fast.*?\n",
            mmvid("test", TINY_SSD, ssd_run, "--data", data).out,
            re.S,
        )[0]

    expected, content = table(), load(data / "val.json")
    for row in content["categories"]:
        row["id"] = 9 - row["id"]
    for row in content["annotations"]:
        row["category_id"] = 9 - row["category_id"]
    save(content, data / "val.json")
    (data / "train.json").unlink()
    assert table() == expected


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ("model.bbox_head.num_classes=7", "num_classes=7"),
        (
            "train_dataloader.dataset.metainfo.classes=cat,dog",
            "['disc', 'square', 'triangle', 'star']",
        ),
        ("train_dataloader.dataset.metainfo.classes=disk,square,triangle,star", "['disk']"),
        (
            "val_dataloader.dataset.metainfo.classes=star,disc,square,triangle",
            "same metainfo.classes",
        ),
        ("val_evaluator.ann_file=data/train.json", "the evaluator reads"),
        ("train_dataloader.dataset.data_prefix.img=elsewhere", "does not exist"),
        ("model.neck.type=Nothing", "Nothing is not in"),
    ],
)
def test_a_mismatch_stops_the_run_before_the_first_step(refused_training, option, message):
    assert message in refused_training(option)


def test_a_loss_that_is_not_finite_names_the_term_and_the_frames(refused_training):
    message = refused_training(
        "model.loss_correlation.center_weight=nan", "default_hooks.checkpoint.interval=1"
    )
    assert re.search(r"error: loss_center stopped .* iteration 1, .*train_\d+/\d+\.jpg", message)


def test_a_trial_run_shorter_than_the_warm_up(mmvid, shapes):
    printed = mmvid("train", TINY_SSD, "--data", shapes, "--cfg-options", "train_cfg.max_iters=2")
    assert "Saving checkpoint at 2 iterations" in printed.out


def test_without_val_json_training_runs_and_testing_says_why_not(refused, data):
    (data / "val.json").unlink()
    assert "--val-frames" in refused("test", TINY_SSD, train(TINY_SSD, data, "run"), "--data", data)


def test_a_checkpoint_with_other_weights_is_not_scored(refused, shapes, ssd_run):
    checkpoint = read_checkpoint(str(ssd_run / "iter_40.pth"))
    del checkpoint["state_dict"]["bbox_head.cls_convs.0.0.bias"]
    torch.save(checkpoint, "part.pth")
    assert "lacks 1 weights" in refused("test", TINY_SSD, "part.pth", "--data", shapes)


@pytest.mark.parametrize("name", ["ssd", "selsa"])
def test_mmdets_test_flags(mmvid, refused, request, shapes, name):
    model = dict(ssd=TINY_SSD, selsa=TINY_SELSA)[name], request.getfixturevalue(f"{name}_run")
    mmvid("test", "--show-dir", "drawn", *model, "--data", shapes, "--out", "found.pkl")
    assert len(pickle.loads(Path("found.pkl").read_bytes())) == 12
    (drawn,) = Path("work_dirs", model[0], "test").glob("*/drawn")
    frames = [Path(image["file_name"]) for image in load(shapes / "val.json")["images"]]
    assert {p.relative_to(drawn).parts for p in drawn.rglob("*.jpg")} == {
        frame.parts[-2:] for frame in frames
    }
    if name == "ssd":
        assert "ilsvrc/mAP" in mmvid("test", *model, "--data", shapes, "--tta").out
    else:
        assert "--tta" in refused("test", *model, "--data", shapes, "--tta")


def test_no_detections_with_save_best(shapes, capsys):
    options = [
        "model.test_cfg.score_thr=2",
        "default_hooks.checkpoint.save_best=auto",
        "train_cfg.val_interval=1",
    ]
    train(TINY_SSD, shapes, "run", options=options)
    assert capsys.readouterr().out.count("ilsvrc/mAP: 0.0000") == 2
    assert [path.name for path in Path("run").glob("best*")] == ["best_ilsvrc_mAP_iter_1.pth"]


@pytest.mark.parametrize("config", [TINY_SSD, TINY_SELSA])
def test_amp_and_auto_scale_lr(shapes, capsys, config):
    types = set()
    handle = torch.nn.modules.module.register_module_forward_hook(
        lambda module, _, output: (
            types.add(output.dtype) if isinstance(module, torch.nn.Conv2d) else None
        )
    )
    options = ["auto_scale_lr.base_batch_size=8", "optim_wrapper.optimizer.lr=0.004"]
    options.append("optim_wrapper.paramwise_cfg.custom_keys.backbone.lr_mult=0.1")
    with handle:
        train(config, shapes, "run", "--amp", "--auto-scale-lr", options=options)
    mixed = torch.cuda.is_available() or has_fast_bfloat16()
    assert bool(types & {torch.bfloat16, torch.float16}) == mixed
    assert (
        "Effective batch: 2 samples (2 on each of 1 ranks), base learning rate 0.001"
        in capsys.readouterr().out
    )


@pytest.mark.parametrize("config", [TINY_SSD, TINY_SELSA])
@pytest.mark.parametrize("kept", [0, 0.5])
def test_a_damaged_frame_is_skipped_in_training_and_an_error_in_scoring(
    refused, data, capsys, config, kept
):
    def damage(name):
        content = (data / "frames" / name).read_bytes()
        (data / "frames" / name).write_bytes(content[: int(kept * len(content))])

    damage("train_001/000001.jpg")
    train(config, data, "run", iterations=12)
    assert (
        "train_001/000001.jpg is damaged or is not an image. Skipped, as 1 "
        in capsys.readouterr().out
    )
    damage("val_001/000002.jpg")
    message = refused(
        "test", config, "run", "--data", data, "--cfg-options", "test_dataloader.num_workers=1"
    )
    assert re.fullmatch(
        r"mmvid: error: \S+val_001/000002.jpg is damaged or is not an image *", message
    )


def test_amp_stays_in_float32_on_a_cpu_without_bfloat16(shapes, capsys, monkeypatch):
    if torch.cuda.is_available():
        pytest.skip("--amp uses the GPU")
    monkeypatch.setattr("mmvid_plugin.engine.runner.has_fast_bfloat16", lambda: False)
    amp, plain = train(TINY_SSD, shapes, "amp", "--amp"), train(TINY_SSD, shapes, "plain")
    assert same_weights(amp / "iter_2.pth", plain / "iter_2.pth")
    assert "no bfloat16 instructions" in capsys.readouterr().out


class Payload:
    def __init__(self, function, *arguments):
        self._call = function, arguments

    def __reduce__(self):
        return self._call


@pytest.mark.parametrize("payload", [Payload(os.mkdir, "ran"), Payload(getattr, "text", "upper")])
@pytest.mark.parametrize("zipped", [True, False])
def test_a_checkpoint_never_runs_code(payload, zipped):
    torch.save(dict(state_dict={}, meta=payload), "bad.pth", _use_new_zipfile_serialization=zipped)
    with pytest.raises(UserError, match="could run code"):
        read_checkpoint("bad.pth")
    assert not Path("ran").exists()


def test_the_older_file_format_that_openmmlab_publishes_in():
    grid = torch.arange(12.0).view(3, 4)
    weights = dict(grid=grid, column=grid[:, 1], half=grid.half(), count=torch.tensor(7))
    weights |= dict(empty=torch.zeros(0, 2), parameter=torch.nn.Parameter(grid + 1))
    checkpoint = dict(state_dict=weights, meta=dict(CLASSES=("café",)))
    torch.save(checkpoint, "old.pth", _use_new_zipfile_serialization=False)
    loaded = read_checkpoint("old.pth")
    torch.testing.assert_close(loaded["state_dict"], weights, rtol=0, atol=0)
    assert loaded["meta"] == checkpoint["meta"]
    for end in range(1, 200):
        Path("cut.pth").write_bytes(Path("old.pth").read_bytes()[:-end])
        with pytest.raises(UserError, match="damaged"):
            read_checkpoint("cut.pth")


def test_resuming_does_not_execute_a_stored_config(shapes, ssd_run):
    checkpoint = read_checkpoint(str(ssd_run / "iter_40.pth"))
    checkpoint["meta"]["config"] = "open('ran', 'w')"
    torch.save(checkpoint, "bad.pth")
    train(TINY_SSD, shapes, "run", "--resume", "bad.pth", iterations=41)
    assert Path("run/iter_41.pth").is_file() and not Path("ran").exists()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["train", "siamese_ssd_small"], "such as siamese-ssd_small"),
        (["train", "broken.py"], "broken.py is not a valid config"),
        (["train", TINY_SSD, "--data", "nowhere"], "nowhere has no train.json"),
        (["train", TINY_SSD], "train.json: No such file"),
        (["train", "detr_r50"], "for inference only"),
        (["test", TINY_SSD], "name a checkpoint"),
        (
            ["zoo", "publish", TINY_SSD, "broken.py", "--name=a", "--trained-by=b", "--out=c"],
            "not a checkpoint",
        ),
    ],
)
def test_mistakes_get_one_line(refused, arguments, message):
    write_text("broken.py", "model = dict(")
    assert message in refused(*arguments)


def test_the_small_model_on_imagenet_vid_through_the_papers_data_pipeline(mmvid, real_data):
    mmvid("convert", "ilsvrc", real_data / "imagenet_vid", "--out", "data")
    cfg = load_config("s-selsa_r101-drconv_fpn")
    cfg.model = load_config("s-selsa_small").model
    cfg.model.backbone.init_cfg = None
    cfg.val_dataloader.dataset.indices = 4
    cfg.val_evaluator.outfile = "found.json"
    cfg.dump("mixed.py")
    train("mixed.py", "data", "run")
    assert {detection["image_id"] for detection in load("found.json")} == {1, 2, 3, 4}
    assert len(read_checkpoint("run/iter_2.pth")["meta"]["dataset_meta"]["classes"]) == 30


def test_the_demo_learns_and_writes_a_video(capsys):
    scores = run_demo(Path("demo"), train=20, val=2, options={"train_cfg.max_iters": 150})
    assert len(scores) == 3 and min(scores.values()) > 0.1
    assert capsys.readouterr().out.count("on unseen videos") == 3
    assert open_frames("demo/video.mp4").count() == 30
