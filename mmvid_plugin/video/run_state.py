"""What an output folder remembers, so that a run can be skipped or go on where it stopped.

While a video is being processed, its results grow in files with "partial" in their names. A record
in the hidden folder ``.mmvid`` says which source, model and settings they belong to.
"""

import itertools
import os
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import msgspec

from ..data.detection_lines import FILE_NAME
from ..utils.errors import UserError, note
from ..utils.files import locked, sha256, write_json
from ..utils.outputs import RECORDS
from .summary import Summary

_STAGING_MARK = "detections"


@dataclass
class Finished:
    identity: str | None
    digest: str  # of detections.jsonl
    files: list[str]
    summary: Summary


@dataclass
class _Unfinished:
    identity: str | None
    is_live: bool


@dataclass
class _Record:
    finished: Finished | None = None
    unfinished: _Unfinished | None = None


@dataclass
class RunState:
    """The partial files and the record of one output folder. Use it inside ``locked``.

    Args:
        identity: a digest of all that the results depend on. With None, nothing is reused.
    """

    folder: Path
    identity: str | None
    inputs: Sequence[Path] = ()
    _record: _Record = field(default_factory=_Record, init=False)

    def __post_init__(self) -> None:
        self.lines = self.folder / "detections.partial.jsonl"
        self.video = self.folder / "video.partial.mp4"
        self.sound = self.folder / "sound.partial.mka"  # of a live stream
        self.journal = self.folder / "tracker.partial.npy"
        self._partial = (self.lines, self.video, self.sound, self.journal)
        self._record_file = self.folder / RECORDS / "detections.json"

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Refuse a second run at the same time, and read what earlier runs recorded."""
        refusal = f"another run is writing to {self.folder}: wait for it, or choose another --out"
        with locked(self._record_file.with_suffix(".lock"), refusal):
            self._load()
            yield

    def finished(self) -> Finished | None:
        """The earlier run, if it had this identity and its detections are still there."""
        earlier, path = self._record.finished, self.folder / FILE_NAME
        if not (self.identity and earlier and earlier.identity == self.identity):
            return None
        return earlier if path.is_file() and sha256(path) == earlier.digest else None

    def begin(self, is_live: bool) -> int:
        """Claim the partial files, and return how many frames they hold already."""
        earlier = self._record.unfinished
        for path in filter(os.path.lexists, self._partial):
            if any(path.resolve() == source.resolve() for source in self.inputs):
                raise UserError(f"{path} is an input too; move it, or choose another --out")
            if earlier is None or path.is_symlink():
                raise UserError(
                    f"{path} exists, and mmvid did not write it; move it, or choose another --out"
                )
        if earlier and self.identity and earlier.identity == self.identity and self.lines.exists():
            return self._whole_lines()
        if earlier and earlier.is_live:
            self._set_aside()
        elif self.lines.exists():
            note(f"{self.lines} is of another source, model or settings; starting over")
        if self._record.finished and (self.folder / FILE_NAME).exists():
            note(f"this run will replace the earlier results in {self.folder}")
        self._remove_partial_files()
        self._record.unfinished = _Unfinished(self.identity, is_live)
        self._save()
        return 0

    def abandon_if_empty(self) -> None:
        if not (self.lines.exists() and self.lines.stat().st_size):
            self._end_unfinished()

    def finish(self, files: list[str], summary: Summary, reusable: bool = True) -> None:
        digest = sha256(self.folder / FILE_NAME)
        self._record.finished = Finished(
            self.identity if reusable else None, digest, files, summary
        )
        self._save()
        if self._record.unfinished and self._record.unfinished.identity == self.identity:
            self._end_unfinished()

    def mark(self, staging: Path) -> None:
        """Mark a folder of ``Outputs.staged``, so that the next run removes it after a kill."""
        (staging.parent / _STAGING_MARK).touch()

    def _load(self) -> None:
        for mark in list(self.folder.glob(f".mmvid-*/{_STAGING_MARK}")):
            shutil.rmtree(mark.parent)
        try:
            self._record = msgspec.json.decode(self._record_file.read_bytes(), type=_Record)
        except (FileNotFoundError, msgspec.DecodeError):
            self._record = _Record()

    def _save(self) -> None:
        write_json(self._record_file, self._record)

    def _end_unfinished(self) -> None:
        self._remove_partial_files()
        self._record.unfinished = None
        self._save()

    def _remove_partial_files(self) -> None:
        for path in self._partial:
            path.unlink(missing_ok=True)

    def _whole_lines(self) -> int:
        """Count the lines, and cut off one that was half written."""
        count = size = 0
        with self.lines.open("r+b") as file:
            for line in file:
                if not (line.startswith(b'{"frame":') and line.endswith(b"]}\n")) or b"\0" in line:
                    break
                count, size = count + 1, size + len(line)
            file.truncate(size)
        return count

    def _set_aside(self) -> None:
        """Keep a cut-off live recording under numbered names, since it cannot be made again."""
        paths = [path for path in (self.lines, self.video, self.sound) if path.exists()]
        for number in itertools.count(1):
            names = [path.with_suffix(f".{number}{path.suffix}") for path in paths]
            if not any(map(os.path.lexists, names)):
                break
        for path, name in zip(paths, names, strict=True):
            path.rename(name)
            note(f"an earlier recording was cut short, and is kept as {name}")
