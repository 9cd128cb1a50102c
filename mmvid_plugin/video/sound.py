"""Carrying a source's sound over to the annotated video."""

import heapq
import math
import threading
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import av
from av.container import InputContainer, OutputContainer

from .display import is_seam

_PLAYED_BY_BROWSERS = {"aac", "mp3"}  # these are copied. Any other sound becomes AAC.


def finish_video(
    silent: Path, target: Path, source: InputContainer | None = None, origin: float = 0.0
) -> None:
    """Copy a video into an MP4 that starts to play at once, with the sound of ``source``.

    Args:
        origin: the time in ``source`` at which the video's first frame is shown.
    """
    options = {"movflags": "faststart"}
    with (
        av.open(str(silent.absolute())) as drawn,
        av.open(str(target.absolute()), "w", options=options) as out,
    ):
        stream = drawn.streams.video[0]
        copy = out.add_stream_from_template(stream)
        copy.time_base, first = stream.time_base, stream.start_time or 0
        pictures = (_moved(packet, copy, -first) for packet in drawn.demux() if packet.size)
        sound: Iterator[av.Packet] = iter(())
        if source is not None and source.streams.audio:
            sound = _sound(source, out, origin, (drawn.duration or math.inf) / av.time_base)
        for packet in heapq.merge(pictures, sound, key=lambda p: (p.dts or 0) * p.time_base):
            out.mux(packet)


class SoundRecorder:
    """Saves the sound of a live stream, which cannot be read a second time."""

    def __init__(self, path: Path) -> None:
        self._path, self._lock = path, threading.Lock()
        self._container: OutputContainer | None = None
        self._closed, self._time = False, 0.0

    def write(self, packet: av.Packet, time: float) -> None:
        """Sound that Matroska cannot hold is left out, and the detections go on."""
        with self._lock, suppress(av.FFmpegError, ValueError):
            if self._closed or time <= self._time:
                return
            if self._container is None:
                self._container = av.open(str(self._path.absolute()), "w", "matroska")
                self._container.add_stream_from_template(packet.stream)  # type: ignore[type-var]
            self._time = time
            packet.pts = packet.dts = round(time / packet.time_base)
            for stream in self._container.streams.audio:
                self._container.mux(_moved(packet, stream, 0))

    def close(self) -> None:
        with self._lock, suppress(av.FFmpegError):
            self._closed = True
            if self._container is not None:
                self._container.close()


def _sound(
    source: InputContainer, out: OutputContainer, origin: float, duration: float
) -> Iterator[av.Packet]:
    """Add a sound stream to ``out``, and return its packets: copied, or converted to AAC."""
    stream: av.AudioStream = source.streams.best("audio") or source.streams.audio[0]  # type: ignore
    packets = _within(source, stream, origin, duration)
    if stream.codec_context is None:
        raise ValueError("its codec is unknown")
    if stream.codec_context.codec.canonical_name in _PLAYED_BY_BROWSERS:
        copy = out.add_stream_from_template(stream)
        return (_moved(packet, copy, 0) for packet in packets)
    layout = "mono" if stream.codec_context.channels == 1 else "stereo"
    return _encoded(packets, stream, out.add_stream("aac", 48_000, layout=layout))


def _within(
    source: InputContainer, stream: av.AudioStream, origin: float, duration: float
) -> Iterator[av.Packet]:
    """The sound packets that play during the video, moved to its times. They stop at damage."""
    previous = None
    with suppress(av.FFmpegError, IndexError):
        for packet in source.demux(stream):
            if packet.pts is None or not packet.size:
                continue
            time = float(packet.pts * packet.time_base) - origin
            length = float((packet.duration or 0) * packet.time_base)
            if previous is not None and is_seam(source, time - previous):
                origin, time = origin + time - previous - length, previous + length
            if time >= duration:
                return
            if previous is None or time > previous:
                previous = time
                if time + length > -0.05:  # a decoder needs the packet before the first
                    packet.pts = packet.dts = round(time / packet.time_base)
                    yield packet


def _encoded(
    packets: Iterator[av.Packet], source: av.AudioStream, target: av.AudioStream
) -> Iterator[av.Packet]:
    for packet in packets:
        with suppress(av.InvalidDataError):
            for frame in source.decode(packet):
                yield from target.encode(frame)
    yield from target.encode(None)


def _moved(packet: av.Packet, stream: av.stream.Stream, ticks: int) -> av.Packet:
    """The packet, assigned to ``stream`` and shifted in time by ``ticks``."""
    packet.stream = stream
    packet.pts, packet.dts = (packet.pts or 0) + ticks, (packet.dts or 0) + ticks
    return packet
