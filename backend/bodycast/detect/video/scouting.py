"""Looking out for people whom nobody follows yet, on a small allowance of looks."""

import cv2
import numpy as np

from bodycast.detect.blazepose import SURE, BlazePose, Pose
from bodycast.detect.crops import Box, Picture, Region
from bodycast.detect.search import Search, windows
from bodycast.detect.video.changes import SMALLEST_PATCH, Changes

_QUARTERS = np.pi / 2 * np.array([0, 1, -1, 2])
_FIRST_LOOKS, _LATER_LOOKS, _TURNED_LOOKS, _SKIM_GUESSES, _LAST_LOOKS = 40, 20, 20, 3, 4
_PAUSE_ALONE, _PAUSE, _LONGEST_PAUSE = 15, 120, 1000
"""Beats between searches of the whole picture: at first with nobody in view, with somebody, and at most."""
_PUT_OFF = 46
"""The beat of the first full search after a skim. Whom it finds can still be followed back to the start."""
_EVERYBODY = 1000
_ALLOWANCE, _ALLOWANCE_ALONE, _SAVINGS, _DEBT = 0.48, 4.0, 12.0, 6.0
"""Looks earned in two beats with one person in view and with nobody, and the most saved and owed."""


class Scout:
    """Searches the whole picture rarely. In between, it checks heads and motion that nobody explains."""

    def __init__(self, model: BlazePose, picture: Picture) -> None:
        self._model = model
        self._longest = max(picture.width, picture.height)
        self._changes = Changes(picture)
        self._searched, self._searches = 0, 0
        self._credit = 0.0
        self._up = 0.0
        """The angle at which people usually stand."""
        self.owes = False
        """Whether the first full search is still to come."""
        self._stirred = False
        """Whether anything unexplained has moved since the last search."""
        self._tries = np.zeros(self._changes.size[::-1])
        """How often motion at each place turned out to be nobody, lately."""

    def newcomers(self, beat: int, picture: Picture, known: list[Pose], last: bool) -> list[Pose]:
        """Call it on every other beat, counted from 0. `last` says that no frame follows."""
        self._credit = min(self._credit + (_ALLOWANCE / len(known) if known else _ALLOWANCE_ALONE), _SAVINGS)
        if known:
            # The camera may lie on its side.
            self._up += 0.08 * Region(0, 0, 1, self._up).turn(known[0].next_region)
        pause = min((_PAUSE if known else _PAUSE_ALONE) * 2 ** (self._searches - 1), _LONGEST_PAUSE)
        owed = self.owes and beat >= _PUT_OFF
        if not beat or owed or (self._stirred and beat - self._searched >= pause):
            found = [] if beat or last else self._skim(picture)
            self.owes = bool(found)
            if not self.owes:
                found = self._search(picture, known, _FIRST_LOOKS if owed or not beat else _LATER_LOOKS)
            if found and not known:
                self._up = found[0].next_region.angle
            self._searched, self._searches = beat, 1 if found else self._searches + 1
            self._stirred = False
            self._changes.since_last(picture, known + found)
            return found
        moved = self._changes.since_last(picture, known)
        self._stirred |= bool(moved.sum() >= SMALLEST_PATCH)
        if self._credit <= 0:
            return []
        # A promising look is followed up on credit.
        search = Search(picture, self._model, _EVERYBODY, self._credit + _DEBT, known=known)
        if not self._check_motion(search, moved):
            longest = self._longest
            rounds = [*windows(picture, longest, self._up), *windows(picture, longest / 2, self._up)]
            search.detect_in([rounds[beat // 2 % len(rounds)]])
        self._credit = search.looks - _DEBT
        return search.found

    def last_call(self, picture: Picture, known: list[Pose], wanted: int | None) -> list[Pose]:
        """The search that it `owes` when a clip ends early. With just enough people, for larger ones."""
        if wanted is None or len(known) < wanted:
            return self._search(picture, known, _FIRST_LOOKS)
        if len(known) > wanted:
            return []
        search = Search(picture, self._model, wanted, _LAST_LOOKS, known=known)
        for turn in _QUARTERS[1:]:
            search.detect(self._up + turn, zooms=1)
        search.guess(self._up)
        return search.found

    def _skim(self, picture: Picture) -> list[Pose]:
        """Whoever stands and shows a head, or is large. Empty unless one of them shows clearly."""
        search = Search(picture, self._model, _EVERYBODY, _FIRST_LOOKS / 2)
        search.detect(lean=1.0)
        search.looks = _SKIM_GUESSES
        search.guess()
        return search.found if any(pose.certainty > SURE for pose in search.found) else []

    def _search(self, picture: Picture, known: list[Pose], looks: int) -> list[Pose]:
        search = Search(picture, self._model, _EVERYBODY, looks / 2, known=known)
        search.detect(self._up)
        for turn in _QUARTERS[1:]:
            search.detect(self._up + turn, zooms=1)
        search.looks += looks / 2
        search.guess(self._up)
        for turn in _QUARTERS[1:]:
            if not search.people:
                search.looks = _TURNED_LOOKS
                search.detect(self._up + turn, zooms=2)
                search.guess(self._up + turn)
        return search.found

    def _check_motion(self, search: Search, moved: np.ndarray) -> bool:
        """Look at the most promising patch of motion, in another way each time. False if there is none."""
        self._tries *= 0.98
        joined = cv2.morphologyEx(moved.astype(np.uint8), cv2.MORPH_CLOSE, np.ones((9, 9), np.uint8))
        count, labels, boxes, _ = cv2.connectedComponentsWithStats(joined)
        areas = np.bincount(labels[moved], minlength=count)
        tries = np.bincount(labels[moved], self._tries[moved], count) / np.maximum(areas, 1)
        promise = areas / 2**tries
        if promise[best := promise.argmax()] < SMALLEST_PATCH:
            return False
        patch = Box(*boxes[best, :4])
        self._tries[patch.slices] += 1
        scale = self._changes.scale
        x, y = (patch.left + patch.width / 2) * scale, (patch.top + patch.height / 2) * scale
        side = patch.longest * scale
        angle = self._up + _QUARTERS[max(round(tries[best]) - 1, 0) % 4]
        search.detect_in([Region(x, y, 2.5 * side, angle)])
        # The patch is a whole person, or one limb.
        for zoom in (1.3, 3):
            if not search.found:
                search.follow(Region(x, y, min(zoom * side, 1.2 * self._longest), angle))
        return True
