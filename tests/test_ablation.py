import json
from pathlib import Path

import numpy as np
import pytest

from benchmarks import recipe
from benchmarks.ablation.__main__ import main
from benchmarks.ablation.measure import by_company, confusions
from benchmarks.ablation.report import report
from benchmarks.ablation.runs import Run
from benchmarks.ablation.tables import TABLES
from mmvid_plugin.data.annotations import read_annotations
from mmvid_plugin.demo.shapes import render_video
from mmvid_plugin.evaluation.detections import Detections
from mmvid_plugin.utils.errors import UserError

from .helpers import ROOT, cocovid, load, save


def test_the_report_of_a_worked_case():
    def scores(value):
        return dict(mAP=value)

    results = {f"generated/still/{i}": dict(video=scores(v)) for i, v in enumerate([0.5, 0.6, 0.7])}
    results["generated/selsa/0"] = dict(video=scores(0.8), live=scores(0.75))
    results["generated/s-selsa/0"] = dict(video=scores(0.78), live=scores(0.77))
    results["imagenet_vid/ssd_vgg16/0"] = dict(video=scores(0.1), seq_nms=scores(0.2))
    lines = [line for line in report(results).splitlines() if line[:2] == "| " and "--" not in line]
    assert lines == [
        "| Model | Seeds | mAP | Gain |",
        "| Faster R-CNN | 3 | 60.0 ± 10.0 |  |",
        "| + SELSA | 1 | 80.0 | +20.0 |",
        "| + S-SELSA, product | 1 | 78.0 | +18.0 |",
        "| + SELSA, live | 1 | 75.0 | +15.0 |",
        "| Model | Seeds | mAP | Gain | Quoted from the paper |",
        "| `ssd_vgg16` | 1 | 10.0 |  |  |",
        "| `ssd_vgg16` + Seq-NMS | 1 | 20.0 | +10.0 | 67.9 |",
    ]


def test_confusions_of_a_worked_case():
    cat, dog = ("cat", 1, (0, 0, 10, 10)), ("dog", 2, (50, 0, 10, 10))
    table = read_annotations(save(cocovid([[[cat, dog], [cat, dog]], [[cat]]])))
    on_cat, on_dog = [0, 0, 10, 10], [50, 0, 60, 10]
    found = Detections.from_frames(
        [
            (0, [0, 1, 0], [on_cat, on_cat, on_dog], [0.9, 0.8, 0.5]),  # the dog is taken for a cat
            (1, [1], [on_cat], [0.9]),  # the cat for a dog, and the dog is missed
            (2, [1], [on_cat], [0.9]),  # there is no dog in this video
        ]
    )
    assert confusions(table, found) == dict(absent_class=1 / 5, other_class=2 / 5)


def test_scores_by_company_of_a_worked_case():
    cat, other_cat = ("cat", 1, (0, 0, 10, 10)), ("cat", 2, (50, 0, 10, 10))
    dog = ("dog", 2, (50, 0, 10, 10))
    table = read_annotations(save(cocovid([[[cat, dog]], [[cat, other_cat], [cat, other_cat]]])))
    left, right = [0, 0, 10, 10], [50, 0, 60, 10]
    found = Detections.from_frames(
        [
            (0, [0, 0], [left, right], [0.9, 0.8]),  # AP is 1 for cats and 0 for dogs
            (1, [0, 0], [left, right], [0.5, 0.5]),  # three of four cats, below that false box
            (2, [0], [left], [0.5]),
        ]
    )
    assert by_company(table, found) == dict(one_class=3 / 4, several_classes=1 / 2)


def test_the_docs_show_the_stored_results():
    results = load(ROOT / "benchmarks/ablation/results.json")["runs"]
    assert report(results) in (ROOT / "docs/methods.md").read_text()


@pytest.mark.parametrize(
    "table", [t for t in TABLES if not t.rows[0].quoted], ids=lambda t: t.title
)
def test_rows_differ_and_are_trained_equally(table):
    configs = [Run(table, row, 0, Path(), Path()).config({}, gpus=1) for row in table.rows]
    assert len({str([c.model, c.optim_wrapper]) for c in configs}) == len(configs)
    training = {
        str(
            [
                c.train_cfg,
                c.train_dataloader.batch_size,
                c.optim_wrapper.optimizer,
                c.param_scheduler,
            ]
        )
        for c in configs
    }
    assert len(training) == 1


def test_gpus_share_the_papers_batch():
    run = Run(TABLES[-2], TABLES[-2].rows[1], 0, Path(), Path())
    assert run.config({}, gpus=4).train_dataloader.batch_size == 4
    with pytest.raises(UserError, match="16 does not divide among 3"):
        run.config({}, gpus=3)


def test_a_second_call_runs_only_what_is_missing(shapes, capsys):
    Path("work/data").mkdir(parents=True)
    Path("work/data/generated").symlink_to(shapes)
    earlier = {"generated/ssd/0": dict(video=dict(mAP=0.5), seq_nms=dict(mAP=0.5))}
    results = Path("work/results.json")
    results.write_text(json.dumps(dict(options={"train_cfg.max_iters": 3}, runs=earlier)))
    flags = ["--work-dir", "work", "--seeds", "2", "--rows", "ssd", "--cfg-options"]
    with pytest.raises(SystemExit, match="other --cfg-options"):
        main([*flags, "train_cfg.max_iters=4"])
    main([*flags, "train_cfg.max_iters=3"])
    runs = load(results)["runs"]
    assert [path.name for path in Path("work/generated/ssd").iterdir()] == ["1"]
    assert runs["generated/ssd/0"] == earlier["generated/ssd/0"]
    mean = (50 + 100 * runs["generated/ssd/1"]["video"]["mAP"]) / 2
    assert f"| SSD | 2 | {mean:.1f} ± " in capsys.readouterr().out


def test_defocus_changes_the_picture_and_not_the_labels():
    sharp, blurred = (
        list(render_video(np.random.default_rng(0), 8, defocus)) for defocus in (0, 0.6)
    )
    assert [boxes for _, boxes in sharp] == [boxes for _, boxes in blurred]
    a, b = (np.array([image for image, _ in video], float) for video in (sharp, blurred))
    assert a.mean() == pytest.approx(b.mean(), abs=0.2)
    assert np.square(np.diff(b, axis=1)).sum() < np.square(np.diff(a, axis=1)).sum()


def test_the_docs_show_the_recipes_stored_results():
    results = load(ROOT / "benchmarks/recipe_results.json")
    assert recipe.report(results) in (ROOT / "docs/methods.md").read_text()


def test_few_labels_keeps_evenly_spaced_frames(shapes, tmp_path):
    table = read_annotations(recipe.with_few_labels(shapes, tmp_path, 2) / "train.json")
    assert table.frame_ids[table.labeled].tolist() == [1, 4] * 4
    assert table.labeled[table.frames].all() and table.frames_dir.samefile(shapes / "frames")


def test_the_recipes_benchmark_measures_only_what_is_missing(monkeypatch):
    asked = []
    monkeypatch.setattr(recipe, "measure", lambda *args: asked.append(args[2]) or 80.0)
    stored = {column: 90.0 for column in recipe.MODES if column != "`--track`"}
    Path("results.json").write_text(json.dumps({"davis/0": stored}))
    recipe.main(["--davis", ".", "--rows", "davis", "--seeds", "1", "--results", "results.json"])
    assert asked == [{"randomness.seed": 0, "val_cfg.track": True, "val_cfg.every": 1}]
    assert load("results.json") == {"davis/0": stored | {"`--track`": 80.0}}
