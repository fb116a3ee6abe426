"""Splits by site and by time, so that no row is judged by a model that has seen its site or its day."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from blocksight.core.hosts import registered_domain
from blocksight_training.examples import Examples

HELD_OUT_FOLDS = 3
EARLY_SHARE = 0.7
UNDATED = 0


class Split(NamedTuple):
    learn: NDArray[np.bool_]
    test: NDArray[np.bool_]


def sites_of(domains: Iterable[str | None]) -> NDArray[np.str_]:
    """The registered domain of each host, so that `www.example.org` goes where `example.org` goes."""
    hosts = [domain or "" for domain in domains]
    sites = {host: registered_domain(host) for host in set(hosts)}
    return np.array([sites[host] for host in hosts], np.str_)


def first_test_day(days: NDArray[np.int64]) -> int | None:
    """The day that leaves about `EARLY_SHARE` of the rows before it; None if all are from one day."""
    distinct, counts = np.unique(days[days != UNDATED], return_counts=True)
    if len(distinct) < 2:
        return None
    share_before = np.cumsum(counts)[:-1] / counts.sum()
    return int(distinct[1 + np.abs(share_before - EARLY_SHARE).argmin()])


def splits(examples: Examples, days: NDArray[np.int64], seed: int) -> Iterator[Split]:
    """Test each group of sites on its late days, after learning from the other sites' early days."""
    cut = first_test_day(days)
    everything = np.ones(len(days), np.bool_)
    early, late = (everything, everything) if cut is None else ((days != UNDATED) & (days < cut), days >= cut)
    folds = deal_sites(examples, HELD_OUT_FOLDS, np.random.default_rng(seed))
    for fold in np.unique(folds[late]):
        yield Split(early & (folds != fold), late & (folds == fold))


def deal_sites(examples: Examples, folds: int, random: np.random.Generator) -> NDArray[np.int64]:
    """Deal sites to folds in turn, so that those with censored rows, and those without, are spread evenly."""
    sites, site_of_row = np.unique(examples.sites, return_inverse=True)
    has_censored = np.bincount(site_of_row, examples.censored) > 0
    has_clean = np.bincount(site_of_row, ~examples.censored) > 0
    order = np.lexsort((random.permutation(len(sites)), has_censored.astype(int) - has_clean))
    fold_of_site = np.empty(len(sites), np.int64)
    fold_of_site[order] = np.arange(len(sites)) % folds
    return fold_of_site[site_of_row]
