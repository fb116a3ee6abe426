"""The three history features, defined once for every store."""

import re
import time
from collections.abc import Iterator, Sequence
from datetime import date
from functools import lru_cache
from hashlib import blake2b
from math import nan
from typing import NamedTuple

import numpy as np

from blocksight.core.result import Subject
from blocksight.core.schema import HISTORY_FEATURES, FeatureMatrix
from blocksight.core.times import measurement_time
from blocksight_transformer.history.precedent import Precedent, SiteDay, find_precedent
from blocksight_transformer.history.store import HASH_BITS, RowCount, Store, Window
from blocksight_transformer.observation import Finding, Observation

NETWORK_DAYS, COUNTRY_DAYS, DOMAIN_DAYS = 30, 7, 30
MIN_COUNTRY_ROWS, MIN_DOMAIN_ROWS = 20, 3

_EPOCH = date(1970, 1, 1).toordinal()
_FIRST_DAY = date(2012, 1, 1).toordinal() - _EPOCH  # OONI has no earlier data.
_COUNTRY = re.compile(r"(?!ZZ)[A-Z]{2}", re.ASCII | re.IGNORECASE)
_NETWORK = re.compile(r"(?:AS)?0*([1-9]\d{0,9})", re.ASCII | re.IGNORECASE)
_NO_WINDOW = -1
# Stores keep hashes of these names.
_CONCLUSIVE, _UNSETTLED = "domain", "unsettled"
_LOCAL_MASK = (1 << HASH_BITS - 8) - 1


def is_unsettled(finding: Finding) -> bool:
    """Whether the row shows something that it cannot call a block by itself, and history may."""
    failed = finding.verdict == "unknown" and finding.probability is None and bool(finding.mechanism)
    return failed or finding.may_be_notice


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

    def precedents(self, observations: Sequence[Observation]) -> list[Precedent | None]:
        """For each row, whether its site stood blocked there on the days before. This records nothing."""
        windows: dict[Window, int] = {}
        asked = [_site_windows(observation.subject, windows) for observation in observations]
        totals = self._store.exchange([], list(windows)) if windows else []

        def days(positions: list[tuple[int, int]]) -> Iterator[SiteDay]:
            for conclusive, unsettled in positions:
                rows, blocked = totals[conclusive]
                yield SiteDay(blocked, rows - blocked, totals[unsettled][0])

        return [find_precedent(days(network), days(country)) for network, country in asked]

    def record(self, observations: Sequence[Observation]) -> int:
        """Record the rows without reading. Return how many have the clock and country that history needs."""
        entries = _Plan(observations).entries
        self._store.exchange(entries, [])
        return len(entries)

    def commit(self) -> None:
        self._store.commit()

    def close(self) -> None:
        self._store.close()


class _Place(NamedTuple):
    """Where a row was measured, as tallies name it."""

    region: int
    """The top bits of the country's keys: a report's rows then touch a few pages of the store."""
    country: str
    network: str | None

    def key(self, digest: int) -> int:
        return self.region | digest & _LOCAL_MASK

    def tally(self, name: str) -> int:
        return self.key(_hash(name))


class _Vantage(NamedTuple):
    """What the rows of one day and network have in common."""

    place: _Place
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
            subject, verdict = observation.subject, observation.finding.verdict
            day = _day(subject.measurement_start_time)
            key = (day, subject.probe_cc, subject.probe_asn)
            vantage = vantages.get(key) or vantages.setdefault(key, self._vantage(*key))
            if vantage is None or not observation.in_history:
                self.positions.append((_NO_WINDOW,) * 4)
                continue
            place, presence, tallies, anyone, network, country = vantage
            of_site = _site_tallies(_CONCLUSIVE, place, subject.domain)
            domain = self._window(of_site[0], day, DOMAIN_DAYS) if of_site else _NO_WINDOW
            self.positions.append((anyone, network, country, domain))
            # The evidence alone feeds the rates: a verdict would let history confirm itself.
            if verdict != "unknown":
                tallies = [*tallies, *of_site]
            elif is_unsettled(observation.finding):
                tallies = [*presence, *_site_tallies(_UNSETTLED, place, subject.domain)]
            else:
                tallies = presence
            identity = place.key(int.from_bytes(observation.content_identity or observation.identity))
            former = place.key(int.from_bytes(observation.identity))
            self.entries.append((day, identity, verdict == "blocked", tallies, former))

    def _vantage(self, day: int, probe_cc: str | None, probe_asn: str | None) -> _Vantage | None:
        if (place := _place(day, probe_cc, probe_asn)) is None:
            return None
        presence = [place.tally(f"any {place.country}")]
        anyone, network = self._window(presence[0], day, NETWORK_DAYS), _NO_WINDOW
        if place.network:
            presence.append(place.tally(f"network {place.network}"))
            network = self._window(presence[1], day, NETWORK_DAYS)
        rate = place.tally(f"country {place.country}")
        country = self._window(rate, day, COUNTRY_DAYS)
        return _Vantage(place, presence, [*presence, rate], anyone, network, country)

    def _window(self, tally: int, day: int, days: int) -> int:
        return self.windows.setdefault((tally, day, days), len(self.windows))


def _place(day: int, probe_cc: str | None, probe_asn: str | None) -> _Place | None:
    """None for a row whose clock or country history cannot use."""
    # A clock set to local time can be most of a day ahead.
    if not (_FIRST_DAY <= day <= time.time() // 86_400 + 1 and probe_cc and _COUNTRY.fullmatch(probe_cc)):
        return None
    country, asn = probe_cc.upper(), _NETWORK.fullmatch(probe_asn or "")
    return _Place(_hash(country) & ~_LOCAL_MASK, country, f"{country} {asn[1]}" if asn else None)


@lru_cache(maxsize=8192)
def _site_tallies(kind: str, place: _Place, domain: str | None) -> tuple[int, ...]:
    """The site's tally in the country, then on the network."""
    scopes = filter(None, (place.country, place.network)) if domain else ()
    return tuple(place.tally(f"{kind} {scope} {domain}") for scope in scopes)


def _site_windows(subject: Subject, windows: dict[Window, int]) -> list[list[tuple[int, int]]]:
    """For the network and the country: where each earlier day's two totals will be, newest first."""
    today = _day(subject.measurement_start_time)
    place = _place(today, subject.probe_cc, subject.probe_asn)
    scopes: list[list[tuple[int, int]]] = [[], []]
    if place is None:
        return scopes

    def position(tally: int, day: int) -> int:
        return windows.setdefault((tally, day, 1), len(windows))

    tallies = (_site_tallies(kind, place, subject.domain) for kind in (_CONCLUSIVE, _UNSETTLED))
    for days, conclusive, unsettled in zip(reversed(scopes), *tallies, strict=False):
        for day in range(today, today - DOMAIN_DAYS, -1):
            days.append((position(conclusive, day), position(unsettled, day)))
    return scopes


def _hash(name: str) -> int:
    digest = blake2b(name.encode("utf-8", "surrogatepass"), digest_size=8).digest()
    return int.from_bytes(digest) >> 64 - HASH_BITS


def _day(start_time: str | None) -> int:
    """The UTC day of a time as OONI writes it, or -1."""
    moment = measurement_time(start_time)
    return moment.toordinal() - _EPOCH if moment else -1
