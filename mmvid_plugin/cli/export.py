"""``mmvid export``."""

import argparse
from pathlib import Path
from typing import Any

from .model_flags import add_model_arguments, add_options_flag, chosen_model, parse_options


def add_commands(commands: Any) -> None:
    parser = commands.add_parser(
        "export",
        help="write a model as ONNX graphs",
        description="Write a model as ONNX graphs, and check them against torch. "
        "`--model DIR` then runs the folder on ONNX Runtime.",
        epilog="example: mmvid export work_dirs/clip --out clip_onnx",
    )
    add_model_arguments(parser)
    parser.add_argument(
        "--out", type=Path, required=True, metavar="DIR", help="where the graphs and model.json go"
    )
    add_options_flag(parser)
    parser.set_defaults(run=export)


def export(args: argparse.Namespace) -> None:
    model = chosen_model(args)
    from ..export.writer import export_model

    difference = export_model(model, args.checkpoint, args.out, parse_options(args.cfg_options))
    print(f"Wrote {args.out}. In the check, its scores were within {difference:.1g} of torch's.")
