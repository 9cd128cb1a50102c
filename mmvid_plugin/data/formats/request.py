"""What the user asked a reader to convert."""

import os
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from ...utils.errors import UserError, note
from .footage import Footage
from .source import Image


@dataclass
class Request:
    """The labels to read, their frames, and the user's flags.

    Readers get a flag through its method, which marks it as used. ``convert`` then refuses a flag
    that no reader used, since it would have had no effect.
    """

    path: Path
    footage: Footage
    flags: dict[str, int | str | None] = field(default_factory=dict)
    inputs: list[Path] = field(default_factory=list)  # what no output may replace
    skipped: frozenset[Path] = frozenset()  # earlier outputs that lie among the labels
    user_paths: dict[Path, Path] = field(default_factory=dict)  # shown for temporary folders
    _used: set[str] = field(default_factory=set)

    def first_frame(self) -> int | None:
        """The labels' number for a video's first frame, if the user gave it."""
        self._used.add("--first-frame")
        first = self.flags.get("--first-frame")
        return None if first is None else int(first)

    def missing(self) -> str | None:
        """Whether a frame that the labels omit is "empty" or "unlabeled", if the user said."""
        self._used.add("--missing")
        return str(self.flags.get("--missing") or "") or None

    def settle_missing(self, omitted: Iterable[Image], default: str) -> str:
        """Mark the frames that the labels omit, and return what they are taken for."""
        meaning = self.missing() or default
        for image in omitted:
            image.labeled = meaning == "empty"
        return meaning

    def refuse_unused_flags(self) -> None:
        for flag, value in self.flags.items():
            if value is not None and flag not in self._used:
                raise UserError(
                    f"{flag} does not apply to {self.path}, whose labels name their own frames"
                )

    def files(self, *suffixes: str) -> list[Path]:
        """The source if it is a file, or else its visible files of these kinds at any depth."""
        if self.path.is_file():
            return [self.path]
        found, seen = [], set()
        for folder, folders, names in os.walk(self.path, followlinks=True):
            seen.add(os.path.realpath(folder))
            folders[:] = sorted(
                name
                for name in folders
                if is_visible(name) and os.path.realpath(Path(folder, name)) not in seen
            )
            found += [Path(folder, n) for n in names if n.lower().endswith(suffixes)]
        return sorted(f for f in found if is_visible(f.name) and f not in self.skipped)

    def note(self, message: str) -> None:
        note(self.with_user_paths(message))

    def with_user_paths(self, message: str) -> str:
        """The message, with each temporary folder replaced by the zip or folder the user named."""
        for temporary, given in self.user_paths.items():
            message = message.replace(str(temporary), str(given))
        return message


def is_visible(name: str) -> bool:
    return not name.startswith(".") and name != "__MACOSX"
