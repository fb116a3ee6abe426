"""Counts the results by URL, network, day and kind, as columns of small numbers.

The page sums these cells for whatever the reader selects.
"""

import numpy as np
from numpy.typing import NDArray

from blocksight.analysis.database import Database

Column = NDArray[np.unsignedinteger]

_BATCH_ROWS = 250_000
# Sorting one number a result in NumPy takes a fraction of the time of grouping and sorting in DuckDB.
# Every row has its match, but LEFT keeps DuckDB from building a hash table of all the results.
_CELL_NUMBERS = """
    SELECT ((urls.id * {networks} + networks.id) * {days} + days.id) * {kinds} + kinds.id
    FROM page_results AS results
    JOIN page_urls AS urls USING (country, site, url)
    LEFT JOIN page_networks AS networks USING (country, network)
    LEFT JOIN page_days AS days ON days.day IS NOT DISTINCT FROM results.day
    LEFT JOIN page_kinds AS kinds USING (outcome, verdict, mechanism)
"""


def cell_columns(database: Database) -> dict[str, Column]:
    """`day`, `kind` and `count` have an entry for each cell.

    `site`, `url`, `network` and `cells` have one for each series, which is one URL on one network.
    """
    sizes = {
        name: database.rows(f"SELECT count(*) FROM page_{name}")[0][0]
        for name in ("networks", "days", "kinds")
    }
    numbers, count = _runs(_sorted_cell_numbers(database, sizes))
    kind, day = _take_last_digit(numbers, sizes["kinds"]), _take_last_digit(numbers, sizes["days"])
    series, cells = _runs(numbers)
    network = _take_last_digit(series, sizes["networks"])
    urls = database.connection.execute("SELECT site_id, shown_id FROM page_urls ORDER BY id").fetchnumpy()
    return {
        # Steps repeat far more than days do, so they compress better.
        "day": np.diff(day, prepend=day.dtype.type(0)),
        "kind": kind,
        "count": count,
        "site": narrowest(np.asarray(urls["site_id"])[series]),
        "url": narrowest(np.asarray(urls["shown_id"])[series]),
        "network": network,
        "cells": cells,
    }


def _sorted_cell_numbers(database: Database, sizes: dict[str, int]) -> NDArray[np.int64]:
    [(rows,)] = database.rows("SELECT coalesce(sum(measurements), 0) FROM page_sites")
    numbers, filled = np.empty(rows, np.int64), 0
    for batch in database.connection.sql(_CELL_NUMBERS.format(**sizes)).to_arrow_reader(_BATCH_ROWS):
        numbers[filled : filled + len(batch)] = batch[0].to_numpy()
        filled += len(batch)
    numbers.sort()
    return numbers


def _runs(numbers: NDArray[np.int64]) -> tuple[NDArray[np.int64], Column]:
    """The distinct values of sorted `numbers`, and how often each comes."""
    is_edge = np.ones(len(numbers) + 1, bool)
    is_edge[1:-1] = numbers[1:] != numbers[:-1]
    lengths = narrowest(np.diff(narrowest(np.flatnonzero(is_edge))))
    return numbers[is_edge[:-1]], lengths


def _take_last_digit(numbers: NDArray[np.int64], base: int) -> Column:
    """Changes `numbers` in place, to save memory."""
    digit = narrowest(numbers % base)
    numbers //= base
    return digit


def narrowest(numbers: NDArray[np.integer]) -> Column:
    return numbers.astype(np.min_scalar_type(numbers.max(initial=0)))
