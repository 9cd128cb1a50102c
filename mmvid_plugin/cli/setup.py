"""``mmvid demo`` and ``mmvid doctor``."""

import argparse
from pathlib import Path
from typing import Any


def add_commands(commands: Any) -> None:
    parser = commands.add_parser(
        "demo",
        help="train and run Siamese SSD and S-SELSA on generated videos",
        epilog="example: mmvid demo --out demo_output",
    )
    parser.add_argument(
        "--out",
        type=Path,
        default=Path("demo_output"),
        metavar="DIR",
        help="where the videos, models and results go (default: demo_output)",
    )
    parser.set_defaults(run=demo)
    commands.add_parser(
        "doctor", help="check the installation", epilog="example: mmvid doctor"
    ).set_defaults(run=doctor)


def demo(args: argparse.Namespace) -> None:
    from ..demo.run import run_demo

    run_demo(args.out)


def doctor(args: argparse.Namespace) -> int:
    from ..reports.doctor import examine

    facts, clashes = examine()
    print(*facts, sep="\n")
    for clash in clashes:
        print(f"\nProblem: {clash.problem}\n    Fix: {clash.cure}")
    if not clashes:
        print("\nNo problems found.")
    return 1 if clashes else 0
