import numpy as np
import pytest

PRIMARIES = {
    1: [(0.64, 0.33), (0.30, 0.60), (0.15, 0.06)],
    9: [(0.708, 0.292), (0.170, 0.797), (0.131, 0.046)],
    12: [(0.680, 0.320), (0.265, 0.690), (0.150, 0.060)],
}


def to_xyz(primaries):
    *columns, white = ([x / y, 1, (1 - x - y) / y] for x, y in [*PRIMARIES[primaries], (0.3127, 0.3290)])
    return np.transpose(columns) * np.linalg.solve(np.transpose(columns), white)


@pytest.fixture
def coded():
    """sRGB bytes as levels from 0 to 1 in a colour space of ITU-T H.273. HDR's white is 203 cd/m²."""

    def coded(rgb, primaries, transfer):
        light = np.where(rgb <= 10, rgb / 255 / 12.92, ((rgb / 255 + 0.055) / 1.055) ** 2.4)
        light = light @ (np.linalg.inv(to_xyz(primaries)) @ to_xyz(1)).T
        if transfer == 16:
            power = (light * 0.0203) ** 0.1593017578125
            return ((0.8359375 + 18.8515625 * power) / (1 + 18.6875 * power)) ** 78.84375
        if transfer == 18:
            scene = light * 0.203 * (light * 0.203 @ to_xyz(primaries)[1])[..., None] ** (-1 / 6)
            upper = 0.17883277 * np.log((12 * scene).clip(1) - 0.28466892) + 0.55991073
            return np.where(scene <= 1 / 12, (3 * scene) ** 0.5, upper)
        return np.where(light <= 0.0031308, 12.92 * light, 1.055 * light ** (1 / 2.4) - 0.055)

    return coded
