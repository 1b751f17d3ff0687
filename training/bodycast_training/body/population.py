"""The people whose shapes the open body learns, as settings of Anny."""

from dataclasses import dataclass

import numpy as np

_CHILDREN = 0.12
_YEARS = (3, 4, 11, 16, 18, 64, 90)
_ANNY_AGE = (0.16, 0.215, 0.415, 0.67, 0.77, 0.83, 0.93)
_STATURE = (0.96, 1.03, 1.44, 1.68, 1.7, 1.7, 1.7)

# Anny's local changes: mean and standard deviation. The spreads change each length by about 4%, and the
# means correct its limbs, of which the shins are long for real people and the rest short.
_CHANGES = {
    "measure-upperarm-length": (0.07, 0.2),
    "measure-lowerarm-length": (0.2, 0.2),
    "measure-upperleg-height": (0.1, 0.2),
    "measure-lowerleg-height": (-0.25, 0.27),
    "measure-napetowaist-dist": (0.0, 0.3),
    "measure-neck-height": (0.0, 0.25),
    "measure-shoulder-dist": (0.15, 0.3),
    "torso-scale-horiz": (0.0, 0.15),
    "hip-scale-horiz": (0.0, 0.25),
    "torso-scale-depth": (0.0, 0.25),
    "hip-scale-depth": (0.0, 0.15),
    "measure-bust-circ": (0.0, 0.25),
    "measure-hips-circ": (0.0, 0.25),
    "buttocks-volume": (0.0, 0.35),
}
_BELLY = ("stomach-pregnant", "measure-waist-circ")
_LIMBS = ("measure-upperarm-circ", "measure-thigh-circ", "measure-calf-circ", "measure-knee-circ")


@dataclass(frozen=True, eq=False)
class Population:
    """Every array has one value a person."""

    phenotypes: dict[str, np.ndarray]
    changes: dict[str, np.ndarray]
    statures: np.ndarray
    """Metres. People are scaled to these, because Anny's own height mostly stretches the thighs."""
    adult: np.ndarray


def draw(count: int, rng: np.random.Generator) -> Population:
    def normal(mean: float | np.ndarray, deviation: float | np.ndarray) -> np.ndarray:
        return mean + deviation * rng.standard_normal(count).clip(-3, 3)

    adult = np.arange(count) >= _CHILDREN * count
    years = np.where(adult, rng.triangular(18, 25, 85, count), rng.uniform(3, 16, count))
    grown = np.interp(years, (3, 12, 18), (0.3, 0.5, 1))
    female = np.arange(count) % 2
    tall = normal(0, 1)
    fat = rng.beta(1.6, 4, count) * grown
    ancestry = rng.dirichlet((4, 4, 4), count).T
    phenotypes = {
        "gender": np.abs(female - rng.uniform(0, 0.2, count)),
        "age": np.interp(years, _YEARS, _ANNY_AGE),
        "weight": normal(0.25 + 1.5 * fat, 0.08).clip(0, 1.2),
        "muscle": normal(0.62 - 0.1 * female - 0.5 * fat, 0.15).clip(0.05, 1),
        "height": 0.42 + 0.03 * tall,
        "cupsize": normal(0.15 + 0.25 * female, 0.05),
        "firmness": np.full(count, 0.9),
        **dict(zip(("african", "asian", "caucasian"), ancestry, strict=True)),
    }
    changes = {name: normal(*spread) for name, spread in _CHANGES.items()}
    changes |= dict.fromkeys(_BELLY, normal(fat - 0.25 - 0.1 * female, 0.15 + 0.3 * fat).clip(-1, 0.7))
    changes |= dict.fromkeys(_LIMBS, normal(0, 0.25))
    dimorphism = np.interp(years, (12, 18), (0, 0.038)) * (1 - 2 * female)
    statures = np.interp(years, _YEARS, _STATURE) * (1 + dimorphism + 0.05 * tall)
    return Population(
        phenotypes, {f"{name}-incr": grown * values for name, values in changes.items()}, statures, adult
    )
