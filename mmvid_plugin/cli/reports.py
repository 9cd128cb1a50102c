"""``mmvid compare`` and ``views``."""

import argparse
from pathlib import Path
from typing import Any

from ..utils.outputs import Outputs, output_file
from .model_flags import (
    DATA_HELP,
    add_detector_flags,
    add_model_arguments,
    add_precision_flag,
    build_inferencer,
    chosen_model,
)
from .scoring import add_protocol_flag

VIEWS = ("attention.jpg", "responses.jpg", "regions.jpg")


def add_commands(commands: Any) -> None:
    parser = commands.add_parser(
        "compare",
        help="see whether using the video helps on your data",
        epilog="example: mmvid compare work_dirs/selsa_small --data data/clip --out report",
    )
    add_model_arguments(parser)
    parser.add_argument("--data", type=Path, required=True, metavar="DIR", help=DATA_HELP)
    parser.add_argument(
        "--out", type=Path, required=True, metavar="DIR", help="where index.html goes"
    )
    add_protocol_flag(parser)
    add_precision_flag(parser)
    parser.set_defaults(run=compare)

    parser = commands.add_parser(
        "views",
        help="draw a model's attention, responses and regions",
        epilog="example: mmvid views clip.mp4 --checkpoint work_dirs/selsa_small --out views",
    )
    parser.add_argument("source", help="a video or a folder of frames")
    add_detector_flags(parser)
    parser.add_argument(
        "--frame", type=int, metavar="N", help="the frame to show, from 0 (default: the middle one)"
    )
    parser.set_defaults(run=views)


def compare(args: argparse.Namespace) -> None:
    model, page = chosen_model(args), args.out / "index.html"
    with output_file(page, "report", is_version_1=_is_version_1_page) as temporary:
        from ..reports.compare import compare
        from ..reports.compare_page import render_page, text_table
        from ..zoo.catalog import DEFAULT_MODEL

        table, rows = compare(model, args.checkpoint, args.data, args.protocol, args.precision)
        name = Path(model or args.checkpoint or DEFAULT_MODEL).stem
        title = f"The model {name} on the data {args.data.resolve().name}"
        temporary.write_text(render_page(title, table, rows), encoding="utf-8")
    for name, *cells in text_table(rows):
        print(name.ljust(28) + "".join(cell.rjust(9) for cell in cells))
    print(f"{args.protocol} rule. Wrote {page}")


def _is_version_1_page(path: Path) -> bool:
    """mmvid 0.1 kept no record of its page, which is known by one of its sentences."""
    return path.is_file() and b"Frames are ranked by the change in the summed" in path.read_bytes()


def views(args: argparse.Namespace) -> None:
    from ..video.reading import open_frames, write_jpeg

    model, frames = chosen_model(args), open_frames(args.source)
    from ..reports.views import draw_views

    pictures = draw_views(build_inferencer(model, args), frames, args.frame)
    with Outputs(args.out, "views", [args.source]).staged(outdated=VIEWS) as staging:
        for name, picture in pictures.items():
            write_jpeg(staging / f"{name}.jpg", picture)
    print(*(f"Wrote {args.out / name}.jpg" for name in pictures), sep="\n")
