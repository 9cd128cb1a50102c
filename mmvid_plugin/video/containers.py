"""Opening a file or an address with FFmpeg, and choosing its streams."""

import os
from pathlib import Path
from typing import Any

import av
from av.container import InputContainer
from av.stream import Disposition
from packaging.version import Version

from ..compat.ffmpeg_log import silence_ffmpeg
from ..utils.addresses import without_secrets
from ..utils.errors import UserError

Location = Path | str  # a file, or an address such as "rtsp://camera/live"
DEFAULT_TIMEOUT = 10.0  # seconds
MP4 = "mov,mp4,m4a,3gp,3g2,mj2"  # FFmpeg's name for the format

_SCHEMES = ("rtsp", "rtsps", "http", "https")
_NETWORK_OPTIONS = {
    "protocol_whitelist": "http,https,tcp,tls,rtp,udp,crypto,httpproxy,cache",  # but no local file
    "tls_verify": "1",
    "rtsp_flags": "prefer_tcp",  # UDP loses packets, and firewalls block it
}
_TEXT_FORMATS = {"tty", "bin", "xbin", "adf", "idf"}  # FFmpeg renders these as pictures of text
_PICTURES = Disposition.attached_pic | Disposition.timed_thumbnails
# Before 19, which needs Python 3.11, PyAV refuses a video whose tags are not UTF-8.
_ANY_TAGS: dict[str, Any] = (
    {"metadata_errors": "replace"} if Version(av.__version__).major < 19 else {}
)


def shown(location: Location) -> str:
    """The location as text for messages and outputs, without any password."""
    return str(location) if isinstance(location, Path) else without_secrets(location)


def open_container(
    location: Location, timeout: float = DEFAULT_TIMEOUT, cached: bool = False, **options: str
) -> InputContainer:
    """Open a file or an address, and refuse it unless it holds a video.

    Args:
        timeout: the longest wait for a server, in seconds.
        cached: keep what is downloaded in a temporary file, so that FFmpeg can go back in it.
        options: further FFmpeg options for an address.
    """
    try:
        if isinstance(location, Path):
            container = _open_file(location)
        else:
            container = _open_address(location, timeout, cached, options)
    except (av.FFmpegError, OSError) as error:  # FFmpeg's text has the address, with its password
        raise UserError(f"{shown(location)} {_failure(error, location, timeout)}") from None
    if container.format.name in _TEXT_FORMATS or not _video_streams(container):
        container.close()
        raise UserError(f"{shown(location)} holds no video")
    return container


def _open_file(path: Path) -> InputContainer:
    if not path.is_file():
        raise UserError(f"{path} does not exist")
    # An absolute path, and no other protocol: neither a name nor a playlist opens an address.
    return av.open(str(path.absolute()), "r", options={"protocol_whitelist": "file"}, **_ANY_TAGS)


def _open_address(
    address: str, timeout: float, cached: bool, options: dict[str, str]
) -> InputContainer:
    import certifi

    from .playlists import PlaylistDownloader, is_secure_playlist

    scheme, _, rest = address.partition("://")
    if scheme.lower() not in _SCHEMES:
        raise UserError(f"{shown(address)}: only {', '.join(_SCHEMES)} addresses can be read")
    url = f"{scheme.lower()}://{rest}"
    # The TLS library inside PyAV's wheels does not know where this system keeps its certificates.
    certificates = os.environ.get("SSL_CERT_FILE") or certifi.where()
    options = options | _NETWORK_OPTIONS | {"ca_file": certificates}
    settings = dict(timeout=timeout, **_ANY_TAGS)
    silence_ffmpeg()

    if is_secure_playlist(url):
        download = PlaylistDownloader(url, certificates, timeout)
        own_connections = options | {"http_persistent": "0", "http_multiple": "0"}
        try:
            return av.open(url, "r", options=own_connections, io_open=download, **settings)
        except av.FFmpegError:
            if not download.is_encrypted:
                raise
    elif cached:
        url = f"cache:{url}"
        options |= {"read_ahead_limit": "-1", "seekable": "0", "reconnect": "0"}
    return av.open(url, "r", options=options, **settings)


def main_stream(container: InputContainer) -> av.VideoStream:
    """The video stream that the ffmpeg command would choose, but not one of a single picture."""

    def rank(stream: av.VideoStream) -> tuple[bool, int]:
        area = stream.codec_context.width * stream.codec_context.height
        return stream.frames != 1, area + 5_000_000 * bool(stream.disposition & Disposition.default)

    return max(_video_streams(container), key=rank)


def times_may_jump(container: InputContainer) -> bool:
    """Broadcast formats, such as MPEG-TS, can be cut and joined anywhere."""
    return bool(container.format.flags & av.format.Flags.ts_discont.value)


def has_no_times(container: InputContainer) -> bool:
    """For bare H.264 or a row of JPEG pictures, FFmpeg makes the times up."""
    return bool(container.format.flags & av.format.Flags.no_timestamps.value)


def _video_streams(container: InputContainer) -> list[av.VideoStream]:
    streams = container.streams.video
    return [s for s in streams if s.codec_context is not None and not s.disposition & _PICTURES]


def _failure(error: av.FFmpegError | OSError, location: Location, timeout: float) -> str:
    if isinstance(error, av.ExitError | TimeoutError):
        return f"did not answer within {timeout:g} s"
    if isinstance(location, Path) or isinstance(error, av.InvalidDataError):
        return f"is not a readable video: {error.strerror}"
    return f"cannot be opened: {error.strerror or error}"
