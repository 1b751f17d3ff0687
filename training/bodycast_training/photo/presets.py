"""Network sizes, with the settings that train them."""

from dataclasses import dataclass

from bodycast.photo.networks.models import Sizes
from bodycast_training.arguments import Schedule


@dataclass(frozen=True)
class Preset:
    sizes: Sizes
    schedule: Schedule
    points: int
    """Signed-distance samples per picture and step."""


_SMALL = Sizes((256, 192), (24, 40, 64, 192), 1, 3, 40, 1, (96, 64, 48), depth_only=False)
_LARGE = Sizes((512, 384), (48, 64, 96, 256), 2, 6, 72, 1, (192, 128, 64), depth_only=False)
_PAPER = Sizes((512, 512), (64, 128, 256, 512), 4, 4, 256, 4, (512, 256, 128), depth_only=True)
_TINY = Sizes((128, 128), (16, 24, 32, 64), 1, 1, 16, 1, (64, 32), depth_only=False)

PRESETS = {
    "cpu": Preset(_SMALL, Schedule(steps=4000, batch=8, learning_rate=3e-3), points=2500),
    "gpu": Preset(_LARGE, Schedule(steps=24_000, batch=32, learning_rate=1.5e-3), points=6000),
    "paper": Preset(_PAPER, Schedule(steps=250_000, batch=8, learning_rate=1e-4), points=8000),
    "tiny": Preset(_TINY, Schedule(steps=2000, batch=2, learning_rate=2e-3), points=2000),
}


def preset_of(sizes: Sizes) -> Preset:
    """The preset that networks of these sizes were trained with, else that of the shipped ones."""
    return next((preset for preset in PRESETS.values() if preset.sizes == sizes), PRESETS["gpu"])
