"""The detector's one option."""

from blocksight.core.errors import InvalidInputError

DEFAULT_SENSITIVITY = 1.0
LEAST_SENSITIVITY, MOST_SENSITIVITY = 0.001, 10.0

_DEFAULT_ODDS = 20


def odds_for(sensitivity: float) -> float:
    """How much likelier than not a block must be before it is an incident."""
    if not LEAST_SENSITIVITY <= sensitivity <= MOST_SENSITIVITY:
        raise InvalidInputError(
            f"the sensitivity must be from {LEAST_SENSITIVITY:g} to {MOST_SENSITIVITY:g}, not {sensitivity:g}"
        )
    return _DEFAULT_ODDS / sensitivity
