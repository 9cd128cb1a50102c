import shutil
import sys
from pathlib import Path

import mmdet
import pytest
import torch
from mmengine import Config

from mmvid_plugin.engine.config import load_config
from mmvid_plugin.engine.config_data import parse_config
from mmvid_plugin.engine.same_model import require_same_model
from mmvid_plugin.engine.saved_config import saved_config
from mmvid_plugin.utils.errors import UserError

from ..helpers import TINY_SELSA, TINY_SSD, train, write_text

STOCK = Path(mmdet.__file__).parent / ".mim" / "configs"


def from_text(text, **options):
    torch.save(dict(state_dict={}, meta=dict(cfg=text)), "weights.pth")
    return saved_config("weights.pth", **options)


def test_a_work_folder_gives_its_runs_config(ssd_run, shapes):
    written, cfg = Config.fromfile(ssd_run / f"{TINY_SSD}.py"), saved_config(ssd_run)
    assert cfg.model == written.model and cfg.model.bbox_head.num_classes == 4
    assert cfg.test_dataloader == written.test_dataloader
    assert cfg.test_evaluator.ann_file == str(shapes / "val.json")
    assert Path(cfg.filename).stem == TINY_SSD and "work_dir" not in cfg
    require_same_model(load_config(TINY_SSD), cfg)


def test_weights_alone_have_no_config():
    torch.save(dict(state_dict={}), "weights.pth")
    assert saved_config("weights.pth") is None


def test_parsing_agrees_with_python():
    values = dict(a=[-1, 2.5e-3, None, (True,)], b={"x.y": dict(c="it's"), 3: ()}, d=-float("inf"))
    assert parse_config(Config(values).pretty_text) == values


@pytest.mark.parametrize(
    "name",
    [
        "rtmdet/rtmdet_tiny_8xb32-300e_coco.py",
        "dino/dino-4scale_r50_8xb2-12e_coco.py",
        "cascade_rcnn/cascade-rcnn_r50_fpn_1x_coco.py",
    ],
)
def test_mmdets_configs_are_data(name):
    cfg = Config.fromfile(STOCK / name, format_python_code=False)
    saved = from_text(cfg.pretty_text)
    assert saved.model == cfg.model
    require_same_model(cfg, saved)


@pytest.mark.parametrize(
    "line",
    [
        "open('ran', 'w')",
        "import planted",
        "x = open('ran', 'w')",
        "x = dict(**{'a': 1})",
        "x = f'{1}'",
        "_base_ = 'planted.json'",
        "x = dict(type='os.mkdir', path='ran')",
        "x = dict(type='planted')",
        "x = dict(type='planted.ResNet')",
        "x = dict(type='ResNet', _scope_='planted')",
        "default_scope = 'planted'",
        "runner_type = 'planted.run'",
        'x = dict(nms=dict(type=\'open("ran", "w")\'))',
        "x = dict(type='RandomChoiceResize', resize_type='os.mkdir')",
        "x = dict(type='RandomChoiceResize', resize_type='planted')",
        'x = dict(warp_mode=\'open("ran", "w")\')',
        "x = dict(teacher_config='planted.json')",
        "x = dict(ann_file='planted.pkl')",
        "x = ['{{$HOME:none}}']",
        "x = {\"a': open('ran', 'w'), 'b\": 1}",
    ],
)
def test_a_saved_config_runs_no_code(line, monkeypatch):
    write_text("planted.py", "open('ran', 'w')")
    monkeypatch.syspath_prepend(".")
    text = f"model = dict(type='SiameseSSD')\n{line}"
    with pytest.raises(UserError, match="could run code"):
        from_text(text)
    from_text(text, to_build=False)
    assert not Path("ran").exists() and "planted" not in sys.modules


def test_a_runs_imports_hooks_and_outputs_are_dropped():
    cfg = from_text(
        "model = dict()\ncustom_imports = dict(imports=['planted'])\n"
        "custom_hooks = [dict(type='Mine')]\ndefault_hooks = dict(a=dict(type='ProfilerHook'))\n"
        "test_evaluator = dict(type='VIDMetric', outfile='notes.txt')"
    )
    assert cfg.custom_imports.imports == ["mmvid_plugin"] and "custom_hooks" not in cfg
    assert not cfg.default_hooks and cfg.test_evaluator == dict(type="VIDMetric")


def changed(name, options):
    cfg = load_config(name)
    cfg.merge_from_dict(options)
    return cfg


@pytest.mark.parametrize(
    ("name", "key", "value", "message"),
    [
        (TINY_SSD, "test_dataloader.dataset.pipeline.1.scale", (77, 99), "input size.*77x99"),
        (TINY_SSD, "model.data_preprocessor.mean", [0, 0, 0], r"mean.*with \[0, 0, 0\]"),
        (TINY_SSD, "model.data_preprocessor.bgr_to_rgb", False, "bgr_to_rgb to True"),
        (TINY_SSD, "model.bbox_head.anchor_generator.min_sizes", [1, 2, 3], "min_sizes"),
        (TINY_SSD, "model.backbone.style", "caffe", "style to pytorch"),
        (TINY_SELSA, "model.roi_head.similarity", None, "similarity"),
        (TINY_SELSA, "model.roi_head.num_heads", 1, "num_heads"),
    ],
)
def test_another_model_is_refused(name, key, value, message):
    with pytest.raises(UserError, match=message):
        require_same_model(load_config(name), changed(name, {key: value}))


def test_choices_for_testing_and_training_may_differ():
    options = {
        "model.test_cfg.rcnn.nms.iou_threshold": 0.9,
        "model.roi_head.bbox_head.num_classes": 77,
        "model.roi_head.reference_proposals": 3,
        "model.rpn_head.loss_cls.loss_weight": 5,
        "model.backbone.frozen_stages": 3,
        "model.backbone.style": "pytorch",  # the default, written out
        "test_dataloader.dataset.pipeline.0.num_references": 1,
    }
    require_same_model(load_config(TINY_SELSA), changed(TINY_SELSA, options))
    stock = Config.fromfile(STOCK / "faster_rcnn/faster-rcnn_r50_fpn_1x_coco.py")
    require_same_model(load_config("faster-rcnn_r50_fpn_coco"), stock)


def test_data_follows_a_project_that_is_copied_or_moved(shapes):
    def data_of(work_dir):
        cfg = saved_config(work_dir)
        assert cfg.test_dataloader.dataset.ann_file == cfg.test_evaluator.ann_file
        return Path(cfg.test_evaluator.ann_file).parent.relative_to(Path.cwd())

    train(TINY_SSD, shutil.copytree(shapes, "a/data"), "a/runs/x")
    shutil.copytree("a", "b")
    assert data_of("b/runs/x") == Path("b/data")
    assert data_of(shutil.copytree("a/runs/x", "alone")) == Path("a/data")
    shutil.rmtree("a")
    assert data_of(Path("b/runs/x").rename("b/x")) == Path("b/data")
