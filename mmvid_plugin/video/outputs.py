"""What ``mmvid infer`` and ``mmvid track`` do with one video."""

import hashlib
import shutil
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

import av
import msgspec
import numpy as np

from .. import __version__
from ..data.detection_lines import FILE_NAME
from ..data.formats.export import OUTPUT_NAMES, export
from ..evaluation.detections import Detections
from ..tracking.seq_nms import SeqNMS
from ..utils.background import consume_behind
from ..utils.errors import note
from ..utils.outputs import Outputs
from ..utils.progress import progress
from .drawing import Painter
from .frames import FrameSource
from .inputs import ReadableImages
from .live import LiveSource
from .network import Stream
from .result import FrameResult, read_results
from .run_state import RunState
from .sound import SoundRecorder, finish_video
from .summary import Summary, count_objects, tally, write_tracks
from .version_1 import is_version_1
from .video_file import VideoFile
from .writer import VideoWriter

if TYPE_CHECKING:
    from .inferencer import VideoInferencer

VIDEO, TRACKS = "video.mp4", "tracks.csv"


@dataclass(frozen=True)
class Wanted:
    """What to write for each video, besides ``detections.jsonl``."""

    video: bool = True
    tracks: bool = False
    formats: Sequence[str] = ()

    @property
    def names(self) -> list[str]:
        optional = [VIDEO] * self.video + [TRACKS] * self.tracks
        return [FILE_NAME, *optional, *(OUTPUT_NAMES[name] for name in self.formats)]


def outputs_in(folder: Path, inputs: Sequence[Path] = ()) -> Outputs:
    return Outputs(folder, "detections", inputs, is_version_1)


def write_outputs(
    inferencer: "VideoInferencer",
    frames: FrameSource | LiveSource,
    out: Path,
    *,
    video: bool = True,
    seq_nms: SeqNMS | None = None,
    formats: Sequence[str] = (),
    name: str = "video",
    fingerprint: str | None = None,
    inputs: Sequence[Path] = (),
    bar: bool = True,
) -> Summary:
    """Write one video's results in ``out``. They get their final names only when all are whole.

    Args:
        formats: keys of ``OUTPUT_NAMES``.
        name: the video's, for progress and for the formats that state it.
        fingerprint: of the frames. With one, an earlier run's work on them is not done again.
        inputs: the files that the command reads.
        bar: whether a progress bar may be drawn.
    """
    wanted = Wanted(video, inferencer.track or seq_nms is not None, formats)
    outputs = outputs_in(out, inputs)
    outputs.check(wanted.names)
    identity = None
    if fingerprint:
        facts = (__version__, fingerprint, inferencer.identity, seq_nms)
        identity = hashlib.sha256(msgspec.json.encode(facts)).hexdigest()
    state = RunState(out, identity, inputs)
    with state.locked():
        return _Run(inferencer, frames, outputs, state, wanted, seq_nms, name, bar).run()


@dataclass
class _Run:
    inferencer: "VideoInferencer"
    frames: FrameSource | LiveSource
    outputs: Outputs
    state: RunState
    wanted: Wanted
    seq_nms: SeqNMS | None
    name: str
    bar: bool
    _size: tuple[int, int] | None = None
    _first_time: float | None = None  # of the frames that were drawn

    def run(self) -> Summary:
        if earlier := self.state.finished():
            return self._add_missing(earlier.files, earlier.summary)
        began = time.perf_counter()
        done = self.state.begin(is_live=isinstance(self.frames, LiveSource))
        try:
            # Drawing along saves a pass. It needs final results, from the first frame on.
            count = self._detect(done, draw=self.wanted.video and not (done or self.seq_nms))
        except BaseException:
            self.state.abandon_if_empty()
            raise
        everything = Wanted(True, True, list(OUTPUT_NAMES)).names
        with self.outputs.staged(outdated=everything) as staging:
            self.state.mark(staging)
            self._write_lines(staging / FILE_NAME)
            summary = self._derive(staging / FILE_NAME, staging, self.wanted.names)
        summary.damage = getattr(self.frames, "damage", None)
        # A download that broke off may succeed next time.
        is_download = isinstance(self.frames, VideoFile) and isinstance(self.frames.location, str)
        self.state.finish(self.wanted.names, summary, not (is_download and summary.damage))
        dropped, seconds = getattr(self.frames, "dropped", 0), time.perf_counter() - began
        return replace(summary, new_frames=count, dropped=dropped, seconds=seconds)

    def _add_missing(self, files: list[str], summary: Summary) -> Summary:
        folder, self._size = self.outputs.folder, summary.size
        present = [name for name in files if (folder / name).exists()]
        if missing := [name for name in self.wanted.names if name not in present]:
            with self.outputs.staged() as staging:
                self.state.mark(staging)
                self._derive(folder / FILE_NAME, staging, missing)
        self.state.finish(present + missing, summary)
        return summary

    def _detect(self, done: int, draw: bool) -> int:
        """Append to the partial files, a frame at a time. Returns the number of new frames."""
        is_live = isinstance(self.frames, LiveSource)
        with ExitStack() as stack:
            lines = stack.enter_context(self.state.lines.open("ab"))
            if draw and isinstance(self.frames, Stream):
                recorder = stack.enter_context(closing(SoundRecorder(self.state.sound)))
                self.frames.on_sound = recorder.write
            film = stack.enter_context(closing(_Film(self.state.video, self.frames)))

            def write(result: FrameResult) -> None:
                result = replace(result, frame=self._number(result))
                if self.seq_nms is None:  # which needs the weak boxes too
                    result = result.above(self.inferencer.score_thr)
                lines.write(result.to_line())
                lines.flush()
                if result.image is not None:
                    self._size = self._size or (result.image.shape[1], result.image.shape[0])
                    if draw:
                        film.add(result, result.image)

            journal = None if is_live else self.state.journal
            results = self.inferencer.detect(self.frames, start=done, journal=journal)
            stack.callback(results.close)  # type: ignore[attr-defined]
            total = self.frames.expected_count
            count = consume_behind(progress(results, self.name, total, done, self.bar), write)
        self._first_time = film.first_time
        return count

    def _number(self, result: FrameResult) -> int:
        """The frame's number in the whole source."""
        if isinstance(self.frames, ReadableImages):
            return round(result.time * self.frames.rate)
        return result.frame + (
            self.frames.first_number if isinstance(self.frames, VideoFile) else 0
        )

    def _write_lines(self, path: Path) -> None:
        if self.seq_nms is None:
            shutil.copyfile(self.state.lines, path)
            return
        results = link_results(self._read(self.state.lines), self.seq_nms)
        with path.open("wb") as file:
            file.writelines(result.above(self.inferencer.score_thr).to_line() for result in results)

    def _derive(self, lines: Path, staging: Path, names: list[str]) -> Summary:
        """Write those of ``names`` that are made from the detections."""
        count, boxes, tracks = tally(self._read(lines))
        if self._size is None:
            self._size = next(iter(self.frames)).image.shape[1::-1]
        if TRACKS in names:
            write_tracks(staging / TRACKS, tracks)
        for kind in self.wanted.formats:
            if OUTPUT_NAMES[kind] in names:
                facts = dict(name=self.name, size=self._size, classes=self.inferencer.classes)
                export(kind, lines, staging, **facts)  # type: ignore[arg-type]
        if VIDEO in names:
            self._write_video(lines, staging / VIDEO, count)
        return Summary(
            count, boxes, count_objects(tracks) if self.wanted.tracks else None, self._size
        )

    def _write_video(self, lines: Path, target: Path, count: int) -> None:
        silent, first_time = self.state.video, self._first_time
        if first_time is None:
            silent = target.with_name("silent.mp4")
            with closing(_Film(silent, self.frames)) as film:
                pairs = zip(self._read(lines), self.frames, strict=False)
                shown = progress(pairs, f"Drawing {self.name}", count, bar=self.bar)
                consume_behind(shown, lambda pair: film.add(pair[0], pair[1].image))
            first_time = film.first_time or 0.0
        try:
            if isinstance(self.frames, VideoFile) and self.frames.has_sound:
                with self.frames.open() as source:
                    finish_video(silent, target, source, self.frames.origin + first_time)
            elif isinstance(self.frames, Stream) and self.state.sound.exists():
                with av.open(str(self.state.sound.absolute())) as source:
                    finish_video(silent, target, source, first_time)
            else:
                finish_video(silent, target)
        except (av.FFmpegError, ValueError) as error:
            finish_video(silent, target)
            note(f"the sound of {self.name} is left out: {getattr(error, 'strerror', error)}")
        target.with_name("silent.mp4").unlink(missing_ok=True)

    def _read(self, path: Path) -> Iterator[FrameResult]:
        return read_results(path, self.inferencer.classes)


class _Film:
    """The annotated video, without sound. It starts at 0, and its file appears with a frame."""

    def __init__(self, path: Path, source: FrameSource | LiveSource) -> None:
        self._path, self._source, self._painter = path, source, Painter()
        self.first_time: float | None = None

    def add(self, result: FrameResult, image: np.ndarray) -> None:
        if self.first_time is None:
            rate, aspect = self._source.rate, self._source.pixel_aspect
            self._writer = VideoWriter(self._path, rate, aspect, in_fragments=True)
            self.first_time = result.time
        self._writer.write(self._painter.draw(image, result), result.time - self.first_time)

    def close(self) -> None:
        if self.first_time is not None:
            self._writer.close()


def link_results(results: Iterable[FrameResult], seq_nms: SeqNMS) -> Iterator[FrameResult]:
    """Seq-NMS over all the results of one video. They come back with tracks and without images."""
    frames = [replace(result, image=None) for result in results]
    found = Detections.from_frames([(i, r.labels, r.boxes, r.scores) for i, r in enumerate(frames)])
    found = seq_nms(found, np.zeros(len(frames), np.int64))
    starts = np.searchsorted(found.frames, np.arange(len(frames) + 1))
    for result, rows in zip(frames, map(slice, starts[:-1], starts[1:]), strict=True):
        own = found[rows]
        yield replace(
            result, labels=own.labels, boxes=own.boxes, scores=own.scores, tracks=own.tracks
        )
