"""Chooses a MakeHuman body and what it wears."""

import numpy as np

from bodycast_training.people.figure import Figure, Kind
from bodycast_training.people.makehuman import MakeHuman, Physique

HELD_OUT = {"male_casualsuit03", "male_casualsuit06", "female_casualsuit02", "f_dress_03"}
"""Outfits that are worn only for evaluation."""

_SUITS = [f"male_casualsuit0{n}" for n in range(1, 7)] + ["male_elegantsuit01", "male_worksuit01"]
_WOMENS_SUITS = [
    *(f"f_dress_0{n}" for n in range(1, 5)),
    *("female_casualsuit01", "female_casualsuit02", "female_elegantsuit01", "female_sportsuit01"),
    *("f_beach_dress_01", "tubedress", "asymmetric_tunic_and_sash"),
]
_TOPS = ["short_tail_camo_tee", "tank_top_01"]
_WOMENS_TOPS = [*_TOPS, "vnecktop", "tubetop", "sleeveless", "spaghetti-top", "female_top_01", "coat"]
_BOTTOMS = ["m_trousers_01", "shortjeans", "tightjeans"]
_WOMENS_BOTTOMS = [*_BOTTOMS, "tightjeans", "jeansskirt", "miniskirt"]
_SHOES = [f"shoes0{n}" for n in range(1, 7)] + ["winterboots", "biker_boots"]
_HATS = ["fedora01", "fishing_hat_01", "knitted_hat_01", "patrol_cap", "pith_helmet"]
_HAIR = ["short01", "short02", "short03", "short04", "afro01"]
_WOMENS_HAIR = ["bob01", "bob02", "braid01", "ponytail01", "long01", "long01", "afro01", "short03"]


def _outfit(rng: np.random.Generator, woman: bool, child: bool, held_out: bool) -> list[str]:
    suits = _WOMENS_SUITS + _SUITS[: 0 if held_out else 4] if woman else _SUITS
    if held_out or child or rng.random() < (0.6 if woman else 0.85):
        return [rng.choice([suit for suit in suits if (suit in HELD_OUT) == held_out])]
    return [rng.choice(_WOMENS_TOPS if woman else _TOPS), rng.choice(_WOMENS_BOTTOMS if woman else _BOTTOMS)]


def dressed_person(maker: MakeHuman, rng: np.random.Generator, child: bool, held_out: bool) -> Figure:
    """A random clothed person. A child has a neutral build and an adult's size until it is reshaped."""
    woman = rng.random() < 0.58
    body = Physique(
        male=rng.uniform(0.55, 0.7) if child else abs((not woman) - rng.uniform(0, 0.15)),
        age=0 if child else rng.random() ** 2,
        muscle=0.2 if child else rng.beta(3, 3),
        weight=rng.beta(1.6, 1.3),
        races=rng.dirichlet([0.35, 0.4, 0.6]),
    )
    items: dict[str, Kind] = {"eyes/low-poly": "scan", f"eyebrows/eyebrow{rng.integers(1, 13):03}": "hair"}
    for garment in _outfit(rng, woman and not child, child, held_out):
        items[f"clothes/{garment}"] = "cloth"
    for choices, odds in (_SHOES, 0.8 if woman else 0.95), (_HATS, 0.12), (["glasses"], 0.12):
        if rng.random() < odds:
            items[f"clothes/{rng.choice(choices)}"] = "gear"
    if woman or rng.random() < 0.92:
        items[f"hair/{rng.choice(_WOMENS_HAIR if woman else _HAIR)}"] = "hair"
    return maker.build(body, items)
