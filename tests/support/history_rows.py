"""Rows whose results depend on history, and so on the order in which they are read."""

import json
import random
from datetime import datetime

from blocksight_training.simulate import simulate
from blocksight_transformer.example import EXAMPLE_MEASUREMENT


def rows_with_a_past(count, countries):
    """Out of time order over four days. Every fourth is of one blocked site, whose past the model heeds."""
    chance = random.Random(0)
    return [
        json.loads(row.document if number % 4 else EXAMPLE_MEASUREMENT)
        | {
            "measurement_uid": None,
            "probe_cc": chance.choice(countries),
            "measurement_start_time": str(datetime(2026, 1, chance.randint(1, 4), 10, *divmod(number, 60))),
        }
        for number, row in enumerate(simulate(count, seed=4))
    ]
