"""Video at an rtsp:// or http(s):// address."""

import math
import time
from collections.abc import Callable, Generator, Iterator
from functools import partial

import av
from av.container import InputContainer
from av.video.reformatter import VideoReformatter

from ..utils.errors import UserError, note
from .containers import DEFAULT_TIMEOUT, MP4, has_no_times, main_stream, open_container, shown
from .display import Clock, Display, frame_rate
from .live import Arrival, LiveSource
from .video_file import VideoFile

_SECONDS_BETWEEN_TRIES = 0.5


def open_address(
    address: str,
    *,
    strict: bool = True,
    start: float = 0.0,
    end: float = math.inf,
    timeout: float = DEFAULT_TIMEOUT,
) -> "VideoFile | Stream":
    """Open a file on a web server, of which every frame is read, or else a live stream."""
    asked_at = time.monotonic()
    container = open_container(address, timeout)
    if not _is_file(container):
        return Stream(address, container, asked_at, timeout, strict=strict, start=start, end=end)
    container.close()
    open_file = partial(VideoFile, address, strict=strict, start=start, end=end, timeout=timeout)
    try:
        return open_file()
    except UserError:  # an MP4 with its index at the end, on a server without byte ranges
        return open_file(cached=True)


class Stream(LiveSource):
    """A live stream. When it breaks off, it is opened again, for up to ``timeout`` seconds.

    Frames keep the stream's own times. The computer's clock measures a break, and gives the times
    of a stream that has none, such as Motion JPEG.

    Attributes:
        on_sound: if set, it gets each packet of sound, with its time.
    """

    def __init__(
        self,
        address: str,
        container: InputContainer,
        asked_at: float,
        timeout: float,
        *,
        strict: bool,
        start: float,
        end: float,
    ) -> None:
        super().__init__(shown(address), strict=strict, start=start, end=end)
        self.rate = frame_rate(main_stream(container))
        self.on_sound: Callable[[av.Packet, float], None] | None = None
        self._address, self._timeout = address, timeout
        self._container, self._asked_at = container, asked_at
        self._converter = VideoReformatter()
        self._first_at = 0.0  # when the first frame came, by `time.monotonic`
        self._time = -math.inf  # of the latest frame

    def _arrivals(self) -> Generator[Arrival, None, None]:
        lost_at = None
        while True:
            time_before, problem = self._time, None
            try:
                with self._container:
                    yield from self._read()
            except (av.ExitError, TimeoutError):
                problem = f"sent no frame for {self._timeout:g} s"
            except av.FFmpegError as error:
                problem = f"broke off ({error.strerror})"
            except IndexError:  # how PyAV 17 ends a stream to which a track was added
                pass
            if self._stopped.is_set():
                return
            if lost_at is None or self._time > time_before:
                lost_at = time.monotonic()
                note(f"{self.name} {problem or 'ended'}; trying again for {self._timeout:g} s")
            if not self._reconnect(lost_at + self._timeout):
                if problem and not self._stopped.is_set():
                    raise UserError(f"{self.name} timed out: it {problem}, and did not come back")
                return

    def _reconnect(self, deadline: float) -> bool:
        while not self._stopped.wait(_SECONDS_BETWEEN_TRIES) and time.monotonic() < deadline:
            self._asked_at = time.monotonic()
            try:
                self._container = open_container(self._address, self._timeout)
            except UserError:
                continue
            if _is_file(self._container):  # a playlist that has ended would start over
                self._container.close()
                break
            return True
        return False

    def _read(self) -> Iterator[Arrival]:
        """The frames of one connection."""
        stream, sound = main_stream(self._container), self._container.streams.best("audio")
        clock, by_arrival = Clock(self._container, is_live=True), has_no_times(self._container)
        display, offset = None, 0.0  # the offset is the time of this connection's first frame
        last_frame_at = time.monotonic()
        for packet in self._container.demux():
            if self._stopped.is_set():
                return
            if time.monotonic() - last_frame_at > self._timeout:
                raise TimeoutError
            if packet.stream is sound and self.on_sound and clock.origin is not None:
                stamp = float((packet.pts or 0) * packet.time_base)
                self.on_sound(packet, offset + stamp - clock.origin)
            for frame in _decoded(packet) if packet.stream is stream else ():
                now, own_time = time.monotonic(), clock.time(frame)
                if display is None:
                    display = Display(stream, frame)
                    self.pixel_aspect = display.pixel_aspect
                    self._first_at = self._first_at or now
                    offset = max(now - self._first_at, self._time + 1 / float(self.rate))
                self._time = now - self._first_at if by_arrival else offset + own_time
                due = now if by_arrival else max(now, self._asked_at + own_time)
                yield Arrival(self._time, due, partial(display.image, frame, self._converter))
                last_frame_at = time.monotonic()


def _decoded(packet: av.Packet) -> list:
    """The packet's frames, or none if it is damaged. The stream recovers at the next key frame."""
    try:
        return packet.decode()
    except av.FFmpegError:
        return []


def _is_file(container: InputContainer) -> bool:
    """Whether the video has a known end, unlike a live stream."""
    kind = container.format.name
    if kind in ("rtsp", "mpjpeg"):
        return False
    if kind in ("hls", "dash"):  # the size is only the playlist's
        return bool(container.duration)
    # A live MP4 comes in fragments, and states the duration of the first.
    has_end = main_stream(container).frames if kind == MP4 else container.duration
    return (container.size or 0) > 0 or bool(has_end)
