"""The result of ``mmvid compare`` as one HTML page that needs no other file."""

import base64
from html import escape

import cv2
import numpy as np

from ..data.annotations import Annotations
from ..evaluation.average_precision import COCO_RECALLS
from ..evaluation.report import NO_MOTION, percent
from .compare import MODES, Row, frame_quality
from .pictures import frame_picture, labeled_picture

SHOWN_SCORE = 0.3
EXAMPLES, EXAMPLE_SPACING, CLASS_CURVES = 4, 15, 30
COLORS = ("#666", "#d55e00", "#0072b2", "#009e73", "#cc79a7")
STYLE = """
body { font: 16px/1.5 system-ui, sans-serif; max-width: 72rem; margin: 2rem auto; padding: 0 1rem }
table { border-collapse: collapse } th, td { padding: .3rem .9rem; border-bottom: 1px solid #ddd }
td, th { text-align: right } th:first-child { text-align: left; white-space: nowrap }
.wide { overflow-x: auto } .best { font-weight: bold } .small { color: #555; font-size: .9rem }
.grid { display: grid; gap: .6rem; grid-template-columns: repeat(auto-fill, minmax(17rem, 1fr)) }
.three { display: grid; gap: .6rem; grid-template-columns: repeat(3, 1fr) }
figure { margin: 0; overflow-wrap: anywhere } img, figure svg { width: 100% }
text { font-size: 9px }
"""


def text_table(rows: list[Row]) -> list[list[str]]:
    """The header, then one line of cells for each row."""
    cells = [
        [row.name, *map(percent, row.scores.summary().values()), f"{row.frames_per_second:.1f}"]
        for row in rows
    ]
    return [["mode", "mAP", "slow", "medium", "fast", "frames/s"], *cells]


def render_page(title: str, table: Annotations, rows: list[Row]) -> str:
    # A single-frame detector has no aggregation, so its pictures show what tracking does.
    aggregated = next((row for row in rows if row.name == MODES["video"]), None)
    before, after = rows[0], aggregated or rows[-1]
    protocol = before.scores.protocol
    gain = 100 * ((after.scores.summary()["mAP"] or 0) - (before.scores.summary()["mAP"] or 0))
    changes = np.subtract(*(frame_quality(table, r.detections, protocol) for r in (after, before)))
    classes = list(before.scores.curves)[:CLASS_CURVES] if len(before.scores.curves) > 1 else []
    what = "aggregation" if aggregated else "tracking"
    return f"""<!doctype html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">
<title>{escape(title)}</title><link rel="icon" href="data:,"><style>{STYLE}</style>
<h1>{escape(title)}</h1>
<p>On these {table.labeled.sum():,} labelled frames, {what} changes mAP by <b>{gain:+.1f}</b>.
{"" if aggregated else "The detector itself sees one frame at a time."}</p>
<div class="wide"><table>{_table(rows)}</table></div>
<p class="small">AP at IoU 0.5 under the {protocol} rule, in percent.
{"" if before.scores.has_motion else NO_MOTION.capitalize() + "."}
Speed is from one run and includes reading the frames. All rows use the same weights: a detector
trained without aggregation may do better than the still row. Seq-NMS needs the whole video.
The track rows are <code>mmvid track</code>. By default it skips frames with a single-frame
detector, and not with a video detector. The last row makes the other choice.</p>
<h2>Precision and recall</h2>
<div class="grid">{"".join(_curves(rows, name) for name in (None, *classes))}</div>
<h2>Where {what} helped most</h2>
<p class="small">Frames are ranked by the change in the summed scores of right boxes, minus those of
wrong ones. Boxes that score under {SHOWN_SCORE} are not drawn.</p>
{_examples(table, changes, before, after)}
<h2>Where it hurt most</h2>
{_examples(table, -changes, before, after)}
</html>
"""


def _stroke(index: int) -> str:
    """The SVG line style of a row. Each pair of rows shares a colour, and the second is dashed."""
    dashes = ' stroke-dasharray="4 3"' if index % 2 else ""
    return f'fill="none" stroke="{COLORS[index // 2]}" stroke-width="1.5"{dashes}'


def _table(rows: list[Row]) -> str:
    header, *body = text_table(rows)
    columns = list(zip(*body, strict=True))[1:]
    best = [max(column, key=lambda cell: float(cell.strip("-") or -1)) for column in columns]
    lines = ["<tr>" + "".join(f"<th>{name}</th>" for name in header)]
    for i, (name, *cells) in enumerate(body):
        key = f'<svg width="24" height="8"><path d="M0 4H20" {_stroke(i)}/></svg>'
        marks = (
            ' class="best"' * (cell == top != "-") for cell, top in zip(cells, best, strict=True)
        )
        tail = "".join(f"<td{mark}>{cell}</td>" for mark, cell in zip(marks, cells, strict=True))
        lines.append(f"<tr><th>{key} {name}</th>{tail}")
    return "\n".join(lines)


def _curves(rows: list[Row], name: str | None) -> str:
    """One class's curves, or the mean of all classes' if ``name`` is None."""
    parts = []
    for tick in (0, 0.25, 0.5, 0.75, 1):
        x, y = 200 * tick, 150 * (1 - tick)
        parts.append(f'<path d="M{x} 0V150M0 {y}H200" stroke="#e4e4e4"/>')
        parts.append(f'<text x="{x}" y="161" text-anchor="middle">{tick}</text>')
        parts.append(f'<text x="-4" y="{y + 3}" text-anchor="end">{tick}</text>')
    for i, row in enumerate(rows):
        curves = row.scores.curves
        precision = np.mean(list(curves.values()), 0) if name is None else curves[name]
        pairs = zip(200 * COCO_RECALLS, 150 * (1 - precision), strict=True)
        points = " ".join(f"{x:.0f},{y:.1f}" for x, y in pairs)
        parts.append(
            f'<polyline points="{points}" {_stroke(i)}><title>{row.name}</title></polyline>'
        )
    return (
        f"<figure><figcaption>{escape(name or 'All classes')}</figcaption>"
        f'<svg viewBox="-38 -8 248 186" role="img">{"".join(parts)}'
        '<text x="100" y="174" text-anchor="middle">recall</text>'
        '<text transform="rotate(-90)" x="-75" y="-29" text-anchor="middle">precision</text>'
        "</svg></figure>"
    )


def _examples(table: Annotations, changes: np.ndarray, before: Row, after: Row) -> str:
    """Pictures of the frames with the largest ``changes``, no two of them close together."""
    chosen: list[int] = []
    for frame in np.argsort(-changes):
        if len(chosen) == EXAMPLES or changes[frame] <= 1e-6:
            break
        near = (f for f in chosen if table.videos[f] == table.videos[frame])
        if all(abs(f - frame) >= EXAMPLE_SPACING for f in near):
            chosen.append(frame)

    parts = []
    for frame in chosen:
        figures = [_figure("labels", labeled_picture(table, frame))]
        for row in (before, after):
            found = row.detections
            found = found[(found.frames == frame) & (found.scores >= SHOWN_SCORE)]
            pairs = zip(found.labels, found.scores, strict=True)
            texts = [f"{table.classes[label]} {score:.2f}" for label, score in pairs]
            figures.append(
                _figure(row.name, frame_picture(table, frame, found.boxes, texts, found.labels))
            )
        parts.append(f"<h3>{escape(table.file_names[frame].decode())}</h3>")
        parts.append(f'<div class="three">{"".join(figures)}</div>')
    return "\n".join(parts) or "<p>No such frame.</p>"


def _figure(caption: str, image: np.ndarray) -> str:
    data = base64.b64encode(cv2.imencode(".jpg", image)[1].tobytes()).decode()
    picture = f'<img alt="{caption}" src="data:image/jpeg;base64,{data}">'
    return f"<figure>{picture}<figcaption>{caption}</figcaption></figure>"
