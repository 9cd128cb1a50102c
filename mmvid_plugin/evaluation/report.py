"""Scores as text."""

from typing import TYPE_CHECKING

from ..tracking import SCORE_THRESHOLD
from .average_precision import Scores, mean

if TYPE_CHECKING:  # it imports SciPy, which `mmvid eval` needs only for --tracking
    from .identity import TrackingScores

NO_MOTION = "motion classes are unavailable: the annotations have no track ids that span frames"


def percent(value: float | None) -> str:
    return "-" if value is None else f"{100 * value:.1f}"


def format_scores(scores: Scores, corloc: dict[str, float] | None = None) -> str:
    """A table in percent, with the rule's name above it."""
    columns = {"AP": scores.per_class} | ({"CorLoc": corloc} if corloc else {})
    rows = [["class", *columns]]
    rows += [[name, *(percent(c[name]) for c in columns.values())] for name in scores.per_class]
    rows.append(["mAP", *(percent(mean(c)) for c in columns.values())])
    if scores.has_motion:
        rows += [[f"mAP {name}", percent(value)] for name, value in scores.by_motion.items()]
    width = max(len(row[0]) for row in rows)
    lines = [f"{scores.protocol} rule, IoU {scores.iou_threshold:g}"]
    lines += [row[0].ljust(width) + "".join(cell.rjust(8) for cell in row[1:]) for row in rows]
    if not scores.has_motion:
        lines.append(NO_MOTION)
    return "\n".join(lines)


def format_tracking(scores: "TrackingScores") -> str:
    rows = {name: percent(getattr(scores, name)) for name in ("HOTA", "DetA", "AssA", "IDF1")}
    rows |= {"ids": str(scores.ids), "true ids": str(scores.true_ids)}
    lines = (name.ljust(8) + value.rjust(8) for name, value in rows.items())
    return "\n".join([f"tracking, of the boxes that score at least {SCORE_THRESHOLD}", *lines])
