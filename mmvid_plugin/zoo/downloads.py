"""Fetching weights into torch's cache."""

import hashlib
import os
import re
from email.message import Message
from http.client import HTTPException
from pathlib import Path
from typing import Any, BinaryIO
from urllib.parse import urlparse
from urllib.request import urlopen

from ..utils.addresses import without_secrets
from ..utils.errors import UserError, note
from ..utils.files import atomic_path, sha256
from ..utils.progress import progress

CHUNK = 1 << 20
TIMEOUT = 60  # seconds of silence
# Digits that end a name and are no hash: a date either way round, a time, or a count of steps.
_DATE_OR_COUNT = re.compile(r"(19|20)\d{6}|\d{4}(19|20)\d\d|\d{9,}|00\d+|\d+000")


def cache_dir() -> Path:
    """The folder that torch.hub uses, found without importing torch."""
    default = Path(os.environ.get("XDG_CACHE_HOME", "~/.cache"), "torch")
    return Path(os.environ.get("TORCH_HOME", default), "hub", "checkpoints").expanduser()


def is_url(address: str) -> bool:
    return address.startswith(("http://", "https://"))


def file_name(address: str) -> str:
    return Path(urlparse(address).path if is_url(address) else address).name


def fetch(address: str) -> Path:
    """The cached copy of the weights at a URL or in a file.

    A name such as ``model-1a2b3c4d.pth`` ends in the start of the file's SHA-256, which is checked
    both on arrival and on every later use. Any other file may change, so its source is asked each
    time whether it has. If the source cannot be reached, the cached copy is used.
    """
    if is_url(address) and "@" in urlparse(address).netloc:  # urllib takes it for a host's name
        raise UserError(
            f"cannot fetch {without_secrets(address)} with a user and a password. "
            "Download the file yourself, and name that copy"
        )
    name = file_name(address)
    expected, path = _hash_in(name), cache_dir() / name
    if not expected:  # a name such as latest.pth does not tell two addresses apart
        path = cache_dir() / hashlib.sha256(address.encode()).hexdigest()[:16] / (name or "weights")
    elif path.is_file() and sha256(path).startswith(expected):
        return path
    cached = not expected and path.is_file() and _looks_like_weights(path)
    try:
        _update(path, address, expected, cached)
    except (OSError, HTTPException) as error:
        if not cached:
            cause = getattr(error, "strerror", None) or error
            advice = ". Name a local copy, or a mirror in MMVID_MIRROR" if is_url(address) else ""
            raise UserError(f"cannot fetch {address}: {cause}{advice}") from None
        note(f"cannot fetch {address} ({error}), so the copy from an earlier download is used")
    return path


def _hash_in(name: str) -> str:
    """The start of a SHA-256 that the file's name ends in, or an empty string."""
    found = re.search(r"-([0-9a-f]{8,})\.\w+$", name)
    return found[1] if found and not _DATE_OR_COUNT.fullmatch(found[1]) else ""


def _update(path: Path, address: str, expected_hash: str, cached: bool) -> None:
    """Download the file to ``path``, unless it is ``cached`` and has not changed."""
    record = path.with_name(f".{path.name}.version")
    source: Any
    with urlopen(address, timeout=TIMEOUT) if is_url(address) else open(address, "rb") as source:
        version = _version(source.headers) if is_url(address) else None
        if cached and version and record.is_file() and record.read_text() == version:
            return
        with atomic_path(path) as temporary:
            _copy(source, temporary, path.name)
            if not _looks_like_weights(temporary):
                raise UserError(
                    f"{address} gave something other than weights, such as a sign-in page. "
                    "Download the file yourself, and name that copy"
                )
            if expected_hash and not (actual := sha256(temporary)).startswith(expected_hash):
                raise UserError(
                    f"{address} is damaged: its SHA-256 starts {actual[:8]}, not {expected_hash}"
                )
    if not expected_hash:
        record.write_text(version or "")


def _version(headers: Message) -> str | None:
    """A text that changes whenever the file does, or None if the server's headers give none."""
    tag, modified = headers["ETag"], headers["Last-Modified"]
    if modified == headers["Date"]:  # the file could change again within the same second
        modified = None
    return f"{tag} {modified} {headers['Content-Length']}" if tag or modified else None


def _looks_like_weights(path: Path) -> bool:
    """torch writes a zip archive or a pickle. A safetensors file is a length and then JSON."""
    with path.open("rb") as file:
        start = file.read(9)
    return start.startswith((b"PK", b"\x80")) or start.endswith(b"\0\0{")


def _copy(source: BinaryIO, target: Path, label: str) -> None:
    size = getattr(source, "length", None)
    chunks = iter(lambda: source.read(CHUNK), b"")
    with target.open("wb") as file:
        file.writelines(progress(chunks, label, size and -(-size // CHUNK)))
        if size and file.tell() < size:
            raise OSError(f"the connection closed after {file.tell():,} of {size:,} bytes")
