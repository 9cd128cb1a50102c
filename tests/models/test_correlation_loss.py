import math

import pytest
import torch
import torch.nn.functional as F
from mmdet.models.task_modules import SSDAnchorGenerator

from mmvid_plugin.models import CorrelationLoss

from ..helpers import plain_iou, random_boxes, sample

SIZES = [(8, 12), (4, 6), (1, 1)]
ANCHORS = SSDAnchorGenerator(
    strides=[8, 16, 96],
    ratios=[[2]] * 3,
    min_sizes=[12, 30, 70],
    max_sizes=[20, 45, 90],
    scale_major=False,
).grid_priors(SIZES, device="cpu")


def feature_maps(frames, channels=5):
    return [
        torch.randn(frames, channels + 3 * i, *size, requires_grad=True)
        for i, size in enumerate(SIZES)
    ]


def best_anchor(box, levels):
    """The level, y and x of the highest IoU, and of the nearest centre among equals."""
    candidates = []
    for level in levels:
        for i, anchor in enumerate(ANCHORS[level].tolist()):
            centres = [((b[0] + b[2]) / 2, (b[1] + b[3]) / 2) for b in (box, anchor)]
            place = (level, *divmod(i // 4, SIZES[level][1]))
            candidates.append((round(plain_iou(box, anchor), 6), -math.dist(*centres), place))
    return max(candidates)[2]


def looped_terms(features, instances, temperature=0.1):
    pairs, rows = len(instances) // 2, []
    for b in range(pairs):
        for here in instances[b]:
            for there in instances[pairs + b]:
                if (here.instances_ids, here.labels) != (there.instances_ids, there.labels):
                    continue
                level, y, x = best_anchor(here.bboxes[0].tolist(), range(3))
                _, ty, tx = best_anchor(there.bboxes[0].tolist(), [level])
                first, second = (F.pad(features[level][i], [1] * 4) for i in (b, pairs + b))
                template = first[:, y : y + 3, x : x + 3].flatten()
                responses, distances = [], []
                for v in range(SIZES[level][0]):
                    for u in range(SIZES[level][1]):
                        window = second[:, v : v + 3, u : u + 3].flatten()
                        responses.append(template @ window / template.norm() / window.norm())
                        distances.append(math.hypot(v - ty, u - tx) / max(SIZES[level]))
                responses, distances = torch.stack(responses), torch.tensor(distances)
                f, g = first[:, y + 1, x + 1], second[:, ty + 1, tx + 1]
                rows.append(
                    dict(
                        loss_center=1 - f @ g / f.norm() / g.norm(),
                        loss_coordinate=(responses / temperature).softmax(0) @ distances,
                        feature_distance=((f - g) ** 2).sqrt().sum() / len(f),
                        tracking_error=distances[responses.argmax()],
                    )
                )
    return {name: sum(row[name] for row in rows) / len(rows) for name in rows[0]}, len(rows)


def test_values_and_gradients_equal_a_loop():
    whole = torch.tensor([[2.0, 3, 88, 64]])
    frames = [
        sample(random_boxes(4, 64), [0, 1, 1, 0], [3, 0, 7, 9]),
        sample(torch.cat([whole, random_boxes(1, 64)]), [0, 0], [1, 2]),
        sample(),
        sample(random_boxes(4, 64), [1, 1, 0, 0], [7, 0, 3, 5]),
        sample(
            torch.cat([random_boxes(1, 64), whole + 1]), [1, 0], [2, 1]
        ),  # track 2 changed label
        sample(random_boxes(2, 64)),
    ]
    features, instances = feature_maps(6), [frame.gt_instances for frame in frames]
    actual = CorrelationLoss()(features, ANCHORS, instances)
    expected, count = looped_terms(features, instances)
    assert actual["tracks"] == count == 4
    for name, value in expected.items():
        torch.testing.assert_close(actual[name], value)
    for name in ("loss_center", "loss_coordinate"):
        ours, theirs = (
            torch.autograd.grad(terms[name], features, retain_graph=True, materialize_grads=True)
            for terms in (actual, expected)
        )
        assert ours[0].abs().sum() > 0
        torch.testing.assert_close(ours, theirs)


def optimise(term, **options):
    """Fit free feature maps to one term, for an object that moves from cell (2, 2) to (5, 8)."""
    features = feature_maps(2, channels=128)
    instances = [sample([box]).gt_instances for box in ([14, 14, 26, 26], [62, 38, 74, 50])]
    loss, optimiser = CorrelationLoss(**options), torch.optim.Adam(features, 0.05)
    history = []
    for _ in range(150):
        history.append(loss(features, ANCHORS, instances))
        optimiser.zero_grad()
        history[-1][term].backward()
        optimiser.step()
    return history[0], history[-1], features[0].detach()


@pytest.mark.parametrize("distance", ["cosine", "squared"])
def test_the_centre_term_makes_a_tracks_features_alike(distance):
    first, _, maps = optimise("loss_center", distance=distance)
    assert first["cosine_distance"] > 0.2
    assert F.cosine_similarity(maps[0, :, 2, 2], maps[1, :, 5, 8], 0) > 0.999


def test_the_coordinate_term_moves_the_peak_onto_the_object():
    first, last, maps = optimise("loss_coordinate")
    assert first["tracking_error"] > 0.1 and last["tracking_error"] == 0
    windows = F.unfold(maps[1:], 3, padding=1)[0]
    response = F.cosine_similarity(maps[0, :, 1:4, 1:4].reshape(-1, 1), windows, 0)
    assert divmod(int(response.argmax()), 12) == (5, 8)


@pytest.mark.parametrize("tracks", [([], []), ([1], [2]), ([-1], [-1]), ([1], [])])
def test_without_a_shared_track_it_is_zero_and_stays_in_the_graph(tracks):
    features = feature_maps(2)
    instances = [sample(random_boxes(len(ids), 64), tracks=ids).gt_instances for ids in tracks]
    terms = CorrelationLoss()(features, ANCHORS, instances)
    assert all(value == 0 for value in terms.values())
    (terms["loss_center"] + terms["loss_coordinate"]).backward()
    assert all(maps.grad.eq(0).all() for maps in features)


def test_zero_features_have_a_finite_gradient():
    features = [torch.zeros_like(maps, requires_grad=True) for maps in feature_maps(2)]
    terms = CorrelationLoss()(features, ANCHORS, [sample([[5, 5, 20, 20]]).gt_instances] * 2)
    (terms["loss_center"] + terms["loss_coordinate"]).backward()
    assert terms["loss_center"] == 1
    assert all(maps.grad.isfinite().all() for maps in features)
