"""``mmvid eval``, ``mmvid link`` and ``mmvid seq-nms``."""

import argparse
import json
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from ..utils.errors import note

PROTOCOLS = ("ilsvrc", "coco")


def add_commands(commands: Any) -> None:
    def add(name: str, summary: str, example: str) -> argparse.ArgumentParser:
        parser = commands.add_parser(
            name,
            help=summary,
            description=f"{summary[0].upper()}{summary[1:]}.",
            epilog=f"example:\n  mmvid {name} data/clip/val.json {example}",
            formatter_class=argparse.RawDescriptionHelpFormatter,
        )
        parser.add_argument(
            "annotations",
            type=Path,
            help="a CocoVID or COCO file, or a data folder, for its val.json",
        )
        parser.add_argument(
            "detections",
            type=Path,
            help="a COCO results list, a detections.jsonl, or a folder of those",
        )
        return parser

    def add_out(parser: argparse.ArgumentParser) -> None:
        parser.add_argument(
            "--out", type=Path, required=True, metavar="FILE", help="the COCO results list to write"
        )

    parser = add("eval", "score any detector's saved results", "linked.json --tracking")
    add_protocol_flag(parser)
    parser.add_argument("--iou", type=float, default=0.5, help="the IoU threshold (default: 0.5)")
    parser.add_argument("--corloc", action="store_true", help="print CorLoc too")
    parser.add_argument(
        "--tracking",
        action="store_true",
        help="print HOTA and IDF1 too, for the boxes that score at least 0.3",
    )
    parser.add_argument("--json", action="store_true", help="print the scores as JSON, from 0 to 1")
    parser.set_defaults(run=evaluate)

    parser = add(
        "link", "link any detector's saved results into tracks", "found.json --out linked.json"
    )
    add_out(parser)
    parser.add_argument(
        "--every",
        type=every,
        default=1,
        metavar="N|auto",
        help="read only the detections of frames 0, N, 2N... and of each video's last; auto "
        "chooses the frames as `mmvid track` does (default: 1)",
    )
    parser.add_argument("--live", action="store_true", help="use no later frame for any result")
    parser.add_argument(
        "--fps", type=float, default=25.0, help="the videos' frames a second (default: 25)"
    )
    parser.set_defaults(run=link)

    parser = add(
        "seq-nms", "rescore saved results by the published Seq-NMS", "found.json --out paths.json"
    )
    add_out(parser)
    parser.add_argument(
        "--rescore",
        choices=("mean", "max"),
        default="mean",
        help="which of a path's scores its boxes get (default: mean)",
    )
    parser.add_argument(
        "--link-iou",
        type=float,
        default=0.5,
        help="link boxes in consecutive frames from this IoU (default: 0.5)",
    )
    parser.add_argument(
        "--nms-iou",
        type=float,
        default=0.3,
        help="drop boxes that overlap a path from this IoU (default: 0.3)",
    )
    parser.add_argument(
        "--max-gap", type=int, default=0, metavar="N", help="link across up to N missed frames"
    )
    parser.add_argument(
        "--min-score",
        type=float,
        default=0.05,
        help="leave weaker boxes out of a path's mean; 0 is the published method (default: 0.05)",
    )
    parser.set_defaults(run=seq_nms)


def add_protocol_flag(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--protocol",
        type=str.lower,
        choices=PROTOCOLS,
        default="ilsvrc",
        help="the rule for AP (default: ilsvrc)",
    )


def every(text: str) -> int | str:
    """The value of an ``--every`` flag."""
    if text.lower() == "auto":
        return "auto"
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"expected auto or a whole number from 1, got {text!r}")
    return int(text)


def evaluate(args: argparse.Namespace) -> None:
    from ..data.annotations import read_annotations
    from ..evaluation import average_precision as ap
    from ..evaluation.detections import read_detections
    from ..evaluation.report import NO_MOTION, format_scores, format_tracking

    ap.check_rule(args.protocol, args.iou)
    table = read_annotations(_labels_file(args))
    detections = read_detections(args.detections, table)
    scores = ap.evaluate(table, detections, args.protocol, args.iou)
    corloc = ap.corloc(table, detections) if args.corloc else None
    tracking = None
    if args.tracking:
        from ..evaluation.identity import evaluate_tracking

        tracking = evaluate_tracking(table, detections, source=str(args.detections))
    if not args.json:
        print(format_scores(scores, corloc))
        if tracking:
            print(f"\n{format_tracking(tracking)}")
        return
    if not scores.has_motion:
        note(NO_MOTION)
    result = dict(protocol=args.protocol, **scores.summary(), per_class=scores.per_class)
    if args.iou != 0.5:
        result["iou"] = args.iou
    if corloc:
        result.update(CorLoc=ap.mean(corloc), per_class_CorLoc=corloc)
    if tracking:
        result.update(vars(tracking))
    print(json.dumps(result))


def link(args: argparse.Namespace) -> None:
    from ..tracking.link import link

    _rewrite(args, partial(link, every=args.every, live=args.live, fps=args.fps))


def seq_nms(args: argparse.Namespace) -> None:
    from ..tracking.seq_nms import SeqNMS

    rescore = SeqNMS(
        link_iou=args.link_iou,
        nms_iou=args.nms_iou,
        rescore=args.rescore,
        max_gap=args.max_gap,
        min_score=args.min_score,
    )
    _rewrite(args, lambda table, detections: rescore(detections, table.videos))


def _labels_file(args: argparse.Namespace) -> Path:
    from ..data.formats.data_folder import require_split

    return require_split(args.annotations, "val") if args.annotations.is_dir() else args.annotations


def _rewrite(args: argparse.Namespace, process: Callable[[Any, Any], Any]) -> None:
    """Write ``process(annotations, detections)`` to ``--out``."""
    from ..data.annotations import read_annotations
    from ..evaluation.detections import read_detections, write_detections
    from ..utils.outputs import output_file

    labels = _labels_file(args)
    with output_file(args.out, "detections", [labels, args.detections]) as temporary:
        table = read_annotations(labels)
        detections = read_detections(args.detections, table)
        linked = process(table, detections)
        write_detections(temporary, linked, table)
    print(f"{args.out}: {len(linked):,} boxes, from {len(detections):,}")
