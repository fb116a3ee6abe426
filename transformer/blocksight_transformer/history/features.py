"""The three history features, defined once for every store."""

import re
import time
from collections.abc import Sequence
from datetime import date
from hashlib import blake2b
from math import nan
from typing import NamedTuple

import numpy as np

from blocksight.core.schema import HISTORY_FEATURES, FeatureMatrix
from blocksight.core.times import measurement_time
from blocksight_transformer.history.store import HASH_BITS, RowCount, Store, Window
from blocksight_transformer.observation import Observation, Signal

NETWORK_DAYS, COUNTRY_DAYS, DOMAIN_DAYS = 30, 7, 30
MIN_COUNTRY_ROWS, MIN_DOMAIN_ROWS = 20, 3

_EPOCH = date(1970, 1, 1).toordinal()
_FIRST_DAY = date(2012, 1, 1).toordinal() - _EPOCH  # OONI has no earlier data.
_COUNTRY = re.compile(r"(?!ZZ)[A-Z]{2}", re.ASCII | re.IGNORECASE)
_NETWORK = re.compile(r"(?:AS)?0*([1-9]\d{0,9})", re.ASCII | re.IGNORECASE)
_NO_WINDOW = -1
_LOCAL_MASK = (1 << HASH_BITS - 8) - 1
_INCONCLUSIVE, _DIVERGED = Signal.INCONCLUSIVE, Signal.DIVERGED


class History:
    """Threads can share one."""

    def __init__(self, store: Store) -> None:
        self._store = store

    def exchange(self, observations: Sequence[Observation]) -> FeatureMatrix:
        """Record the rows, then return each one's `HISTORY_FEATURES` from the days before its own.

        Recording comes first, so that a batch that spans days gets the same answer when it is retried.
        """
        plan = _Plan(observations)
        totals = self._store.exchange(plan.entries, list(plan.windows)) if plan.entries else []
        totals.append((0, 0))  # What _NO_WINDOW points at.
        features: list[float] = []
        for anyone, network, country, domain in plan.positions:
            country_rows, country_blocked = totals[country]
            domain_rows, domain_blocked = totals[domain]
            features += (
                totals[network][0] > 0 if network != _NO_WINDOW and totals[anyone][0] else nan,
                country_blocked / country_rows if country_rows >= MIN_COUNTRY_ROWS else nan,
                domain_blocked / domain_rows if domain_rows >= MIN_DOMAIN_ROWS else nan,
            )
        return np.array(features, np.float32).reshape(-1, len(HISTORY_FEATURES))

    def record(self, observations: Sequence[Observation]) -> int:
        """Record the rows without reading. Return how many have the clock and country that history needs."""
        entries = _Plan(observations).entries
        self._store.exchange(entries, [])
        return len(entries)

    def commit(self) -> None:
        self._store.commit()

    def close(self) -> None:
        self._store.close()


class _Vantage(NamedTuple):
    """What the rows of one day and network have in common."""

    country_code: str
    region: int
    """The top bits of the country's keys: a report's rows then touch a few pages of the store."""
    presence: list[int]
    """The tallies that every row adds to."""
    tallies: list[int]
    """Those and the country's rate, which a conclusive row adds to."""
    anyone: int
    network: int
    country: int


class _Plan:
    """What a batch writes and reads, with each distinct window asked for once."""

    def __init__(self, observations: Sequence[Observation]) -> None:
        self.entries: list[RowCount] = []
        self.windows: dict[Window, int] = {}
        self.positions: list[tuple[int, int, int, int]] = []
        vantages: dict[tuple[int, str | None, str | None], _Vantage | None] = {}
        for observation in observations:
            subject, signal = observation.subject, observation.finding.signal
            day = _day(subject.measurement_start_time)
            key = (day, subject.probe_cc, subject.probe_asn)
            vantage = vantages.get(key) or vantages.setdefault(key, self._vantage(*key))
            if vantage is None or not observation.in_history:
                self.positions.append((_NO_WINDOW,) * 4)
                continue
            country_code, region, presence, tallies, anyone, network, country = vantage
            domain = _NO_WINDOW
            if subject.domain:
                tallies = tallies.copy()
                domain = self._window(
                    region, f"domain {country_code} {subject.domain}", day, DOMAIN_DAYS, tallies
                )
            self.positions.append((anyone, network, country, domain))
            # The evidence alone feeds the rates: a verdict would let history confirm itself.
            if signal is _INCONCLUSIVE:
                tallies = presence
            identity = region | int.from_bytes(observation.identity) & _LOCAL_MASK
            self.entries.append((day, identity, signal is _DIVERGED, tallies))

    def _vantage(self, day: int, probe_cc: str | None, probe_asn: str | None) -> _Vantage | None:
        # A clock set to local time can be most of a day ahead.
        if not (_FIRST_DAY <= day <= time.time() // 86_400 + 1 and probe_cc and _COUNTRY.fullmatch(probe_cc)):
            return None
        country_code, network = probe_cc.upper(), _NO_WINDOW
        region = _hash(country_code) & ~_LOCAL_MASK
        presence: list[int] = []
        anyone = self._window(region, f"any {country_code}", day, NETWORK_DAYS, presence)
        if asn := _NETWORK.fullmatch(probe_asn or ""):
            network = self._window(region, f"network {country_code} {asn[1]}", day, NETWORK_DAYS, presence)
        tallies = presence.copy()
        country = self._window(region, f"country {country_code}", day, COUNTRY_DAYS, tallies)
        return _Vantage(country_code, region, presence, tallies, anyone, network, country)

    def _window(self, region: int, name: str, day: int, days: int, tallies: list[int]) -> int:
        """Add the named tally to `tallies`, and return its window's position."""
        tally = region | _hash(name) & _LOCAL_MASK
        tallies.append(tally)
        return self.windows.setdefault((tally, day, days), len(self.windows))


def _hash(name: str) -> int:
    digest = blake2b(name.encode("utf-8", "surrogatepass"), digest_size=8).digest()
    return int.from_bytes(digest) >> 64 - HASH_BITS


def _day(start_time: str | None) -> int:
    """The UTC day of a time as OONI writes it, or -1."""
    moment = measurement_time(start_time)
    return moment.toordinal() - _EPOCH if moment else -1
