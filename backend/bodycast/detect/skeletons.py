"""What each keypoint is, in every skeleton that Bodycast reads."""


def _both(*parts: str) -> list[str]:
    return [f"{side}_{part}" for part in parts for side in ("left", "right")]


def _one(side: str, *parts: str) -> list[str]:
    return [f"{side}_{part}" for part in parts]


LIMBS = _both("shoulder", "elbow", "wrist", "hip", "knee", "ankle")
"""The 12 keypoints that every skeleton has."""
_COCO = ["nose", *_both("eye", "ear"), *LIMBS]
_ARM, _LEG, _FOOT = ("shoulder", "elbow", "wrist"), ("hip", "knee", "ankle"), ("big_toe", "small_toe", "heel")
_EYE = "eye_inner", "eye", "eye_outer"

SKELETONS = {
    "blazepose": [
        *("nose", *_one("left", *_EYE), *_one("right", *_EYE), *_both("ear", "mouth")),
        *_both(*_ARM, "pinky", "index", "thumb", *_LEG, "heel", "toe"),
    ],
    "body25": [
        *("nose", "mid_shoulder", *_one("right", *_ARM), *_one("left", *_ARM)),
        *("mid_hip", *_one("right", *_LEG), *_one("left", *_LEG)),
        *("right_eye", "left_eye", "right_ear", "left_ear", *_one("left", *_FOOT), *_one("right", *_FOOT)),
    ],
    "body25b": [*_COCO, "upper_neck", "head_top", *_one("left", *_FOOT), *_one("right", *_FOOT)],
    "coco17": _COCO,
    "halpe26": [*_COCO, "head_top", "neck", "mid_hip", *_both(*_FOOT)],
}


def indices(skeleton: str, names: list[str]) -> list[int]:
    return [SKELETONS[skeleton].index(name) for name in names]


def mirrored(skeleton: str) -> list[int]:
    """For each keypoint, its twin on the other side, or itself."""
    other = {"left": "right", "right": "left"}
    split = (name.partition("_") for name in SKELETONS[skeleton])
    return indices(skeleton, [other.get(side, side) + gap + part for side, gap, part in split])
