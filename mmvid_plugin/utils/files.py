"""Reading JSON with a schema, writing files whole or not at all, and locking folders."""

import hashlib
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import msgspec

from . import limits
from .errors import UserError, note

StrPath = str | os.PathLike[str]


def read_json(path: StrPath, schema: Any, description: str) -> Any:
    """Read ``path`` as a msgspec ``schema``. ``description`` says what the file should be."""
    return decode_json(limits.read_bytes(Path(path), "JSON"), schema, description, path)


def decode_json(data: bytes, schema: Any, description: str, origin: object) -> Any:
    """As ``read_json``, for bytes. ``origin`` says in a message where they are from."""
    try:
        try:
            return msgspec.json.decode(data, type=schema, strict=False)
        except msgspec.ValidationError:
            raise
        except msgspec.DecodeError:
            # Python writes NaN, which is not JSON. It becomes null, so callers can name the entry.
            strict_json = msgspec.json.encode(json.loads(data))
            return msgspec.json.decode(strict_json, type=schema, strict=False)
    except (msgspec.ValidationError, ValueError) as error:
        raise UserError(f"{origin} is not {description}: {error}") from None
    except RecursionError:
        raise UserError(f"{origin} is not {description}: it is nested too deeply") from None


@contextmanager
def atomic_path(path: StrPath) -> Iterator[Path]:
    """Yield a temporary name, which replaces ``path`` only if the block succeeds."""
    path = Path(path)
    if path.is_dir():
        raise UserError(f"{path} is a folder; a file of that name cannot be written")
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f".{path.stem}.{os.getpid()}.partial{path.suffix}")
    try:
        yield temporary
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


def write_json(path: StrPath, content: Any) -> None:
    with atomic_path(path) as temporary:
        temporary.write_bytes(msgspec.json.encode(content))


@contextmanager
def locked(lock_file: Path, refusal: str | None = None) -> Iterator[None]:
    """Hold a lock during the block. The system frees it if the process is killed.

    If another process has the lock, raise ``UserError(refusal)``, or without a refusal, wait.
    """
    from filelock import FileLock, Timeout

    lock_file.parent.mkdir(parents=True, exist_ok=True)
    lock = FileLock(lock_file)
    try:
        lock.acquire(timeout=1 if refusal else -1)
    except Timeout:
        raise UserError(refusal) from None
    except NotImplementedError:  # some cluster file systems have no locks
        note(f"{lock_file} cannot be locked, so start only one run at a time in its folder")
    try:
        yield
    finally:
        lock.release()


def sha256(path: Path) -> str:
    digest = hashlib.sha256()
    with path.open("rb") as file:
        while chunk := file.read(1 << 20):
            digest.update(chunk)
    return digest.hexdigest()
