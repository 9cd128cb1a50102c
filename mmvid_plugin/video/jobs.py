"""Running a detector on many videos, so that one failure costs only that video."""

import math
import os
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from ..tracking.seq_nms import SeqNMS
from ..utils.errors import UserError, note, one_line, report_error
from ..utils.outputs import link_and_target
from .containers import DEFAULT_TIMEOUT
from .inputs import Input, Opened, fingerprint
from .live import LiveSource
from .outputs import Wanted, write_outputs

if TYPE_CHECKING:
    from .inferencer import VideoInferencer


@dataclass
class Jobs:
    """Files run one after another. Live sources run at the same time, each in a thread.

    Attributes:
        failed: the videos that gave an error, or in which frames are missing.
    """

    inferencer: "VideoInferencer"
    wanted: Wanted
    seq_nms: SeqNMS | None = None
    start: float = 0.0
    end: float = math.inf
    timeout: float = DEFAULT_TIMEOUT
    files: Sequence[Path] = ()  # all that the command reads
    bar: bool = True
    failed: list[str] = field(default_factory=list, init=False)
    _recordings: list[tuple[LiveSource, threading.Event]] = field(default_factory=list, init=False)

    def run(self, folders: dict[Input, Path]) -> None:
        """Write each video's results in its folder.

        Ctrl-C finishes live recordings normally. It is raised again only if a file was being read.
        """
        try:
            for item in sorted(folders, key=lambda item: isinstance(item.location, Path)):
                self._attempt(item, self._start, folders[item])
        except KeyboardInterrupt:
            self._stop_recordings()
            note("stopped. The same command goes on from here.")
            raise
        try:
            self._wait_for_recordings()
        except KeyboardInterrupt:
            self._stop_recordings()

    def _start(self, item: Input, folder: Path) -> None:
        frames = item.open(self.start, self.end, self.timeout)
        if not isinstance(frames, LiveSource):
            self._write(item, folder, frames)
            return
        if self.seq_nms:
            raise UserError(f"--seq-nms needs the whole video, so it cannot run on {item}")
        ended = threading.Event()

        def record() -> None:
            try:
                self._attempt(item, self._write, folder, frames)
            finally:
                ended.set()

        threading.Thread(target=record, daemon=True).start()
        self._recordings.append((frames, ended))

    def _write(self, item: Input, folder: Path, frames: Opened) -> None:
        summary = write_outputs(
            self.inferencer,
            frames,
            folder,
            video=self.wanted.video,
            seq_nms=self.seq_nms,
            formats=self.wanted.formats,
            name=item.file_name,
            fingerprint=fingerprint(frames),
            inputs=self._files_in(folder),
            bar=self.bar,
        )
        lines = summary.lines(folder, self.inferencer.mode, self.inferencer.score_thr)
        print("\n".join(lines) + "\n", end="", flush=True)  # in one piece, among other processes'
        if summary.damage and summary.damage.frames_missing:
            raise UserError(f"{summary.damage.message}. The other frames' results are in {folder}")
        if summary.damage:
            note(summary.damage.message)

    def _files_in(self, folder: Path) -> list[Path]:
        """The inputs that this folder's outputs might replace. There may be thousands of others."""
        prefix = os.path.join(folder.resolve(), "")
        return [file for path, file in self._resolved_files if path.startswith(prefix)]

    @cached_property
    def _resolved_files(self) -> list[tuple[str, Path]]:
        """Each input's absolute paths, paired with the input as the user named it."""
        return [(str(path), file) for file in self.files for path in link_and_target(file)]

    def _attempt(self, item: Input, step: Callable[..., None], *arguments: object) -> None:
        """Run one step for a video. If it fails, report that and list the video as failed."""
        try:
            step(item, *arguments)
        except Exception as error:
            if _was_interrupted(error):
                raise KeyboardInterrupt from None
            message = one_line(error)
            if not isinstance(error, UserError | OSError):
                message = f"{type(error).__name__}: {message}"
            report_error(UserError(message if str(item) in message else f"{item}: {message}"))
            self.failed.append(str(item))

    def _stop_recordings(self) -> None:
        for source, _ in self._recordings:
            source.stop()
        self._wait_for_recordings()

    def _wait_for_recordings(self) -> None:
        for _, ended in self._recordings:
            while not ended.wait(0.2):  # on some systems, Ctrl-C does not end an endless wait
                pass


def _was_interrupted(error: BaseException | None) -> bool:
    """Ctrl-C inside compiled code, such as numba's, comes out as the cause of another error."""
    while error is not None and not isinstance(error, KeyboardInterrupt):
        error = error.__cause__ or error.__context__
    return error is not None
