"""The one rule for outputs: a command replaces only what mmvid wrote, and never its own inputs.

Each output has a record in the hidden folder ``.mmvid`` beside it, with the kind of output and a
digest of its content. A file is never replaced if it has no record, if it was changed since, or if
it is of another kind, as when labels lie where detections are to go.
"""

import hashlib
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from .errors import UserError
from .files import StrPath, atomic_path, sha256

RECORDS = ".mmvid"
_FILE_MANAGER_FILES = {".DS_Store", "Thumbs.db", "desktop.ini"}
_PICTURE_SUFFIXES = {".jpg", ".jpeg", ".png"}


@dataclass(frozen=True)
class Outputs:
    """The files and folders that a command writes in ``folder``.

    Args:
        kind: what they are, in a word such as "detections". Only the same kind is replaced.
        inputs: the files and folders that the command reads.
        is_version_1: whether a path without a record was written by mmvid 0.1, which kept none.
    """

    folder: Path
    kind: str
    inputs: Sequence[StrPath] = ()
    is_version_1: Callable[[Path], bool] = lambda path: False

    def check(self, names: Iterable[str]) -> None:
        """Refuse unless each of ``names`` is free or may be replaced."""
        if self.folder.exists() and not self.folder.is_dir():
            raise UserError(f"{self.folder} is a file, not a folder")
        for name in names:
            if reason := self._reason_to_keep(self.folder / name):
                raise UserError(f"{self.folder / name} {reason}; move it, or choose another --out")

    @contextmanager
    def staged(self, names: Iterable[str] = (), outdated: Iterable[str] = ()) -> Iterator[Path]:
        """Yield an empty folder, whose content moves into ``folder`` only if the block succeeds.

        Args:
            names: what the block will write, so that a refusal comes before the work.
            outdated: earlier outputs that would not match the new ones. They are removed if the
                rule allows it.
        """
        self.check(names)
        absolute = self.folder.absolute()
        nearest = next(path for path in (absolute, *absolute.parents) if path.exists())
        with TemporaryDirectory(prefix=".mmvid-", dir=nearest) as temporary:
            new, old = Path(temporary, "new"), Path(temporary, "old")
            new.mkdir()
            old.mkdir()
            yield new
            written = sorted(path.name for path in new.iterdir())
            self.check(written)
            stale = [name for name in outdated if name not in written and self.may_replace(name)]
            self._swap(written, stale, new, old)

    def may_replace(self, name: str) -> bool:
        """Whether ``name`` is free, or is an output that the rule allows to replace."""
        return self._reason_to_keep(self.folder / name) is None

    def _reason_to_keep(self, path: Path) -> str | None:
        """Why ``path`` must not be replaced, as the end of a sentence. None if it may be."""
        if not os.path.lexists(path):
            return None
        target = path.resolve()
        for source in map(Path, self.inputs):
            for location in link_and_target(source):
                if location == target:
                    return "is an input too"
                if location.is_relative_to(target) and source.name != "..":
                    return f"holds the input {source}"
        foreign = f"exists, and mmvid did not write it as {self.kind}"
        if path.is_symlink() or not (path.is_file() or path.is_dir()):
            return foreign
        if path.is_dir() and not any(path.iterdir()):
            return None
        if not (records := _read_records(path)):
            return None if self.is_version_1(path) else foreign
        if not any(record.rpartition(" ")[0] == self.kind for record in records):
            return foreign
        return None if self._record_of(path) in records else "was changed after mmvid wrote it"

    def _swap(self, written: list[str], stale: list[str], new: Path, old: Path) -> None:
        """Put all of the new outputs in place or, after an error or Ctrl-C, none of them."""
        records = {name: [self._record_of(new / name)] for name in written}
        for name in written:  # both versions are on record meanwhile, in case the process is killed
            _write_records(self.folder / name, _read_records(self.folder / name) + records[name])
        try:
            for name in (*stale, *written):
                if (self.folder / name).exists():
                    (self.folder / name).replace(old / name)
                if name in records:
                    (new / name).replace(self.folder / name)
        except BaseException:
            for name in (*stale, *written):
                if name in records and not (new / name).exists():
                    (self.folder / name).replace(new / name)
                if (old / name).exists():
                    (old / name).replace(self.folder / name)
            raise
        for name in (*stale, *written):
            _write_records(self.folder / name, records.get(name, []))

    def _record_of(self, path: Path) -> str:
        return f"{self.kind} {_digest(path)}"


@contextmanager
def output_file(
    path: StrPath,
    kind: str,
    inputs: Sequence[StrPath] = (),
    is_version_1: Callable[[Path], bool] = lambda path: False,
) -> Iterator[Path]:
    """``Outputs`` for one file: yield a temporary name, which becomes ``path`` on success."""
    path = Path(path)
    if path.is_dir():
        raise UserError(f"{path} is a folder; a file of that name cannot be written")
    with Outputs(path.parent, kind, inputs, is_version_1).staged([path.name]) as staging:
        yield staging / path.name


def link_and_target(path: Path) -> tuple[Path, Path]:
    """Where ``path`` itself is, and what it points to. They differ only for a symbolic link."""
    return path.parent.resolve() / path.name, path.resolve()


def has_record(path: Path) -> bool:
    """Whether mmvid wrote ``path``. It may have been edited since."""
    return _record_file(path).is_file()


def files_in(folder: Path) -> list[Path]:
    """The files and links at any depth, without those that file managers leave behind."""
    return sorted(
        file
        for file in folder.rglob("*")
        if (file.is_symlink() or not file.is_dir())
        and file.name not in _FILE_MANAGER_FILES
        and not file.name.startswith("._")
    )


def _digest(path: Path) -> str:
    """The SHA-256 of a file's bytes, or of the names and bytes of a folder's files.

    The size stands in for the bytes of a folder's pictures, of which there may be many gigabytes.
    An edit of a compressed picture changes its size; an edit of a label often does not.
    """
    if not path.is_dir():
        return sha256(path)
    digest = hashlib.sha256()
    for file in files_in(path):
        by_size = (
            file.suffix.lower() in _PICTURE_SUFFIXES or file.is_symlink() or not file.is_file()
        )
        content = file.lstat().st_size if by_size else sha256(file)
        digest.update(os.fsencode(f"{file.relative_to(path).as_posix()} {content}\n"))
    return digest.hexdigest()


def _record_file(path: Path) -> Path:
    return path.parent / RECORDS / f"{path.name}.written"


def _read_records(path: Path) -> list[str]:
    file = _record_file(path)
    return file.read_text(errors="replace").splitlines() if file.is_file() else []


def _write_records(path: Path, records: list[str]) -> None:
    if records:
        with atomic_path(_record_file(path)) as temporary:
            temporary.write_text("\n".join(records))
    else:
        _record_file(path).unlink(missing_ok=True)
