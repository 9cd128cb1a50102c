from copy import deepcopy
from pathlib import Path

import mmdet
import pytest
import torch
from mmdet.registry import MODELS
from mmdet.structures import DetDataSample
from mmengine import Config, DefaultScope
from torch import nn

from mmvid_plugin.accel.fuse import fuse
from mmvid_plugin.models import DRConv
from mmvid_plugin.video import predictor

from ..helpers import build_model

SHALLOW = {"backbone.depth": 50}


def norms(model):
    return [module for module in model.modules() if hasattr(module, "running_var")]


@torch.no_grad()
def as_if_trained(model):
    """A fresh batch norm is the identity, and would hide a wrong folding."""
    torch.manual_seed(0)
    for norm in norms(model):
        for values in (norm.weight, norm.bias, norm.running_mean, norm.running_var):
            values.uniform_(0.2, 0.8)
    for module in model.modules():
        if isinstance(module, DRConv):
            module.regions.output_weight.normal_(std=0.01)
            module.regions.guide_bias[1] = 1000  # so that rounding cannot change a pixel's region
    model.eval()
    return model


def assert_close(actual, expected, tolerance=2e-5):
    for one, other in zip(actual, expected, strict=True):
        assert (one - other).norm() <= tolerance * other.norm()


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("siamese-ssd_vgg16", {}),
        ("siamese-ssd_small", {}),
        ("selsa_x101-dc5", SHALLOW),
        ("s-selsa_r101-drconv_fpn", SHALLOW),
    ],
)
@torch.no_grad()
def test_our_models_give_the_same_features(name, options, monkeypatch):
    model = as_if_trained(build_model(name, **options))
    image = torch.randn(1, 3, *((300, 300) if "ssd" in name else (160, 192)))
    expected, fused = model.extract_feat(image), fuse(model)
    assert len(norms(fused)) == sum(isinstance(module, DRConv) for module in model.modules())
    assert_close(fused.extract_feat(image), expected)
    with torch.autocast("cpu", torch.bfloat16):
        assert_close(fused.extract_feat(image), expected, 5e-2)
    monkeypatch.setattr(torch.backends.mkldnn, "enabled", False)
    assert_close(fused.extract_feat(image), expected)


@pytest.mark.parametrize(
    ("backbone", "all_folded"),
    [
        (dict(type="MobileNetV2"), True),
        (dict(type="ResNetV1d", depth=18), True),
        (dict(type="Res2Net", depth=50, base_channels=16, stem_channels=16), False),
        (dict(type="RegNet", arch="regnetx_400mf"), False),
        (dict(type="CSPDarknet", widen_factor=0.25, deepen_factor=0.33), True),
        (dict(type="CSPNeXt", widen_factor=0.25, deepen_factor=0.33), True),
        (dict(type="SwinTransformer", embed_dims=24, depths=(2, 2, 2, 2)), True),
    ],
    ids=lambda value: value["type"] if isinstance(value, dict) else "",
)
@torch.no_grad()
def test_other_backbones_give_the_same_contiguous_features(backbone, all_folded):
    model, image = as_if_trained(MODELS.build(backbone)), torch.randn(1, 3, 96, 128)
    fused = fuse(model)
    assert_close(fused(image), model(image), 1e-4)
    assert all(level.is_contiguous() for level in fused(image))
    assert not (all_folded and norms(fused))


@pytest.mark.parametrize(
    "config",
    ["faster_rcnn/faster-rcnn_r50_fpn_1x_coco.py", "rtmdet/rtmdet_tiny_8xb32-300e_coco.py"],
)
@torch.no_grad()
def test_stock_detectors_give_the_same_raw_outputs(config):
    """With compiled mmcv, RoIAlign misreads channels-last maps. RTMDet shares convolutions."""
    cfg = Config.fromfile(Path(mmdet.__file__).parent / ".mim/configs" / config).model
    if "rpn" in cfg.test_cfg:
        cfg.test_cfg.rpn.max_per_img = 10
    with DefaultScope.overwrite_default_scope("mmdet"):
        model = as_if_trained(MODELS.build(cfg))
    image = torch.randn(1, 3, 96, 128)
    samples = [DetDataSample(metainfo=dict(img_shape=(96, 128), scale_factor=(1.0, 1.0)))]
    for actual, expected in zip(fuse(model)(image, samples), model(image, samples), strict=True):
        assert_close(actual, expected, 1e-4)


@pytest.mark.parametrize("family", ["detr", "detr_timm", "rt_detr_v2", "d_fine"])
@torch.no_grad()
def test_hugging_face_detectors(family):
    hf = pytest.importorskip("transformers")
    if not hf.is_torch_available():
        pytest.skip("transformers needs a newer torch")
    options = dict(encoder_layers=1, decoder_layers=2, num_queries=10)
    if family == "detr":
        backbone = hf.ResNetConfig(depths=[1, 1, 1, 2], out_features=["stage4"])
        options.update(backbone_config=backbone)
    elif family == "detr_timm":
        pytest.importorskip("timm")
        options.update(backbone_config=hf.TimmBackboneConfig(backbone="resnet26", out_indices=[4]))
    config = hf.AutoConfig.for_model(family.removesuffix("_timm"), **options)
    model = as_if_trained(hf.AutoModelForObjectDetection.from_config(config))
    fused, image = fuse(model), torch.randn(1, 3, 96, 128)
    actual, expected = fused(image), model(image)
    assert not norms(fused)
    assert_close(actual.encoder_last_hidden_state, expected.encoder_last_hidden_state, 1e-4)
    if family.startswith("detr"):  # the others rank queries, whose random scores nearly tie
        assert_close(actual.logits, expected.logits, 1e-4)


@torch.no_grad()
def test_the_copy_and_the_original_are_independent():
    layers = [nn.Conv2d(3, 8, 3), nn.BatchNorm2d(8), nn.ReLU(), nn.GroupNorm(2, 8), nn.Linear(4, 2)]
    model, image = as_if_trained(nn.Sequential(*layers)), torch.randn(1, 3, 6, 6)
    expected, weights = model(image), deepcopy(model.state_dict())
    fused = fuse(model.train())
    assert list(model) == layers and model.training
    assert all(map(torch.equal, model.state_dict().values(), weights.values()))

    model.load_state_dict({name: value + 1 for name, value in weights.items()})
    assert_close(fused(image), expected)
    with pytest.raises(RuntimeError, match="cannot load weights"):
        fused.load_state_dict(model.state_dict(), strict=False)
    assert_close(deepcopy(fused)(image), expected)


@pytest.mark.parametrize("dilation", [(2, 2), (3, 1), (24, 24)])
def test_a_dilated_convolution_by_winograd(dilation):
    conv = nn.Conv2d(64, 64, 3, padding=dilation, dilation=dilation)
    fused, x = fuse(conv), torch.randn(2, 64, 21, 26)
    with torch.no_grad():
        torch.testing.assert_close(fused(x), conv(x), atol=1e-4, rtol=0)


def test_bfloat16_gives_way_on_a_cpu_that_lacks_it(monkeypatch, capsys):
    monkeypatch.setattr(predictor, "has_fast_bfloat16", lambda: False)
    model = build_model("siamese-ssd_demo")
    assert predictor.Predictor(model, torch.device("cpu"), "bf16").dtype == torch.float32
    assert "running in fp32" in capsys.readouterr().err
