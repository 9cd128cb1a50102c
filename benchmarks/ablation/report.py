"""The results as Markdown tables."""

from statistics import mean, stdev

from .tables import TABLES, Row, Table

SCORES = dict(mAP="mAP", mAP_slow="Slow", mAP_medium="Medium", mAP_fast="Fast")
PROBES = dict(
    same_track="Distance, same track",
    other_track="Distance, other track",
    own_track="Attention on own track, %",
    chance="By chance, %",
    absent_class="Absent class, %",
    other_class="Another object's class, %",
    one_class="mAP, one class, %",
    several_classes="mAP, several classes, %",
)


def spread(values: list[float], digits: int = 1) -> str:
    """The mean, and the sample standard deviation if there are several values."""
    text = f"{mean(values):.{digits}f}"
    return f"{text} ± {stdev(values):.{digits}f}" if len(values) > 1 else text


def report(results: dict[str, dict]) -> str:
    """``results`` has each finished run's figures under its key. Other rows are left out."""
    return "\n\n".join(filter(None, (_table(table, results) for table in TABLES)))


def _table(table: Table, results: dict[str, dict]) -> str:
    def runs(row: Row) -> list[dict]:
        return [r for key, r in results.items() if key.startswith(f"{table.data}/{row.name}/")]

    def mean_map(row: Row) -> float:
        return mean(run["video"]["mAP"] for run in runs(row))

    def line(row: Row, mode: str, suffix: str = "") -> dict[str, str]:
        cells = {"Model": row.title + suffix, "Seeds": str(len(runs(row)))}
        for name in runs(row)[0][mode]:
            cells[SCORES[name]] = spread([100 * run[mode][name] for run in runs(row)])
        if runs(table.rows[0]) and (row, mode) != (table.rows[0], "video"):
            gain = mean(run[mode]["mAP"] for run in runs(row)) - mean_map(table.rows[0])
            cells["Gain"] = f"{100 * gain:+.1f}"
        for name in runs(row)[0].get("probe", ()) if mode == "video" else ():
            scale, digits = (100, 1) if PROBES[name].endswith("%") else (1, 3)
            cells[PROBES[name]] = spread([scale * run["probe"][name] for run in runs(row)], digits)
        if row.quoted and mode == ("seq_nms" if table.seq_nms else "video"):
            cells["Quoted from the paper"] = " / ".join(map(str, row.quoted))
        return cells

    rows = [row for row in table.rows if runs(row)]
    if not rows:
        return ""
    lines = [line(row, "video") for row in rows]
    if table.seq_nms:
        lines += [line(row, "seq_nms", " + Seq-NMS") for row in rows]
    if live := [row for row in rows if "live" in runs(row)[0]]:
        lines.append(line(max(live, key=mean_map), "live", ", live"))
    names = ["Model", "Seeds", *SCORES.values(), "Gain", *PROBES.values(), "Quoted from the paper"]
    names = [name for name in names if any(name in cells for cells in lines)]
    grid = [names, ["---"] * len(names), *([cells.get(n, "") for n in names] for cells in lines)]
    return f"### {table.title}\n\n" + "\n".join(f"| {' | '.join(cells)} |" for cells in grid)
