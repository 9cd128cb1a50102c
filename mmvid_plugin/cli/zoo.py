"""``mmvid zoo``."""

import argparse
import textwrap
from pathlib import Path
from typing import Any

from ..utils.errors import UserError, note
from .model_flags import CHECKPOINT_HELP, CONFIG_HELP
from .scoring import PROTOCOLS


def add_commands(commands: Any) -> None:
    zoo = commands.add_parser("zoo", help="list, fetch and publish trained models")
    actions = zoo.add_subparsers(metavar="ACTION", required=True)
    actions.add_parser(
        "list", help="list the models and the configs", epilog="example: mmvid zoo list"
    ).set_defaults(run=list_models)

    parser = actions.add_parser(
        "get",
        help="fetch a model's weights and print their path",
        epilog="example: mmvid zoo get detr_r50",
    )
    parser.add_argument("name", help="a model from `mmvid zoo list`")
    parser.add_argument(
        "--mirror", help="a URL or folder that holds the file (default: MMVID_MIRROR)"
    )
    parser.set_defaults(run=get)

    parser = actions.add_parser(
        "publish",
        help="make your own checkpoint a zoo entry",
        epilog="example: mmvid zoo publish work_dirs/clip --name street "
        "--trained-by Ada --out my_zoo",
    )
    parser.add_argument("config", help=f"{CONFIG_HELP}; or a work folder alone")
    parser.add_argument("checkpoint", nargs="?", help=CHECKPOINT_HELP)
    parser.add_argument("--name", required=True, help="what --model will call it")
    parser.add_argument(
        "--trained-by", required=True, metavar="WHO", help="shown in `mmvid zoo list`"
    )
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="the zoo's folder")
    parser.add_argument("--url", help="the address that the folder will be served from")
    parser.add_argument(
        "--result", nargs=3, metavar=("DATASET", "RULE", "AP50"), help="such as: street ilsvrc 81.2"
    )
    parser.set_defaults(run=publish)


def list_models(args: argparse.Namespace) -> None:
    from ..zoo.catalog import entries
    from ..zoo.config_files import shipped_configs

    known = entries()
    rows = [("model", "classes", "real weights", "trained by", "publisher's score")]
    class_sets = {}
    for entry in known.values():
        classes, group = "not stated", entry.class_set or entry.name
        if entry.classes:
            classes, class_sets[group] = f"{len(entry.classes)} of {group}", entry.classes
        tested = "run" if entry.weights_tested else "not run"
        rows.append((entry.name, classes, tested, entry.trained_by, entry.results or "-"))
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        print("  ".join(map(str.ljust, row, widths)).rstrip())
    print("\nWhere the real weights are 'not run', mmvid's tests use random weights.")
    for group, names in class_sets.items():
        print("\n" + textwrap.fill(f"Classes of {group}: {', '.join(names)}", 100))
    untrained = (f"  {name}" for name in shipped_configs() if name not in known)
    print("\nConfigs without trained weights:", *untrained, sep="\n")


def get(args: argparse.Namespace) -> None:
    from ..zoo.catalog import find_entry

    print(find_entry(args.name).fetch(args.mirror))


def publish(args: argparse.Namespace) -> None:
    result = None
    if args.result:
        dataset, rule, score = args.result
        if rule.lower() not in PROTOCOLS or not score.replace(".", "", 1).isdecimal():
            raise UserError("--result takes a data set, then ilsvrc or coco, then a number")
        result = (dataset, rule.lower(), float(score))
    from ..engine.publish import publish

    options = dict(name=args.name, trained_by=args.trained_by, result=result, url=args.url)
    print(publish(args.config, args.checkpoint, args.out, **options))
    note(f"to use it, set MMVID_ZOO={args.out} and pass --model {args.name}")
