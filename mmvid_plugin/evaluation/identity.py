"""HOTA (Luiten et al., 2021) and IDF1 (Ristani et al., 2016), with the values of TrackEval.

Only pairs of boxes that overlap are stored, so time and memory follow the number of boxes and not
the product of the numbers of tracks.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_matrix
from scipy.sparse.csgraph import min_weight_full_bipartite_matching

from ..data.annotations import NO_TRACK, Annotations
from ..tracking import SCORE_THRESHOLD
from ..utils.errors import UserError
from .detections import Detections
from .matching import overlapping_pairs

ALPHAS = np.arange(0.05, 0.99, 0.05)  # the IoU thresholds over which HOTA is averaged
EPS = np.finfo(float).eps


@dataclass(frozen=True)
class TrackingScores:
    """Fractions, averaged over the classes that have objects, and counts summed over them."""

    HOTA: float
    DetA: float
    AssA: float
    IDF1: float
    ids: int
    true_ids: int


class _Pairs(NamedTuple):
    """The objects and detections of one frame and class that overlap."""

    objects: np.ndarray
    found: np.ndarray
    ious: np.ndarray


def evaluate_tracking(
    table: Annotations, detections: Detections, source: str = "the detections"
) -> TrackingScores:
    """Score the tracks of the boxes that reach ``SCORE_THRESHOLD``, on the table's labelled frames.

    A box without a track id counts as a track of its own. ``source`` names the detections in
    messages.
    """
    counted = table.scored
    if not (table.tracks[counted] != NO_TRACK).any():
        raise UserError(f"{table.path} has no track ids (instance_id) to score tracking against")
    found = detections[(detections.scores >= SCORE_THRESHOLD) & table.labeled[detections.frames]]
    if found.tracks is None and len(found):
        raise UserError(f"there is no track_id in {source}; `mmvid link` adds it")
    found = found[found.ranking()]
    truth = Detections(
        table.frames, table.labels, table.boxes, np.ones(len(table.boxes)), table.tracks
    )
    rows = []
    for label in np.unique(table.labels[counted]):
        objects = truth[counted & (table.labels == label)]
        regions = truth[table.ignored & (table.labels == label)]
        own = _outside_ignored_regions(found[found.labels == label], objects, regions)
        ids = (
            _number_tracks(table, objects, str(table.path)),
            _number_tracks(table, own, source),
        )
        pairs = _overlaps(objects, own)
        rows.append([*hota(pairs, *ids), idf1(pairs, *ids), *(len(np.unique(i)) for i in ids)])
    columns = np.array(rows).T
    true_ids, found_ids = map(int, columns[4:].sum(1))
    mean_hota, det_a, ass_a, mean_idf1 = map(float, columns[:4].mean(1))
    return TrackingScores(mean_hota, det_a, ass_a, mean_idf1, found_ids, true_ids)


def hota(pairs: _Pairs, true_ids: np.ndarray, ids: np.ndarray) -> tuple[float, float, float]:
    """HOTA = sqrt(DetA * AssA), DetA and AssA, each averaged over ``ALPHAS``."""
    true_tracks, tracks, links = _track_pairs(pairs, true_ids, ids)
    lengths = np.bincount(true_ids)[true_tracks] + np.bincount(ids)[tracks]
    # Boxes are matched once, preferring the pairs of tracks that go together over the whole video.
    iou_sums = sum(np.bincount(side, pairs.ious)[side] for side in (pairs.objects, pairs.found))
    soft_matches = np.bincount(links, pairs.ious / (iou_sums - pairs.ious))
    alignment = soft_matches / (lengths - soft_matches)
    matched = best_matching(pairs.objects, pairs.found, alignment[links] * pairs.ious)

    det_a, ass_a = np.empty((2, len(ALPHAS)))
    for i, alpha in enumerate(ALPHAS):
        hits = np.bincount(links[matched & (pairs.ious >= alpha - EPS)], minlength=len(lengths))
        det_a[i] = hits.sum() / (len(true_ids) + len(ids) - hits.sum())
        ass_a[i] = (hits * hits / (lengths - hits)).sum() / max(hits.sum(), 1)
    return np.sqrt(det_a * ass_a).mean(), det_a.mean(), ass_a.mean()


def idf1(pairs: _Pairs, true_ids: np.ndarray, ids: np.ndarray) -> float:
    """The F1 score of the boxes, at an IoU of 0.5, once whole tracks are matched one to one."""
    true_tracks, tracks, links = _track_pairs(pairs, true_ids, ids)
    hits = np.bincount(links, pairs.ious >= 0.5)
    return 2 * hits[best_matching(true_tracks, tracks, hits)].sum() / (len(true_ids) + len(ids))


def best_matching(rows: np.ndarray, columns: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """(E,) which edges of a bipartite graph are in the matching of largest total weight."""
    if not len(rows):
        return np.zeros(0, bool)
    # Each row gets a spare column, so that it can stay unmatched. SciPy takes 0 for no edge.
    own = np.arange(rows.max() + 1)
    edges = np.append(rows, own), np.append(columns, columns.max() + 1 + own)
    graph = csr_matrix((1.0 + np.append(weights, np.zeros(len(own))), edges))
    return min_weight_full_bipartite_matching(graph, maximize=True)[1][rows] == columns


def _overlaps(objects: Detections, found: Detections, of_found_area: bool = False) -> _Pairs:
    starts = np.searchsorted(objects.frames, np.arange(found.frames.max(initial=0) + 2))
    return _Pairs(
        *overlapping_pairs(found.frames, found.boxes, starts, objects.boxes, of_found_area)
    )


def _outside_ignored_regions(
    found: Detections, objects: Detections, regions: Detections
) -> Detections:
    """Drop the detections that match no object and lie at least half within an ignored region."""
    if not len(regions):
        return found
    inside, pairs = _overlaps(regions, found, of_found_area=True), _overlaps(objects, found)
    close = _Pairs(*(column[pairs.ious >= 0.5 - EPS] for column in pairs))
    keep = np.ones(len(found), bool)
    keep[inside.found[inside.ious >= 0.5]] = False
    keep[close.found[best_matching(*close)]] = True
    return found[keep]


def _number_tracks(table: Annotations, boxes: Detections, source: str) -> np.ndarray:
    """Each box's track, numbered from 0 over all videos."""
    given = np.full(len(boxes), NO_TRACK) if boxes.tracks is None else boxes.tracks
    names, own = np.unique(
        np.where(given == NO_TRACK, -1 - np.arange(len(boxes)), given), return_inverse=True
    )
    _, first, counts = np.unique(
        boxes.frames * len(names) + own, return_index=True, return_counts=True
    )
    if len(repeated := first[counts > 1]):
        name = table.file_names[boxes.frames[repeated[0]]].decode()
        raise UserError(f"{source}: track {given[repeated[0]]} has two boxes in {name}")
    return np.unique(table.videos[boxes.frames] * len(names) + own, return_inverse=True)[1]


def _track_pairs(
    pairs: _Pairs, true_ids: np.ndarray, ids: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The P pairs of a true and a found track that overlap somewhere.

    Returns:
        The (P,) true tracks, the (P,) found tracks, and for each pair of boxes its index among P.
    """
    base = max(len(ids), 1)
    codes, links = np.unique(true_ids[pairs.objects] * base + ids[pairs.found], return_inverse=True)
    return codes // base, codes % base, links
