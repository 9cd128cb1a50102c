"""What was found in a video: the closing summary, and ``tracks.csv``."""

import csv
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from ..utils.text import counted
from .damage import Damage
from .result import FrameResult


@dataclass
class Track:
    first: tuple[float, int]  # time and frame
    last: tuple[float, int]
    boxes: int = 0
    scores: dict[str, float] = field(default_factory=lambda: defaultdict(float))  # sums, by class

    @property
    def name(self) -> str:
        """The class with the largest sum of scores. A live track may change its class."""
        return max(self.scores, key=self.scores.__getitem__)


@dataclass
class Summary:
    frames: int
    boxes: dict[str, int]  # by class, most first
    objects: dict[str, int] | None  # likewise, if there are tracks
    size: tuple[int, int]  # the first frame's width and height
    damage: Damage | None = None
    new_frames: int = 0  # those that this run detected
    dropped: int = 0
    seconds: float = 0.0

    def lines(self, folder: Path, mode: str | None, score_thr: float) -> list[str]:
        """The two lines that are printed when a video is done."""
        facts = [counted(self.frames, "frames")]
        if mode:
            facts.append(f"{'whole-video' if mode == 'video' else mode} mode")
        if not self.new_frames:
            facts.append("detected by an earlier run")
        else:
            facts.append(f"{self.new_frames / self.seconds:,.1f} frames a second")
            if self.new_frames < self.frames:
                facts.append(f"resumed after {self.frames - self.new_frames:,}")
        if self.dropped:
            facts.append(f"{self.dropped:,} more dropped to keep up")
        kind, counts = ("boxes", self.boxes) if self.objects is None else ("objects", self.objects)
        listed = ", ".join(f"{count:,} {' '.join(name.split())}" for name, count in counts.items())
        nothing = f"nothing was found with a score of {score_thr:g} or more (see --score-thr)"
        return [
            f"{folder}: {', '.join(facts)}",
            f"  {kind}: {listed}" if counts else f"  {nothing}",
        ]


def tally(results: Iterable[FrameResult]) -> tuple[int, dict[str, int], dict[int, Track]]:
    """The number of frames, each class's number of boxes, and the tracks by id."""
    frames, boxes = 0, Counter[str]()
    tracks: dict[int, Track] = {}
    for result in results:
        frames += 1
        boxes.update(result.names)
        if result.tracks is None:
            continue
        now = (result.time, result.frame)
        rows = zip(result.tracks.tolist(), result.names, result.scores.tolist(), strict=True)
        for number, name, score in rows:
            track = tracks.get(number) or tracks.setdefault(number, Track(now, now))
            track.last = now
            track.boxes += 1
            track.scores[name] += score
    return frames, dict(boxes.most_common()), dict(sorted(tracks.items()))


def count_objects(tracks: dict[int, Track]) -> dict[str, int]:
    return dict(Counter(track.name for track in tracks.values()).most_common())


def write_tracks(path: Path, tracks: dict[int, Track]) -> None:
    with path.open("w", newline="", encoding="utf-8") as file:
        file.write("track,class,score,first_time,last_time,first_frame,last_frame\r\n")
        table = csv.writer(file, quoting=csv.QUOTE_NONNUMERIC)
        for number, track in tracks.items():
            score = round(sum(track.scores.values()) / track.boxes, 4)
            times, frames = zip(track.first, track.last, strict=True)
            table.writerow([number, _as_text(track.name), score, *times, *frames])


def _as_text(name: str) -> str:
    """A spreadsheet runs a cell that starts like a formula, unless an apostrophe comes first."""
    return f"'{name}" if name.lstrip().startswith(("=", "+", "-", "@")) else name
