"""Sharing work evenly among the processes of a distributed run."""

import numpy as np


def assign_videos(lengths: np.ndarray, world_size: int) -> np.ndarray:
    """The rank of each video. Longest first, each goes to the rank with the least work so far.

    Rank 0 ends up with the most, so that the progress it logs is that of the whole run.
    """
    loads, owners = np.zeros(world_size, int), np.zeros(len(lengths), int)
    for video in np.argsort(-lengths, kind="stable"):
        owners[video] = loads.argmin()
        loads[owners[video]] += lengths[video]
    return np.argsort(np.argsort(-loads, kind="stable"))[owners]
