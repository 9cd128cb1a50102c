"""Starting a training run in a folder that may hold another."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from mmengine.dist import barrier, broadcast_object_list, is_main_process
from mmengine.hooks import CheckpointHook, Hook
from mmengine.runner import Runner

from ..utils.errors import UserError, note
from .work_folder import WorkFolder


def work_folder_of(runner: Runner) -> WorkFolder:
    """Call this before training starts, since a checkpoint hook then changes its ``out_dir``."""
    path = Path(runner.work_dir)
    savers = [hook for hook in runner.hooks if isinstance(hook, CheckpointHook)]
    out_dir = savers[0].out_dir if savers else None
    elsewhere = Path(out_dir, path.name).absolute() if out_dir and out_dir != str(path) else None
    return WorkFolder(path, elsewhere, [hook.filename_tmpl for hook in savers])


def on_main_rank(action: Callable[[], Any]) -> None:
    """Run ``action`` on the first rank while the others wait. If it is refused, all ranks stop."""
    barrier()
    refusal: list[str | None] = [None]
    if is_main_process():
        try:
            action()
        except UserError as error:
            refusal = [str(error)]
    broadcast_object_list(refusal)
    if refusal[0]:
        raise UserError(refusal[0])


class WorkFolderHook(Hook):
    """Moves an earlier run aside, unless this run continues it, and saves the config.

    ``VideoRunner`` adds this hook itself. It runs after the starting weights are loaded and the
    set-up is checked, so a run that is refused moves nothing.

    Args:
        start: the checkpoint that the run loads or resumes from, if it names one.
        continues: whether the run resumes from the folder's latest checkpoint.
    """

    priority = "LOW"  # before the checkpoint hook, which reads the paths that are corrected here

    def __init__(self, folder: WorkFolder, start: str | None, continues: bool) -> None:
        self._folder, self._start, self._continues = folder, start, continues

    def before_train(self, runner: Runner) -> None:
        on_main_rank(lambda: self._prepare(runner))
        self._forget_other_folders(runner)

    def _prepare(self, runner: Runner) -> None:
        if not self._continues and (earlier := self._folder.set_aside(runner.timestamp)):
            message = f"the earlier run in {self._folder.path} is now in {earlier}"
            runner.logger.info(message)
            note(message)
            if self._start and not Path(self._start).exists():
                moved = earlier / Path(self._start).name
                runner.cfg.load_from = str(moved) if moved.exists() else self._start
        self._folder.save_config(runner.cfg)

    def _forget_other_folders(self, runner: Runner) -> None:
        """Keep the checkpoint hook from deleting files that are not this run's.

        A resumed checkpoint lists earlier checkpoints, which the hook deletes as they get old. They
        may be another run's, the originals of a copied folder, or the one the user started from.
        """
        known = runner.message_hub.runtime_info
        if "keep_ckpt_ids" in known:
            steps = known["keep_ckpt_ids"] if self._continues else []
            known["keep_ckpt_ids"] = steps[:-1] if self._start else steps
        for key in [key for key in known if key.startswith("best_ckpt")]:
            best = self._folder.checkpoint_dir / Path(known[key]).name
            if self._continues and best.is_file():
                known[key] = str(best)
            elif "://" not in known[key]:  # this folder gets a best checkpoint of its own
                del known[key]
                known.pop(key.replace("best_ckpt", "best_score", 1), None)
