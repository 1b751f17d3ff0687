"""What the user gave for each camera, as keypoints and calibrated cameras."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from threadpoolctl import threadpool_limits

from bodycast.detect.reading import Reader
from bodycast.detect.sightings import Sightings
from bodycast.errors import BodycastError
from bodycast.formats.openpose import first_number, is_openpose, read_openpose
from bodycast.motion.regressor import Regressor
from bodycast.progress import Progress

if TYPE_CHECKING:
    from bodycast.formats.footage import Footage

Size = tuple[int, int]


@dataclass(frozen=True)
class Recording:
    paths: Sequence[Path]
    footage: Sequence["Footage"]
    """Empty if the paths hold keypoints."""

    @staticmethod
    def open(paths: Sequence[Path]) -> "Recording":
        """Quick: nothing is decoded but the first frames."""
        keypoints = [is_openpose(path) for path in paths]
        if any(keypoints) and not all(keypoints):
            raise BodycastError(
                f"{paths[keypoints.index(True)]} holds keypoints but {paths[keypoints.index(False)]} does "
                "not: give footage for every camera, or keypoints for every camera."
            )
        if any(keypoints):
            return Recording(paths, [])
        from bodycast.formats.footage import open_footage

        return Recording(paths, [open_footage(path) for path in paths])

    @property
    def fps(self) -> float | None:
        return self.footage[0].fps if self.footage else None

    def sizes(self, stated: Size | None) -> list[Size | None]:
        return [each.size for each in self.footage] if self.footage else [stated] * len(self.paths)

    @threadpool_limits.wrap(limits=1)  # each camera has a thread already, and BLAS's own would only spin
    def sightings(
        self,
        skeleton: str | None,
        reader: Reader,
        progress: Progress,
        regressor: Regressor | None = None,
        frames: tuple[int, int | None] = (0, None),
        people: int | None = None,
        device: str | None = None,
    ) -> list[Sightings]:
        """`people` says how many of the largest are wanted, if not all."""
        if self.footage:
            from bodycast.detect.video.watch import watch

            # Several cameras are synchronised, and so told where the range lies, by all that they show.
            wanted = frames if len(self.footage) == 1 else (0, None)
            views = watch(self.footage, reader, progress, regressor, wanted, people, device)
        else:
            start, views = min(map(first_number, self.paths)), []
            for path in self.paths:
                progress("Reading the keypoints", len(views) / len(self.paths))
                view = read_openpose(path, skeleton, start)
                regressed = regressor(view.skeleton, view.keypoints, view.confidence) if regressor else None
                views.append(replace(view, regressed=regressed))
        peopled = [view for view in views if len(view.frame)]
        if len(peopled) < min(len(views), 2):
            empty = ", ".join(str(view.path) for view in views if not len(view.frame))
            need = ", and two cameras must see the person" if len(views) > 1 else ""
            place = "that range of frames of " if len(views) == 1 and frames != (0, None) else ""
            raise BodycastError(f"Nobody was found in {place}{empty}{need}.")
        first = peopled[0]
        if other := next((view for view in peopled if view.skeleton != first.skeleton), None):
            raise BodycastError(
                f"{first.path} holds {first.skeleton} keypoints, but {other.path} holds {other.skeleton}."
            )
        nobody = {
            "skeleton": first.skeleton,
            "keypoints": first.keypoints[:0],
            "confidence": first.confidence[:0],
        }
        return [view if len(view.frame) else replace(view, **nobody) for view in views]  # type: ignore[arg-type]
