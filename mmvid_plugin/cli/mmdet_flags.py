"""Commands that pass flags on to mmdet's own scripts."""

import argparse
from typing import Any

from .model_flags import DATA_HELP

# mmdet's flags, with how many values each takes. They are declared here so that argparse does not
# mistake one of their values for the config.
_COMMON_FLAGS: dict[str, Any] = {"--work-dir": 1, "--cfg-options": "+", "--launcher": 1}
_COMMON_FLAGS |= {"--local-rank": 1, "--local_rank": 1}
TRAIN_FLAGS = _COMMON_FLAGS | {"--resume": "?", "--amp": 0, "--auto-scale-lr": 0}
TEST_FLAGS = _COMMON_FLAGS | {"--show": 0, "--show-dir": 1, "--wait-time": 1, "--tta": 0}
_HELP = {
    "--work-dir": "where logs and checkpoints go",
    "--cfg-options": "KEY=VALUE settings to change in the config",
    "--launcher": "how the ranks were started: pytorch, slurm or mpi",
    "--local-rank": "set by torch's launcher",
    "--local_rank": "the same, as older launchers spell it",
    "--resume": "go on from the latest checkpoint, or from the one named",
    "--amp": "train in mixed precision",
    "--auto-scale-lr": "scale the learning rate with the total batch size",
    "--show": "show each frame's boxes in a window",
    "--show-dir": "save a picture of each frame; a relative path is within the log's folder",
    "--wait-time": "seconds for which --show keeps each frame",
    "--tta": "test-time augmentation, for single-frame detectors",
}


class _PassOn(argparse.Action):
    """Collects a flag's values. mmdet keeps only the last --cfg-options, so those add up here."""

    def __call__(self, parser: Any, args: Any, values: Any, flag: Any = None) -> None:
        values = [values] if isinstance(values, str) else values or []
        earlier = args.mmdet_flags.get(flag, []) if self.nargs == "+" else []
        args.mmdet_flags = args.mmdet_flags | {flag: earlier + values}


def add_script_command(
    commands: Any, name: str, summary: str, flags: dict[str, Any]
) -> argparse.ArgumentParser:
    """Add a command that runs mmdet's script ``name``. ``args.mmdet_flags`` gets its flags."""
    parser = commands.add_parser(name, help=summary)
    parser.add_argument("--data", metavar="DIR", help=DATA_HELP)
    group = parser.add_argument_group(f"passed on to mmdet's {name}.py")
    for flag, count in flags.items():
        group.add_argument(flag, action=_PassOn, nargs=count, help=_HELP[flag])
    parser.set_defaults(mmdet_flags={})
    return parser
