"""The fast CPU forms, against the library's own."""

import pytest
import torch
import torch.nn.functional as F
import torchvision

from mmvid_plugin.accel import winograd
from mmvid_plugin.ops.attention import attend
from mmvid_plugin.ops.nms import top_nms
from mmvid_plugin.ops.products import matmul
from mmvid_plugin.ops.roi_align import roi_align

from ..helpers import random_boxes


def with_gradients(function, *inputs):
    inputs = [x.detach().requires_grad_() for x in inputs]
    output = function(*inputs)
    return output, torch.autograd.grad(output.sin().sum(), inputs)


@pytest.mark.parametrize("batch", [(), (1,), (2,)])
@pytest.mark.parametrize("transposed", [False, True])
def test_large_products(batch, transposed):
    a, b = torch.randn(*batch, 300, 310) / 20, torch.randn(*batch, 310, 320)
    b = b.mT.contiguous().mT if transposed else b
    torch.testing.assert_close(
        with_gradients(matmul, a, b), with_gradients(torch.matmul, a, b), atol=1e-4, rtol=0
    )


def test_attention_in_chunks_of_heads():
    q, (k, v) = torch.randn(300, 256), torch.randn(2, 4000, 256)
    heads = (x.view(-1, 4, 64).transpose(0, 1) for x in (q, k, v))
    expected = torch.nn.functional.scaled_dot_product_attention(*heads).transpose(0, 1).flatten(1)
    torch.testing.assert_close(attend(q, k, v, 4), expected)
    torch.testing.assert_close(attend(q / 2, k, v, 4, lambda logits: 2 * logits), expected)


@pytest.mark.parametrize("sampling_ratio", [0, 2])
def test_roi_align(sampling_ratio):
    boxes = torch.cat(
        [random_boxes(30, 60, smallest=0) - 8, torch.tensor([[5.0, 5, 5, 5], [-20, -20, 90, 90]])]
    )
    arguments = (torch.cat([torch.randint(2, (32, 1)), boxes], 1), (3, 4), 0.5, sampling_ratio)
    features = torch.randn(2, 5, 20, 17)
    expected = with_gradients(
        lambda x: torchvision.ops.roi_align(x, *arguments, aligned=True), features
    )
    torch.testing.assert_close(
        with_gradients(lambda x: roi_align(x, *arguments), features), expected, atol=1e-4, rtol=0
    )


@pytest.mark.parametrize(("count", "limit"), [(0, 5), (500, 20), (500, 1000)])
def test_nms_that_stops_early(count, limit):
    boxes, scores = random_boxes(count), torch.rand(count)
    assert (
        top_nms(boxes, scores, 0.4, limit)[1].tolist()
        == torchvision.ops.nms(boxes, scores, 0.4)[:limit].tolist()
    )


@pytest.mark.parametrize("size", [(1, 1), (8, 12), (19, 22)])
@pytest.mark.parametrize("relu", [False, True])
def test_winograd(size, relu):
    x, weight, bias = torch.randn(2, 64, *size), torch.randn(7, 64, 3, 3) / 24, torch.randn(7)
    tiled = winograd.transform_weight(weight)
    actual = winograd.winograd_conv2d(
        x, lambda tiles: F.conv2d(tiles, tiled, groups=36), bias, relu
    )
    expected = F.conv2d(x, weight, bias, padding=1)
    torch.testing.assert_close(actual, expected.relu() if relu else expected, atol=1e-4, rtol=0)
