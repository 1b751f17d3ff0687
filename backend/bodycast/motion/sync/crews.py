"""From lags between pairs of views to one offset for each."""

from collections.abc import Callable
from itertools import combinations

Crew = dict[int, int]
"""Views that are placed against each other, and the ticks by which each must be delayed."""
Link = tuple[float, int]
"""How sure it is, and the ticks by which the second crew must be delayed to join the first."""


def join(crews: list[Crew], link: Callable[[Crew, Crew], Link | None]) -> list[Crew]:
    """Joins the two crews with the surest link, again and again."""
    left = dict(enumerate(crews))
    links = {(a, b): link(left[a], left[b]) for a, b in combinations(left, 2)}
    while found := [(each, a, b) for (a, b), each in links.items() if each and a in left and b in left]:
        (_, delay), a, b = max(found)
        joined = left.pop(a) | {view: own + delay for view, own in left.pop(b).items()}
        # Its first view stays where it is.
        joined = {view: joined[view] - joined[min(joined)] for view in sorted(joined)}
        links |= {(a, other): link(joined, crew) for other, crew in left.items()}
        links = {pair: each for pair, each in links.items() if pair[1] != a}
        left[a] = joined
    return sorted(left.values(), key=min)
