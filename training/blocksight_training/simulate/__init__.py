"""Raw OONI-format measurements of an invented world, in which it is known what is censored."""

import random
from collections.abc import Iterator
from datetime import timedelta
from typing import NamedTuple

import msgspec

from blocksight_training.simulate.render import render
from blocksight_training.simulate.visit import visit
from blocksight_training.simulate.world import DAYS, FIRST_DAY, build_world


class Simulated(NamedTuple):
    document: bytes
    censored: bool
    mechanism: str


def simulate(rows: int, seed: int) -> Iterator[Simulated]:
    """In time order, spread evenly over the world's eight weeks."""
    chance = random.Random(seed)
    world = build_world(chance, rows)
    for row in range(rows):
        elapsed = timedelta(days=DAYS * row / rows)
        network, site = chance.choice(world.networks), chance.choice(world.sites)
        record = visit(chance, network, site, world.block_on(network, site, elapsed.days))
        document = render(chance, record, network, FIRST_DAY + elapsed, row)
        yield Simulated(msgspec.json.encode(document), bool(record.mechanism), record.mechanism)
