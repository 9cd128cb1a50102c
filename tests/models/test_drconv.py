from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import torch
import torch.nn.functional as F
from mmdet.models.backbones.resnet import Bottleneck
from torch import nn

from mmvid_plugin.export.tracing import trace_graph
from mmvid_plugin.models import DRConv, drconv
from mmvid_plugin.models.drconv import unpadded_sizes
from mmvid_plugin.ops.region_conv import dense_region_conv2d, sparse_region_conv2d

from ..helpers import build_model

LAYERS = [
    dict(kernel_size=3, padding=1),
    dict(kernel_size=3, padding=1, stride=2, num_regions=8, bias=False),
    dict(kernel_size=3, padding=2, dilation=2),
    dict(kernel_size=1, num_regions=1),
    dict(kernel_size=(3, 2), stride=(2, 1), padding=(0, 1), dilation=(1, 3), groups=2),
]


def every_region(layer, x):
    """The published form: convolve with each region's filter, then select with the mask."""
    own, count, (size, *options) = layer.regions, layer.num_regions, layer.geometry
    pooled = F.adaptive_avg_pool2d(x, size)
    hidden = F.conv2d(pooled, own.hidden_weight[..., None, None], own.hidden_bias).sigmoid()
    last = (
        own.output_weight.unflatten(2, (-1, layer.out_channels))
        .permute(0, 3, 2, 1)
        .reshape(-1, count, 1, 1)
    )
    filters = F.conv2d(hidden, last, groups=count).view(len(x), count, *layer.weight.shape)
    outputs = torch.stack(
        [
            torch.cat(
                [F.conv2d(image[None], layer.weight + f, layer.bias, *options) for f in per_region]
            )
            for image, per_region in zip(x, filters, strict=True)
        ]
    )
    guide = F.conv2d(x, own.guide_weight, own.guide_bias, *options[:3])
    probabilities = guide.softmax(1)
    mask = (
        F.one_hot(guide.argmax(1), count).permute(0, 3, 1, 2)
        + probabilities
        - probabilities.detach()
    )
    return (outputs * mask[:, :, None]).sum(1)


def trained(*arguments, **options):
    layer = DRConv(*arguments, **options)
    nn.init.normal_(layer.regions.output_weight, std=0.2)
    return layer


@pytest.mark.parametrize("options", LAYERS)
@pytest.mark.parametrize("layout", [torch.contiguous_format, torch.channels_last])
@pytest.mark.parametrize("shape", [(3, 6, 11, 7), (1, 6, 3, 3)])
@pytest.mark.parametrize("form", [sparse_region_conv2d, dense_region_conv2d])
def test_output_and_all_gradients_equal_the_reference(options, layout, shape, form, monkeypatch):
    monkeypatch.setattr(drconv, "region_conv2d", form)
    layer = trained(6, 4, **options).double().to(memory_format=layout)
    x = torch.randn(shape, dtype=torch.float64).contiguous(memory_format=layout).requires_grad_()
    actual, expected = layer(x), every_region(layer, x)
    torch.testing.assert_close(actual, expected)
    inputs, grad = [x, *layer.parameters()], torch.randn_like(actual)
    ours, theirs = (torch.autograd.grad(y, inputs, grad) for y in (actual, expected))
    torch.testing.assert_close(ours, theirs)
    assert layer.num_regions == 1 or all(gradient.abs().sum() > 0 for gradient in ours)


@pytest.mark.parametrize("options", LAYERS)
def test_a_fresh_layer_equals_the_plain_convolution(options):
    plain = nn.Conv2d(6, 4, **{k: v for k, v in options.items() if k != "num_regions"})
    layer, x = DRConv(6, 4, **options), torch.randn(2, 6, 9, 10)
    assert not layer.load_state_dict(plain.state_dict(), strict=False).unexpected_keys
    torch.testing.assert_close(layer(x), plain(x))


@pytest.mark.parametrize("autocast", [True, False])
def test_bfloat16_is_close_and_trains_the_guide(autocast):
    layer, x = trained(8, 8, 3, padding=1), torch.randn(2, 8, 13, 9)
    expected = every_region(layer, x)
    with torch.autocast("cpu", torch.bfloat16, autocast):
        actual = layer(x) if autocast else layer.bfloat16()(x.bfloat16())
    assert actual.dtype == torch.bfloat16
    # Rounding moves the few pixels whose guide nearly ties to another region.
    assert ((actual - expected).abs().amax(1) < 0.1).float().mean() > 0.95
    actual.float().square().sum().backward()
    assert 0 < layer.regions.guide_weight.grad.abs().sum() < torch.inf


def test_batch_padding_does_not_change_an_images_filters():
    layer, x = trained(4, 4, 3, padding=1), torch.randn(1, 4, 6, 9)
    alone = layer(x)
    padded = F.pad(x, (0, 3, 0, 6))
    unaware = layer(padded)
    with unpadded_sizes([(48, 72)], (1, 3, 96, 96)), ThreadPoolExecutor() as pool:
        torch.testing.assert_close(layer(padded)[..., :6, :9], alone)
        assert torch.equal(pool.submit(layer, padded).result(), unaware)
    assert torch.equal(layer(padded), unaware) and not torch.allclose(unaware[..., :6, :9], alone)


def test_activation_checkpointing_gives_the_same_gradients():
    block = Bottleneck(8, 2, dcn=dict(type="DRConv")).eval()
    nn.init.normal_(block.conv2.regions.output_weight)
    x, gradients = torch.randn(1, 8, 9, 9, requires_grad=True), []
    for block.with_cp in (False, True):
        with unpadded_sizes([(4, 4)], (9, 9)):
            output = block(x)
        output.sum().backward()
        gradients.append(x.grad)
        x.grad = None
    torch.testing.assert_close(*gradients)


@torch.no_grad()
def test_a_recorded_graph_holds_for_other_inputs():
    onnxruntime = pytest.importorskip("onnxruntime")
    layer, (x, other) = trained(6, 4, 3, padding=1), torch.randn(2, 1, 6, 11, 7)
    trace_graph(layer, lambda inputs: dict(y=layer(inputs["x"])), dict(x=x), Path("a.onnx"), {})
    (output,) = onnxruntime.InferenceSession("a.onnx").run(None, dict(x=other.numpy()))
    torch.testing.assert_close(torch.from_numpy(output), every_region(layer, other))


def test_it_replaces_30_layers_of_resnet_101_and_starts_as_the_plain_network():
    narrow = {"backbone.base_channels": 4, "neck.in_channels": [16, 32, 64, 128]}
    narrow["backbone.zero_init_residual"] = False
    plain, dynamic = (
        build_model(f"faster-rcnn_r101{v}_fpn", **narrow).eval() for v in ("", "-drconv")
    )
    names = [
        name for name, module in dynamic.backbone.named_modules() if isinstance(module, DRConv)
    ]
    assert names == [f"layer{s}.{b}.conv2" for s, n in ((2, 4), (3, 23), (4, 3)) for b in range(n)]
    dynamic.init_weights()
    assert not dynamic.load_state_dict(plain.state_dict(), strict=False).unexpected_keys
    image = torch.randn(1, 3, 96, 128)
    torch.testing.assert_close(dynamic.extract_feat(image), plain.extract_feat(image))
