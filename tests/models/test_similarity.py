import pytest
import torch

from mmvid_plugin.models import AdditiveSSIMSimilarity, SSIMSimilarity
from mmvid_plugin.ops.attention import attend


def looped_ssim(a, b):
    result = torch.zeros(len(a), len(b), dtype=torch.float64)
    for i, x in enumerate(a.double()):
        for j, y in enumerate(b.double()):
            span = max(x.max(), y.max()) - min(x.min(), y.min())
            c1, c2 = (0.01 * span) ** 2, (0.03 * span) ** 2
            mx, my = x.mean(), y.mean()
            vx, vy, cov = (
                ((x - mx) ** 2).mean(),
                ((y - my) ** 2).mean(),
                ((x - mx) * (y - my)).mean(),
            )
            result[i, j] = (
                (2 * mx * my + c1) * (2 * cov + c2) / (mx**2 + my**2 + c1) / (vx + vy + c2)
            )
    return result.float()


@pytest.mark.parametrize("shift", [0, 0.5, 10_000])
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.float16])
def test_ssim_equals_a_loop_over_eq_4(shift, dtype):
    a = torch.randn(5, 16, 7, 7) * (1 if dtype == torch.float32 else 100)
    b = torch.cat([a[:2] + 0.3 * a[2:4], -a[4:]])
    a, b = (a + shift).to(dtype), (b + shift).to(dtype)
    with torch.autocast("cpu", torch.bfloat16):
        actual = SSIMSimilarity()(a, b)
    torch.testing.assert_close(actual, looped_ssim(a, b), atol=1e-5, rtol=0)


def test_ssim_of_constant_features():
    flat = torch.tensor([0, 1000.1, 3]).view(3, 1, 1, 1).expand(3, 64, 7, 7)
    actual = SSIMSimilarity()(flat, flat)
    assert actual.diagonal().tolist() == [1, 1, 1]
    assert actual[0, 2].item() == pytest.approx(0.03**2 / (9 + 0.03**2))


def test_ssim_passes_a_gradient_only_on_request():
    a = torch.cat([torch.zeros(1, 2, 3, 3), torch.randn(2, 2, 3, 3)]).requires_grad_()
    assert not SSIMSimilarity()(a, a).requires_grad
    SSIMSimilarity(detach=False)(a, a).sum().backward()
    assert a.grad.isfinite().all() and a.grad.abs().sum() > 0


@pytest.mark.parametrize(
    ("component", "formula"),
    [
        (None, lambda logit, s: logit),
        (SSIMSimilarity(), lambda logit, s: logit * s),
        (AdditiveSSIMSimilarity(beta=3), lambda logit, s: logit + 3 * s),
    ],
)
def test_attention_equals_a_loop(component, formula):
    q, k, v, similarity = torch.randn(3, 8), torch.randn(5, 8), torch.randn(5, 8), torch.rand(3, 5)
    expected = torch.zeros(3, 8)
    for i in range(3):
        for head in (slice(0, 4), slice(4, 8)):
            logits = [formula(q[i, head] @ k[j, head] / 2, similarity[i, j]) for j in range(5)]
            expected[i, head] = torch.stack(logits).softmax(0) @ v[:, head]
    adjust = component and (lambda logits: component.adjust(logits, similarity))
    torch.testing.assert_close(attend(q, k, v, 2, adjust), expected)
