"""The three history features, defined once for every store."""

import re
import time
from collections.abc import Sequence
from datetime import UTC, date, datetime
from hashlib import blake2b
from math import nan

import numpy as np

from blocksight_core.schema import HISTORY_FEATURES, FeatureMatrix
from blocksight_transformer.history.store import HASH_BITS, Entry, Store, Window
from blocksight_transformer.observation import Observation, Signal

NETWORK_DAYS, COUNTRY_DAYS, DOMAIN_DAYS = 30, 7, 30
MIN_COUNTRY_ROWS, MIN_DOMAIN_ROWS = 20, 3

_EPOCH = date(1970, 1, 1).toordinal()
_FIRST_DAY = date(2012, 1, 1).toordinal() - _EPOCH  # OONI has no earlier data.
_COUNTRY = re.compile(r"(?!ZZ)[A-Z]{2}", re.ASCII | re.IGNORECASE)
_NETWORK = re.compile(r"(?:AS)?0*([1-9]\d{0,9})", re.ASCII | re.IGNORECASE)
_NO_WINDOW = -1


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

    def close(self) -> None:
        self._store.close()


class _Plan:
    """What a batch writes and reads, with each distinct window asked for once."""

    def __init__(self, observations: Sequence[Observation]) -> None:
        self.entries: list[Entry] = []
        self.windows: dict[Window, int] = {}
        self.positions: list[tuple[int, int, int, int]] = []
        self._names: dict[str, int] = {}
        # A clock set to local time can be most of a day ahead.
        tomorrow = int(time.time()) // 86_400 + 1
        for observation in observations:
            subject = observation.subject
            day = _day(subject.measurement_start_time)
            if _FIRST_DAY <= day <= tomorrow and subject.probe_cc and _COUNTRY.fullmatch(subject.probe_cc):
                self._add(observation, day, subject.probe_cc.upper())
            else:
                self.positions.append((_NO_WINDOW,) * 4)

    def _add(self, observation: Observation, day: int, country_code: str) -> None:
        subject, signal = observation.subject, observation.finding.signal
        presence: list[int] = []
        rates: list[int] = []
        network = domain = _NO_WINDOW
        anyone = self._window(f"any {country_code}", day, NETWORK_DAYS, presence)
        if asn := _NETWORK.fullmatch(subject.probe_asn or ""):
            network = self._window(f"network {country_code} {asn[1]}", day, NETWORK_DAYS, presence)
        country = self._window(f"country {country_code}", day, COUNTRY_DAYS, rates)
        if subject.domain:
            domain = self._window(f"domain {country_code} {subject.domain}", day, DOMAIN_DAYS, rates)
        self.positions.append((anyone, network, country, domain))
        # The evidence alone feeds the rates: a verdict would let history confirm itself.
        tallies = presence if signal is Signal.INCONCLUSIVE else presence + rates
        self.entries.append((day, _shorten(observation.identity), signal is Signal.DIVERGED, tallies))

    def _window(self, name: str, day: int, days: int, tallies: list[int]) -> int:
        tally = self._names.get(name)
        if tally is None:
            digest = blake2b(name.encode(errors="surrogatepass"), digest_size=8).digest()
            tally = self._names[name] = _shorten(digest)
        tallies.append(tally)
        return self.windows.setdefault((tally, day, days), len(self.windows))


def _shorten(digest: bytes) -> int:
    return int.from_bytes(digest) & ((1 << HASH_BITS) - 1)


def _day(start_time: str | None) -> int:
    """The UTC day of a time as OONI writes it, or -1."""
    try:
        moment = datetime.fromisoformat(start_time or "")
        return (moment.astimezone(UTC) if moment.tzinfo else moment).toordinal() - _EPOCH
    except (ValueError, OverflowError):
        return -1
