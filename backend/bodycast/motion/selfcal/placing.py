"""A first pose for each camera: the two that agree best, then the others one by one."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np

from bodycast.motion.selfcal.lifting import Cloud, mirrored
from bodycast.motion.selfcal.registration import fuse, register

_NEIGHBOURS = 3
"""Each view is paired with this many of the next ones in search of the best pair."""
_CLEARLY = 1.5
"""How much better a view must fit if the detector is to have taken the person's back for their front."""


def place(clouds: Sequence[Cloud]) -> dict[int, tuple[np.ndarray, np.ndarray]]:
    """The rotation and translation of each view that shares somebody with the rest."""
    peopled = [view for view, cloud in enumerate(clouds) if len(cloud)]
    pairs = [(a, b) for (i, a), (j, b) in combinations(enumerate(peopled), 2) if j - i <= _NEIGHBOURS]
    links = {(a, b): found for a, b in pairs if (found := register(clouds[a], clouds[b]))}
    if not links:
        return {}
    ranked = sorted(links, key=lambda pair: -links[pair].merit)
    first, second = ranked[0]
    placed = {second: links[first, second]}
    world = fuse(clouds[first], clouds[second], placed[second])
    waiting = list(dict.fromkeys([*(view for pair in ranked for view in pair), *peopled]))[2:]
    while waiting:
        for view in waiting:
            cloud, twin = clouds[view], mirrored(clouds[view])
            found, swapped = register(world, cloud), register(world, twin)
            if swapped and swapped.merit > _CLEARLY * (found.merit if found else 0):
                cloud, found = twin, swapped
            if found:
                placed[view], world = found, fuse(world, cloud, found)
        if not placed.keys() & waiting:
            break
        waiting = [view for view in waiting if view not in placed]
    poses = {view: (found.turn.T, -found.shift @ found.turn) for view, found in placed.items()}
    return poses | {first: (np.eye(3), np.zeros(3))}
