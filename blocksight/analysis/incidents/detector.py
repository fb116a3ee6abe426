"""The detector: it reads votes in the order of time, and its state can be saved between any two."""

import msgspec

from blocksight.analysis.database import Database
from blocksight.analysis.database.partitions import Skipped
from blocksight.analysis.incidents.country import Country
from blocksight.analysis.incidents.outage import SOME_SURPRISE
from blocksight.analysis.incidents.votes import DAY, HOUR, moment, read_votes

END_OF_TIME = 2**35

# Old results with so long a gap in every country are files of different periods.
_MISSING_FILES, _LONGEST_SHUTDOWN = 14 * DAY, 120 * DAY
_SHORTEST_OUTAGE = 2 * HOUR
# A country with fewer reports a day is too quiet to show whether OONI is receiving any.
_SIZEABLE_LEVEL = 12
# A few rows can be dated anyhow. The results reach as far as this many lie close together.
_TRUSTED_VOTES, _CLOSE_TOGETHER = 20, 7 * DAY


class Reach(msgspec.Struct):
    """How far some results go."""

    latest: list[int] = []
    trusted: int = 0
    newest: int = 0

    def add(self, times: list[int]) -> None:
        self.latest = (self.latest + times)[-_TRUSTED_VOTES:]
        first, last = self.latest[0], self.latest[-1]
        if last - first <= _CLOSE_TOGETHER:
            self.trusted = first
        # Twice as far as the pace of the first quarter would lead.
        near = first + DAY + 8 * (self.latest[len(self.latest) // 4] - first)
        self.newest = max(time for time in self.latest if time <= near)


class Detector(msgspec.Struct):
    odds: float
    hour: int = 0
    """The start of the hour that is open."""
    countries: dict[str, Country] = {}
    reach: dict[str, Reach] = {}
    """By country."""
    silences: list[tuple[int, int | None]] = []
    network_names: dict[str, str] = {}
    app_tests: dict[str, str] = {}

    def read(self, database: Database, since: int = 0, until: int = END_OF_TIME, present: int = 0) -> None:
        """`present` is given for a watcher of current data."""
        period = f"epoch(time) >= {since} AND epoch(time) < {until}"
        self.network_names |= database.rows(f"""
            SELECT network, arg_max(network_name, (time, network_name)) FROM context
            WHERE network_name != '' AND {period} GROUP BY ALL
        """)
        self.app_tests |= database.rows("SELECT site, min(test_name) FROM context WHERE is_app GROUP BY ALL")
        times: dict[str, list[int]] = {}
        for vote in read_votes(database, since, until):
            if vote.time >= self.hour + HOUR:
                self._extend_reach(times)
                self.advance(vote.time, present, database.skipped)
            if vote.country not in times:
                times[vote.country] = []
                self.countries.setdefault(vote.country, Country(vote.country))
            times[vote.country].append(vote.time)
            self.countries[vote.country].add(vote, self.odds)
        self._extend_reach(times)

    def advance(self, now: int, present: int, skipped: Skipped | None = None) -> None:
        """Close the hours that were over by `now`."""
        watched = present and present - self.hour <= _LONGEST_SHUTDOWN
        if not self.countries or (now - self.hour > _MISSING_FILES and not watched):
            for country in self.countries.values():
                country.close_hour(self.hour)
                country.volume.excuse()
            self.hour = now - now % HOUR
        while self.hour + HOUR <= now:
            for country in self.countries.values():
                country.close_hour(self.hour)
            self.hour += HOUR
            self._look_for_outages(self.hour, skipped or Skipped())

    def save(self) -> bytes:
        countries = {code: country.packed() for code, country in self.countries.items()}
        return msgspec.msgpack.encode(msgspec.structs.replace(self, countries=countries))

    def forget_the_past(self) -> None:
        """Drop what is over, once it has been told."""
        self.silences = [(began, ended) for began, ended in self.silences if ended is None]
        for country in self.countries.values():
            country.over = []
            country.volume.outages = [each for each in country.volume.outages if each.ended is None]

    def _extend_reach(self, times: dict[str, list[int]]) -> None:
        for code, own in times.items():
            self.reach.setdefault(code, Reach()).add(own)
        times.clear()

    def _look_for_outages(self, now: int, skipped: Skipped) -> None:
        volumes = [country.volume for code, country in self.countries.items() if code != "ZZ"]
        sizeable = [
            each for each in volumes if each.country.level >= _SIZEABLE_LEVEL and not each.country.is_dark
        ]
        last_usual = max((each.last_usual for each in sizeable), default=now)
        if self.silences and self.silences[-1][1] is None:
            for volume in volumes:
                volume.excuse()
            if last_usual >= now - HOUR or skipped.heard(moment(now - HOUR), moment(now - 1)):
                self.silences[-1] = self.silences[-1][0], now - HOUR
            return
        for volume in volumes:
            if not (dark := volume.dark_places(now, self.odds)):
                continue
            others = [each for each in sizeable if each is not volume]
            since = max(place.deficit.since for place in dark if place.deficit)
            if now - since < _SHORTEST_OUTAGE:
                continue
            # Others must have reported in the later half of the silence, or it may be OONI's or ours.
            middle = (since + now) // 2
            witnesses = others if dark[0] is volume.country else [*others, volume]
            was_busy = all(skipped.heard(*[moment(since - back * HOUR)] * 2) for back in range(1, 4))
            if (
                not (others or was_busy)
                or any(each.last_usual + HOUR > middle for each in witnesses)
                or skipped.heard(moment(middle), moment(now - 1))
            ):
                volume.declare(dark, now)
            elif was_busy or sum(each.country.surprise(now) for each in others) >= SOME_SURPRISE:
                self.silences.append((last_usual + HOUR, None))
                return
