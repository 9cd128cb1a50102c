"""Fetching weights into torch's cache."""

import hashlib
import re
import sys
from http.client import HTTPException
from pathlib import Path
from urllib.parse import urlparse

import torch

from ..errors import UserError


def download(url: str) -> Path:
    """The cached copy of ``url``. A name such as ``model-1a2b3c4d.pth`` is checked as a SHA-256."""
    name = Path(urlparse(url).path).name
    checksum = re.search(r"-([0-9a-f]{8,})\.\w+$", name)
    folder = Path(torch.hub.get_dir(), "checkpoints")
    if not checksum:  # a name such as latest.pth does not tell two addresses apart
        folder /= hashlib.sha256(url.encode()).hexdigest()[:16]
    path = folder / name
    if not path.is_file():
        folder.mkdir(parents=True, exist_ok=True)
        try:
            prefix = checksum[1] if checksum else None
            torch.hub.download_url_to_file(url, str(path), prefix, progress=sys.stderr.isatty())
        except (OSError, HTTPException, RuntimeError) as error:
            raise UserError(f"cannot download {url}: {error}. A local file works too") from None
    return path
