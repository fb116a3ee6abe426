"""How far a measured share can be trusted."""

from math import sqrt
from statistics import NormalDist

_Z = NormalDist().inv_cdf(0.975)


def wilson(share: float, rows: float) -> tuple[float, float]:
    """Wilson's 95% interval. With weights, `rows` is the effective number."""
    centre = (share * rows + _Z**2 / 2) / (rows + _Z**2)
    reach = _Z * sqrt(share * (1 - share) * rows + _Z**2 / 4) / (rows + _Z**2)
    return max(0.0, centre - reach), min(1.0, centre + reach)
