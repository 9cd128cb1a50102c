"""Run `mmvid train --data DIR` with several seeds, and print the table of docs/methods.md.

Run it again to go on where it stopped. Seeds share their stored candidates.
"""

import argparse
from collections import defaultdict
from pathlib import Path

import numpy as np

from mmvid_plugin.data.annotations import read_annotations
from mmvid_plugin.engine.recipe_run import train_recipe
from mmvid_plugin.utils.files import read_json, write_json
from mmvid_plugin.utils.spacing import evenly_spaced

from .ablation.data import data_folder
from .ablation.report import spread

TITLES = {
    "davis": "DAVIS",
    "davis-5": "DAVIS, 5 labelled frames a clip",
    "pets": "PETS",
    "generated": "Generated videos",
}
# Each column's settings for scoring the last checkpoint, as `mmvid test` sets them for its flags.
MODES: dict[str, dict] = {
    "mAP": {},
    "Attention off (`--still`)": {"val_cfg.mode": "still"},
    "`--track`": {"val_cfg.track": True, "val_cfg.every": 1},
    "`--track --every auto`": {"val_cfg.track": True, "val_cfg.every": "auto"},
}


def with_few_labels(source: Path, folder: Path, count: int) -> Path:
    """A data folder in which each training video keeps the labels of ``count`` frames."""
    table = read_annotations(source / "train.json")
    by_video = np.split(table.image_ids, table.video_starts[1:-1])
    kept = set(np.concatenate([evenly_spaced(ids, count) for ids in by_video]).tolist())
    for split in ("train", "val"):
        content = read_json(source / f"{split}.json", dict, "a CocoVID file")
        content.setdefault("info", {})["frames_dir"] = str(table.frames_dir.absolute())
        if split == "train":
            content["annotations"] = [a for a in content["annotations"] if a["image_id"] in kept]
            for image in content["images"]:
                image["is_labeled"] = image["id"] in kept
        write_json(folder / f"{split}.json", content)
    return folder


def measure(data: Path, folder: Path, options: dict) -> float:
    """The last checkpoint's mAP. If ``folder`` holds a finished run, it is only scored."""
    shared = folder.parents[1] / "candidates"
    shared.mkdir(parents=True, exist_ok=True)
    folder.mkdir(parents=True, exist_ok=True)
    if not (link := folder / "candidates").exists():
        link.symlink_to(shared.absolute())
    scores = train_recipe(data, folder, options=options, resume=True)
    assert scores is not None  # every data set here has a val.json
    return round(100 * scores["ilsvrc/mAP"], 2)


def report(results: dict[str, dict]) -> str:
    runs = defaultdict(list)
    for key, figures in results.items():
        if figures.keys() >= MODES.keys():
            runs[key.partition("/")[0]].append(figures)
    rows = [["Data", "Seeds", *MODES], ["---"] * (len(MODES) + 2)]
    for name, title in TITLES.items():
        if seeds := runs[name]:
            rows.append([title, str(len(seeds)), *(spread([s[c] for s in seeds]) for c in MODES)])
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def parse(argv: list[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.recipe", description=__doc__)
    add = parser.add_argument
    add("--pets", type=Path, metavar="DIR", help="PETS 2009 S2.L1, as video.avi and gt.txt")
    add("--davis", type=Path, metavar="DIR", help="DAVIS, as a data folder")
    add("--rows", nargs="+", choices=TITLES, default=list(TITLES))
    add("--seeds", type=int, default=3, metavar="N", help="default: 3")
    add("--work-dir", type=Path, default=Path("work_dirs/recipe"), metavar="DIR")
    add("--results", type=Path, metavar="FILE", help="default: results.json in the work folder")
    return parser.parse_args(argv)


def main(argv: list[str] | None = None) -> None:
    args = parse(argv)
    path = args.results or args.work_dir / "results.json"
    results = read_json(path, dict, "a results file") if path.exists() else {}
    for name in args.rows:
        kind = name.removesuffix("-5")
        if not (source := vars(args).get(kind)) and kind != "generated":
            continue
        data = data_folder(kind, source, args.work_dir)
        if name != kind:
            data = with_few_labels(data, args.work_dir / "data" / name, 5)
        for seed in range(args.seeds):
            figures = results.setdefault(key := f"{name}/{seed}", {})
            for column, mode in MODES.items():
                if column not in figures:
                    options = {"randomness.seed": seed} | mode
                    figures[column] = measure(data, args.work_dir / key, options)
                    write_json(path, results)
    print(report(results))


if __name__ == "__main__":
    main()
