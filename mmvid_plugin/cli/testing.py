"""``mmvid test``: mmdet's own script, run on a config that is set up here."""

import argparse
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from ..utils.errors import UserError
from ..utils.outputs import output_file
from .mmdet_flags import TEST_FLAGS, add_script_command
from .model_flags import (
    add_mode_flags,
    add_model_arguments,
    add_precision_flag,
    chosen_model,
    parse_options,
)
from .scoring import every


def add_commands(commands: Any) -> None:
    parser = add_script_command(commands, "test", "score a checkpoint", TEST_FLAGS)
    add_model_arguments(parser)
    parser.add_argument(
        "--out", metavar="FILE", help="save the detections: .json for `mmvid eval`, or mmdet's .pkl"
    )
    add_mode_flags(parser)
    add_precision_flag(parser)
    parser.add_argument(
        "--track", action="store_true", help="link and fuse the boxes, as `mmvid track` does"
    )
    parser.add_argument(
        "--every",
        type=every,
        metavar="N|auto",
        help="with --track, run the detector on every Nth frame (default: as in `mmvid track`)",
    )
    parser.epilog = "example: mmvid test work_dirs/clip --data data/clip --track"
    parser.set_defaults(run=test)


def test(args: argparse.Namespace) -> None:
    model, flags = chosen_model(args), args.mmdet_flags
    if args.every and not args.track:
        raise UserError("--every goes with --track")
    from ..data.formats.data_folder import require_split

    if args.data:  # checked before the wait for torch
        require_split(args.data, "val")
    for folder in map(Path, flags.get("--show-dir", [])):
        # mmdet puts a relative path in a new log folder, but writes over the files in any other.
        if folder.is_absolute() and any(folder.glob("*")):
            raise UserError(f"{folder} is not empty; choose another --show-dir")
    from ..engine.config import frame_pipeline, metric_configs
    from ..engine.scripts import run_mmdet_script
    from ..engine.trained import enable_tracking, scoring_config

    options = parse_options(flags.get("--cfg-options", []))
    # mmdet's script applies all options. The model's are needed before that, to find its weights.
    options = {key: value for key, value in options.items() if key.startswith("model.")}
    cfg = scoring_config(model, args.checkpoint, args.data, args.mode, options)
    if "--tta" in flags and any("FrameSampler" in str(s.type) for s in frame_pipeline(cfg)):
        raise UserError("--tta is for single-frame pipelines, and this one takes clips")
    if args.precision not in ("auto", "fp32") or args.track:
        if "--tta" in flags or cfg.test_cfg.get("type") != "VideoTestLoop":
            raise UserError("--precision and --track need --data, and do not go with --tta")
        cfg.test_cfg.precision = args.precision
    if args.track:
        enable_tracking(cfg, args.every)
    # A folder of its own keeps the test's logs apart from those of the training run.
    cfg.work_dir = str(Path(cfg.get("work_dir") or f"work_dirs/{Path(cfg.filename).stem}", "test"))

    with ExitStack() as stack:
        if args.out:
            pickled = args.out.endswith((".pkl", ".pickle"))
            metric = metric_configs(cfg.test_evaluator)[0]
            if not pickled and metric.type != "VIDMetric":
                raise UserError(f"{metric.type} writes no detections: add --data, or name a .pkl")
            inputs = [path for path in (model, cfg.load_from, metric.get("ann_file")) if path]
            # Every rank gets a temporary name, but only the first writes a file there.
            out = str(stack.enter_context(output_file(args.out, "detections", inputs)))
            if pickled:
                flags["--out"] = [out]
            else:
                metric.outfile = out
        run_mmdet_script("test", cfg, [cfg.load_from or ""], flags)
