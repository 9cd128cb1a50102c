"""Each op on CUDA against the CPU, and for device mistakes without a GPU. See `make test-gpu`."""

import copy

import pytest
import torch
from torch import nn

from mmvid_plugin.models import CorrelationLoss, DRConv, SSIMSimilarity
from mmvid_plugin.ops.attention import attend
from mmvid_plugin.ops.soft_nms import soft_nms

from .helpers import ROOT, TINY_SELSA, TINY_SSD, build_model, random_boxes, sample, short_run
from .models.test_correlation_loss import ANCHORS, feature_maps
from .runner.test_distributed import probed, run_together

gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")
TOLERANCES = {torch.float32: 5e-3, torch.float16: 2e-2, torch.bfloat16: 1e-1}  # cuDNN uses TF32


def drconv():
    layer = DRConv(8, 8, 3, stride=2, padding=1)
    nn.init.normal_(layer.regions.output_weight, std=0.1)
    nn.init.zeros_(layer.regions.guide_weight)  # so that rounding cannot change a pixel's region
    layer.regions.guide_weight.data[:, :4, 1, 1] = torch.eye(4)
    layer.regions.guide_bias.data.zero_()
    return lambda x: copy.deepcopy(layer).to(x.device)(x), [torch.randn(2, 8, 11, 9)]


def ssim():
    return SSIMSimilarity(detach=False), [torch.rand(5, 4, 7, 7), torch.rand(6, 4, 7, 7)]


def fused_attention():
    return lambda q, k, v: attend(q, k, v, 2), list(torch.randn(3, 9, 16))


def adjusted_attention():
    return lambda q, k, v: attend(q, k, v, 2, torch.tanh), list(torch.randn(3, 9, 16))


def correlation():
    objects = [sample(random_boxes(3, 64)).gt_instances for _ in range(4)]

    def run(*maps):
        device = maps[0].device
        terms = CorrelationLoss()(
            maps, [a.to(device) for a in ANCHORS], [o.to(device) for o in objects]
        )
        return torch.stack([terms["loss_center"], terms["loss_coordinate"]])

    return run, feature_maps(4)


def multibox():
    head, frame = (
        build_model(TINY_SSD, **{"bbox_head.num_classes": 3}).bbox_head,
        sample(random_boxes(4)),
    )

    def run(*maps):
        losses = head.loss_by_feat(
            maps, maps, [frame.gt_instances.to(maps[0].device)], [frame.metainfo]
        )
        return torch.stack(list(losses.values()))

    return run, [torch.randn(1, 8, side, side) for side in (16, 8, 4)]


def soft_suppression():
    boxes = random_boxes(40)
    return lambda scores: soft_nms(boxes.to(scores.device), scores)[1], [torch.arange(1, 41) / 64]


def hard_suppression():
    from mmcv.ops import nms

    boxes = random_boxes(40)
    return lambda scores: nms(boxes.to(scores.device), scores.detach().float(), 0.5)[0], [
        torch.arange(1, 41) / 64
    ]


def roi_align():
    from mmcv.ops import RoIAlign

    rois = torch.cat([torch.zeros(6, 1), random_boxes(6, 20)], 1)
    return lambda x: RoIAlign(3)(x.float(), rois.to(x.device)), [torch.randn(1, 4, 20, 20)]


OPS = [
    drconv,
    ssim,
    fused_attention,
    adjusted_attention,
    correlation,
    multibox,
    soft_suppression,
    hard_suppression,
    roi_align,
]


def outputs_and_gradients(function, inputs, device, dtype):
    inputs = [x.detach().to(device, dtype).requires_grad_() for x in inputs]
    mixed = dtype != torch.float32
    with torch.autocast(device, dtype if mixed else None, mixed):
        output = function(*inputs)
    assert output.device.type == device
    gradients = (
        torch.autograd.grad(output.float().square().sum(), inputs) if output.requires_grad else ()
    )
    return [x.detach().float().cpu() for x in (output, *gradients)]


@pytest.mark.parametrize("op", OPS)
@pytest.mark.parametrize(
    ("device", "dtype"),
    [("cpu", torch.bfloat16), *(pytest.param("cuda", dtype, marks=gpu) for dtype in TOLERANCES)],
)
def test_against_float32_on_the_cpu(op, device, dtype):
    function, inputs = op()
    inputs = [x.to(dtype) for x in inputs]
    expected = outputs_and_gradients(function, inputs, "cpu", torch.float32)
    for actual, wanted in zip(
        outputs_and_gradients(function, inputs, device, dtype), expected, strict=True
    ):
        assert (actual - wanted).norm() <= TOLERANCES[dtype] * wanted.norm()


@pytest.mark.parametrize("op", OPS)
def test_no_tensor_is_made_on_the_default_device(op):
    function, inputs = op()
    expected = outputs_and_gradients(function, inputs, "cpu", torch.float32)
    with torch.device("meta"):
        actual = outputs_and_gradients(function, inputs, "cpu", torch.float32)
    torch.testing.assert_close(actual, expected)


@gpu
def test_nccl(shapes):
    ranks = min(torch.cuda.device_count(), 2)
    command = [ROOT / "tools/dist_train.sh", probed(TINY_SELSA), ranks, "--data", shapes, "--amp"]
    log = run_together(
        ([*command, "--cfg-options", *short_run(10)], {}), gpus="0,1"[: 2 * ranks - 1]
    )
    assert f"on each of {ranks} ranks" in log and "ilsvrc/mAP" in log
