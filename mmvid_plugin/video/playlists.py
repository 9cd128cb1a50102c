"""Downloading an HLS playlist at an https:// address, and its segments, for FFmpeg.

FFmpeg does not pass its TLS settings on to a playlist's segments. With PyAV 17 it then checks no
certificate. With PyAV 19 it looks for them in one fixed file, which Debian and Ubuntu lack.
"""

import io
import re
import ssl
from base64 import b64encode
from http.client import HTTPException
from urllib.parse import unquote, urljoin, urlsplit
from urllib.request import HTTPCookieProcessor, HTTPSHandler, Request, build_opener

from ..utils.errors import note

# An address in a playlist: a whole line that is no tag, or a tag's URI attribute.
_ADDRESS = re.compile(r'^[^#\s][^\r\n]*|(?<=URI=")[^"]+', re.MULTILINE)


def is_secure_playlist(address: str) -> bool:
    return bool(re.match(r"https://[^?]*\.m3u8?($|\?)", address, re.IGNORECASE))


class PlaylistDownloader:
    """The ``io_open`` of ``av.open``, which FFmpeg calls for each file that it needs.

    Attributes:
        is_encrypted: whether FFmpeg asked for an encrypted segment. Only it can read those.
    """

    def __init__(self, address: str, certificates: str, timeout: float) -> None:
        self.is_encrypted = False
        self._timeout, self._has_answered = timeout, False
        login, _, self._host = urlsplit(address).netloc.rpartition("@")
        self._login = b64encode(unquote(login).encode()).decode()
        context = ssl.create_default_context(cafile=certificates)
        self._opener = build_opener(HTTPSHandler(context=context), HTTPCookieProcessor())

    def __call__(self, address: str, flags: int, options: dict[str, str]) -> io.BytesIO:
        """A file that cannot be fetched is empty, so that FFmpeg goes on with the next segment."""
        if address.startswith("crypto"):
            self.is_encrypted = True
            return io.BytesIO()
        try:
            content = self._download(address, options)
        except (OSError, HTTPException) as error:
            if not self._has_answered:
                raise OSError(str(getattr(error, "reason", error))) from None
            note(f"{address} cannot be read: {error}")
            return io.BytesIO()
        self._has_answered = True
        return io.BytesIO(content)

    def _download(self, address: str, options: dict[str, str]) -> bytes:
        parts = urlsplit(address)
        if parts.scheme not in ("http", "https"):
            raise OSError("a playlist may name only http(s):// addresses")
        host = parts.netloc.rpartition("@")[2]
        request = Request(parts._replace(netloc=host).geturl())
        if self._login and (parts.scheme, host) == ("https", self._host):
            request.add_unredirected_header("Authorization", f"Basic {self._login}")
        if "end_offset" in options:  # the segment is a part of a file
            part = slice(int(options["offset"]), int(options["end_offset"]))
            request.add_header("Range", f"bytes={part.start}-{part.stop - 1}")
        with self._opener.open(request, timeout=self._timeout) as response:
            content: bytes = response.read()
        if "end_offset" in options and response.status == 200:  # the server sent all of it
            return content[part]
        if not content.startswith(b"#EXTM3U"):
            return content
        # FFmpeg does not learn of a redirect, so it gets absolute addresses.
        text = content.decode(errors="replace")
        return _ADDRESS.sub(lambda found: urljoin(response.url, found[0]), text).encode()
