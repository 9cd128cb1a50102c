"""The shipped configs take a real training step and a test step, with random weights."""

import math

import pytest
import torch
from mmdet.registry import DATASETS, MODELS
from mmengine.dataset import pseudo_collate
from mmengine.optim import build_optim_wrapper
from mmengine.registry import PARAM_SCHEDULERS

from mmvid_plugin.engine.config import dataset_configs, load_config, set_classes, use_data_folder
from mmvid_plugin.video.predictor import FrameInput
from mmvid_plugin.zoo.config_files import shipped_configs

from ..helpers import run_session


def shrink(cfg):
    """Smaller frames and fewer references for the two-stage models. The networks stay whole."""
    cfg.model.backbone.init_cfg = None
    if "motion" in cfg.model:
        cfg.model.motion.init_cfg = None
    for loader in (cfg.train_dataloader, cfg.test_dataloader):
        for step in next(dataset_configs(loader.dataset)).pipeline:
            if step.get("keep_ratio"):
                step["scale"] = (160, 128)
            if step.get("method") == "spread":
                step.num_references = min(step.num_references, 2)


# Their methods take the steps on ResNet-50, and their backbones take them in SELSA.
DEEPER = [
    f"{method}_{backbone}-dc5"
    for method in ("selsa-troialign", "fgfa", "dff")
    for backbone in ("r101", "x101")
]
OWN_MODELS = [
    name
    for name, path in shipped_configs().items()
    if path.parent.name not in ("pretrained", "video_head") and name not in DEEPER
]


@pytest.mark.parametrize("name", OWN_MODELS)
def test_a_training_step_and_a_test_step(shapes, name):
    cfg = load_config(name)
    set_classes(cfg, use_data_folder(cfg, shapes, "train"))
    shrink(cfg)
    model = MODELS.build(cfg.model)
    model.init_weights()
    optimiser = build_optim_wrapper(model, cfg.optim_wrapper)
    for scheduler in cfg.param_scheduler:
        PARAM_SCHEDULERS.build(
            dict(dict(end=cfg.train_cfg.max_iters), **scheduler, optimizer=optimiser)
        )
    trainable = {key: p for key, p in model.named_parameters() if p.requires_grad}
    unreached = set(trainable)
    for key, parameter in trainable.items():
        parameter.register_hook(lambda _, key=key: unreached.discard(key))

    batch = pseudo_collate([DATASETS.build(cfg.train_dataloader.dataset)[0]])
    assert 0 < model.train().train_step(batch, optimiser)["loss"] < math.inf
    assert not unreached
    dataset = DATASETS.build(cfg.test_dataloader.dataset)
    video = [FrameInput.of(dataset[i]) for i in range(2)]
    boxes = torch.from_numpy(run_session(model, video, dataset.pipeline.transforms)[0].boxes)
    assert (
        len(boxes) and (boxes >= 0).all() and (boxes <= torch.tensor([320, 256] * 2) + 0.01).all()
    )


@pytest.mark.parametrize("name", DEEPER)
def test_a_deeper_config_differs_only_by_selsas_backbone(name):
    method, backbone = name.split("_")
    expected = load_config(f"{method}_r50-dc5")
    expected.model.backbone = load_config(f"selsa_{backbone}").model.backbone
    actual = load_config(name).to_dict()
    actual.pop("resnext101", None)
    assert actual == expected.to_dict()


def test_the_papers_learning_rates():
    cfg, rates = load_config("siamese-ssd_vgg16"), {}
    optimiser = build_optim_wrapper(torch.nn.Linear(1, 1), cfg.optim_wrapper)
    schedulers = [PARAM_SCHEDULERS.build(dict(s, optimizer=optimiser)) for s in cfg.param_scheduler]
    optimiser.step()
    for iteration in range(cfg.train_cfg.max_iters):
        rate = round(optimiser.param_groups[0]["lr"], 9)
        if not rates or rate != rates[max(rates)]:
            rates[iteration] = rate
        for scheduler in schedulers:
            scheduler.step()
    assert rates == {0: 1e-4, 10_000: 1e-3, 210_000: 1e-4, 310_000: 1e-5}


@pytest.mark.parametrize("name", ["siamese-ssd_vgg16_vid-det", "s-selsa_r101-drconv_fpn"])
def test_stills_are_mixed_in_if_the_folder_has_them(tmp_path, shapes, name):
    for count, file in enumerate(["train.json", "stills.json"], 1):
        (tmp_path / file).write_bytes((shapes / "train.json").read_bytes())
        cfg = load_config(name)
        use_data_folder(cfg, tmp_path, "train")
        files = [dataset.ann_file for dataset in dataset_configs(cfg.train_dataloader.dataset)]
        assert len(files) == count and files[-1] == str(tmp_path / file)
