"""A training run's folder. It holds the newest run, and earlier ones in subfolders."""

import filecmp
import os
import re
from collections.abc import Sequence
from contextlib import AbstractContextManager
from itertools import count
from pathlib import Path

from mmengine import Config

from ..utils.files import StrPath, atomic_path, locked
from ..utils.outputs import RECORDS, Outputs
from .checkpoints import LAST_CHECKPOINT, resolve_checkpoint

EARLIER_RUNS = "earlier_runs"
_LOG_FOLDER = re.compile(r"\d{8}_\d{6}")  # mmengine names it after the time of the start


class WorkFolder:
    """The files that training writes. Any other file in the folder is the user's, and stays.

    Args:
        checkpoint_dir: where the checkpoints go, if a hook's ``out_dir`` sends them elsewhere.
        templates: the checkpoints' names, with ``{}`` for the step.
    """

    def __init__(
        self, path: Path, checkpoint_dir: Path | None = None, templates: Sequence[str] = ()
    ) -> None:
        self.path, self.checkpoint_dir = path, checkpoint_dir or path
        self._templates = templates
        self._configs = Outputs(path, "config", is_version_1=self._is_logged_config)

    def locked(self) -> AbstractContextManager[None]:
        """Refuse a second run at the same time."""
        return locked(
            self.path / RECORDS / "training.lock",
            f"another run is training in {self.path}: wait for it, or choose another --work-dir",
        )

    def latest(self) -> Path | None:
        """The newest checkpoint. In a copied folder that is the copy, not the original."""
        has_run = (self.path / LAST_CHECKPOINT).is_file()
        return Path(resolve_checkpoint(self.path)) if has_run else None

    def set_aside(self, own_log: str) -> Path | None:
        """Move the run that is here to a work folder of its own, and return that folder.

        ``own_log`` names the new run's log folder, which stays.
        """
        latest, checkpoints = self.latest(), self._checkpoints()
        if not checkpoints and not (latest and latest.is_file()):
            (self.path / LAST_CHECKPOINT).unlink(missing_ok=True)
            return None
        number = next(n for n in count(1) if not any(p.exists() for p in self._earlier_folders(n)))
        folder, checkpoint_dir = self._earlier_folders(number)
        for place in (folder, checkpoint_dir):
            place.mkdir(parents=True, exist_ok=True)
        if latest:
            moves = self.checkpoint_dir / latest.name in checkpoints
            _write_path(folder / LAST_CHECKPOINT, checkpoint_dir / latest.name if moves else latest)
        for file in checkpoints:
            file.rename(checkpoint_dir / file.name)
        (self.path / LAST_CHECKPOINT).unlink(missing_ok=True)
        for path in self._saved_configs() + self._log_folders():
            if path.name != own_log:
                path.rename(folder / path.name)
        return folder

    def save_config(self, cfg: Config) -> None:
        """Save it under its own name, or as NAME_saved if a file of the user's has that name."""
        source = Path(cfg.filename or "config.py")
        names = (f"{source.stem}{'_saved' * i}{source.suffix}" for i in count())
        name = next(name for name in names if self._configs.may_replace(name))
        with self._configs.staged([name]) as staging:
            cfg.dump(staging / name)

    def _checkpoints(self) -> list[Path]:
        """The files that are named like the latest checkpoint, or like those of the new run."""
        parts = [re.split(r"{.*?}", template) for template in self._templates]
        if latest := self.latest():
            parts.append(re.split(r"\d+", latest.name))
        names = "|".join(r"\d+".join(map(re.escape, fixed)) for fixed in parts)
        files = self.checkpoint_dir.glob("*")
        return [file for file in files if re.fullmatch(rf"(best_.+_)?({names})", file.name)]

    def _earlier_folders(self, number: int) -> list[Path]:
        """Where earlier run ``number`` goes: its work folder, and its checkpoints' folder."""
        return [root / EARLIER_RUNS / str(number) for root in (self.path, self.checkpoint_dir)]

    def _log_folders(self) -> list[Path]:
        return [
            path
            for path in self.path.iterdir()
            if _LOG_FOLDER.fullmatch(path.name) and (path / f"{path.name}.log").is_file()
        ]

    def _saved_configs(self) -> list[Path]:
        files = (file for file in self.path.iterdir() if file.suffix in (".py", ".json", ".yaml"))
        return [file for file in files if self._configs.may_replace(file.name)]

    def _is_logged_config(self, file: Path) -> bool:
        """Whether a run saved this config: mmengine keeps a copy of each beside the run's log."""
        copies = (folder / "vis_data" / "config.py" for folder in self._log_folders())
        return file.is_file() and any(
            copy.is_file() and filecmp.cmp(copy, file, shallow=False) for copy in copies
        )


def _write_path(path: Path, text: StrPath) -> None:
    with atomic_path(path) as temporary:
        temporary.write_bytes(os.fsencode(text))
