"""H.264 in MP4, in the form that browsers play."""

from fractions import Fraction
from pathlib import Path

import av
import cv2
import numpy as np
from av.video.reformatter import VideoReformatter

from ..utils.errors import UserError

_TICK = Fraction(1, 90_000)
_BT601, _LIMITED_RANGE = 6, 1  # FFmpeg's numbers for what its converter produces
_FRAGMENTS = {"movflags": "delay_moov", "frag_duration": "1000000", "flush_packets": "1"}


class VideoWriter:
    """Frames keep their own times. All are scaled to the size of the first.

    Args:
        in_fragments: write a second at a time, so that the file plays even if it is never closed.
    """

    def __init__(
        self, path: Path, rate: Fraction, pixel_aspect: Fraction, in_fragments: bool = False
    ) -> None:
        options = _FRAGMENTS if in_fragments else {"movflags": "faststart"}
        self._container = av.open(str(path.absolute()), "w", options=options)
        try:
            self._stream = self._container.add_stream("libx264", rate.limit_denominator(1001))
        except ValueError:
            self._container.close()
            raise UserError("this build of PyAV cannot write H.264; pass --no-video") from None
        codec = self._stream.codec_context
        codec.options = {"preset": "superfast", "crf": "23"}
        codec.pix_fmt, codec.time_base = "yuv420p", _TICK
        codec.thread_type = "AUTO"
        codec.colorspace, codec.color_range = _BT601, _LIMITED_RANGE
        codec.sample_aspect_ratio = pixel_aspect
        self._converter, self._last_tick = VideoReformatter(), -1

    def write(self, image: np.ndarray, time: float) -> None:
        codec = self._stream.codec_context
        height, width = image.shape[:2]
        if height % 2 or width % 2:  # this pixel format needs even sides
            image = cv2.copyMakeBorder(image, 0, height % 2, 0, width % 2, cv2.BORDER_REPLICATE)
        if self._last_tick < 0:
            codec.height, codec.width = image.shape[:2]
        frame = av.VideoFrame.from_ndarray(image, format="bgr24")
        frame = self._converter.reformat(frame, codec.width, codec.height, "yuv420p")
        frame.pts = self._last_tick = max(round(time / _TICK), self._last_tick + 1)
        frame.time_base = _TICK
        self._encode(frame)

    def close(self) -> None:
        with self._container:
            if self._last_tick >= 0:
                self._encode(None)

    def _encode(self, frame: av.VideoFrame | None) -> None:
        try:
            self._container.mux(self._stream.encode(frame))
        except av.FFmpegError as error:
            raise UserError(f"cannot encode the video ({error.strerror}); try --no-video") from None
