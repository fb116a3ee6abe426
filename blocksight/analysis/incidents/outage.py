"""Finds the times in which measurements stop arriving from a country or from some of its networks."""

from math import log, sqrt

import msgspec

from blocksight.analysis.incidents.volume import BACK_SHARE, Place
from blocksight.analysis.incidents.votes import DAY, HOUR, Mark, Vote

# Every place is tested every hour, so an outage needs far longer odds than a block.
_EXTRA_SURPRISE = 7.0
# Enough to show that a place is still dark.
SOME_SURPRISE = 4.0
# Where devices cannot be told apart, a small network's reports may all come from one.
_LARGE_SHARE = 0.2
# A shutdown that comes back each night is one outage.
_BACK_FOR = DAY
# After this long, whatever still reports is the place's new level.
_NEW_NORMAL = 28 * DAY
_PROFILE_MEMORY, _PROFILE_PRIOR = 0.95, 6.0


class Outage(msgspec.Struct):
    detected: int
    began: int
    whole_country: bool
    networks: dict[str, Mark | None]
    """The busiest first, each with its last measurement before."""
    last_heard: Mark | None
    seen: float
    expected: float
    dark_until: int
    back: Mark | None = None
    """The first measurement since it was last dark."""
    seen_since: float = 0.0
    expected_since: float = 0.0
    ended: int | None = None
    is_abandoned: bool = False


class Volume(msgspec.Struct):
    """One country's reports."""

    country: Place = msgspec.field(default_factory=Place)
    networks: dict[str, Place] = {}
    profile: list[float] = msgspec.field(default_factory=lambda: [0.0] * 24)
    """The reports in each hour of the day, lately."""
    outages: list[Outage] = []
    last_usual: int = 0
    """The last hour in which probes reported and the count was not low."""

    def hear(self, vote: Vote) -> None:
        self.country.hear(vote)
        if vote.network not in self.networks:
            self.networks[vote.network] = Place()
        self.networks[vote.network].hear(vote)

    def close_hour(self, start: int) -> None:
        hour = start % DAY // HOUR
        near = self.profile[hour - 1] / 2 + self.profile[hour] + self.profile[(hour + 1) % 24] / 2
        share = (near / 2 + _PROFILE_PRIOR) / (sum(self.profile) + 24 * _PROFILE_PRIOR)
        places = [self.country, *self.networks.values()]
        for place in places:
            place.close_hour(start, share, self.country)
        if self.country.this_hour >= max(BACK_SHARE * self.country.level * share, 1):
            self.last_usual = start
        for outage in self.outages:
            if outage.ended is None and not outage.is_abandoned:
                self._follow(outage, start + HOUR, share)
        if not self.country.is_dark:
            self.profile[hour] += self.country.this_hour
        for place in places:
            place.open_hour()
        if hour == 23:
            self.profile = [count * _PROFILE_MEMORY for count in self.profile]
            for place in places:
                place.close_day()
            self.networks = {name: place for name, place in self.networks.items() if any(place.days)}

    def excuse(self) -> None:
        """The silence so far was not this country's."""
        for place in (self.country, *self.networks.values()):
            place.deficit = None

    def dark_places(self, now: int, odds: float) -> list[Place]:
        """The country, or those of its networks, that have just been found dark."""
        enough = log(odds) + _EXTRA_SURPRISE
        if self.country.is_dark:
            return []
        if self.country.surprise(now) >= enough:
            return [self.country]
        watched = [
            place
            for place in self.networks.values()
            if place.level
            and (place.top_share is not None or place.level >= _LARGE_SHARE * self.country.level)
        ]
        # Among many networks some are always quiet, so each pays for being picked: the smaller, the more.
        total = sum(place.level for place in watched)
        tolls = [(place, log(total / place.level)) for place in watched if place.deficit]
        quiet = [(place, toll) for place, toll in tolls if place.surprise(now) > toll + 1]
        quiet_level = sum(place.level for place, _ in quiet)
        surprises = [(p.surprise(now, self._exposure(p, quiet_level)) - toll, p) for p, toll in quiet]
        dark = [(surprise, place) for surprise, place in surprises if surprise > 1 and not place.is_dark]
        joining = any(now - outage.detected <= DAY and outage.ended is None for outage in self.outages)
        needed = SOME_SURPRISE if joining else enough
        return [place for _, place in dark] if sum(surprise for surprise, _ in dark) >= needed else []

    def declare(self, dark: list[Place], now: int) -> None:
        """Places that go dark within a day of each other are one outage."""
        whole = dark[0] is self.country
        deficits = [place.deficit for place in dark if place.deficit]
        outage = next((o for o in self.outages if o.ended is None and now - o.detected <= DAY), None)
        if outage is None:
            marks = [each.last_heard for each in deficits if each.last_heard]
            # Each place was last heard some time before it went dark, so the latest is the closest.
            began = max(marks).time if marks else max(each.since for each in deficits)
            outage = Outage(now, began, whole, {}, max(marks, default=None), 0, 0, now)
            self.outages.append(outage)
        if whole:
            outage.whole_country, outage.seen, outage.expected = True, 0, 0
        outage.seen += sum(each.seen for each in deficits)
        outage.expected += sum(each.expected for each in deficits)
        chosen = set(map(id, dark))
        for name, place in sorted(self.networks.items(), key=lambda each: (-sum(each[1].days), each[0])):
            if id(place) in chosen or (whole and not place.is_dark):
                outage.networks[name] = place.deficit.last_heard if place.deficit else place.last_heard
                place.is_dark, place.deficit = True, None
        if whole:
            self.country.is_dark, self.country.deficit = True, None

    def _exposure(self, place: Place, quiet_level: float) -> float:
        """A network's share of a fall in the whole country is no outage of that network."""
        if place.deficit is None or not self.country.level:
            return 1.0
        others = max(1 - quiet_level / self.country.level, 0)
        seen = place.deficit.country_seen - place.deficit.seen
        expected = others * place.deficit.country_expected
        return min((seen + sqrt(expected) + 1) / (expected + 1), 1)

    def _follow(self, outage: Outage, now: int, share_of_day: float) -> None:
        own = [self.networks[name] for name in outage.networks if name in self.networks]
        places = [self.country] if outage.whole_country else own
        outage.seen_since += sum(place.this_hour for place in places)
        outage.expected_since += sum(place.level for place in places) * share_of_day
        outage.back = outage.back or min((p.first_heard for p in places if p.first_heard), default=None)
        # A first relapse must be as clear as its size allows, or a quiet night would be one.
        relapsed = sum(place.surprise(now) for place in places) >= SOME_SURPRISE + log(len(places) or 1)
        if relapsed or outage.seen_since < BACK_SHARE * outage.expected_since or not outage.back:
            outage.seen += outage.seen_since
            outage.expected += outage.expected_since
            outage.dark_until, outage.back, outage.seen_since, outage.expected_since = now, None, 0, 0
        elif now - outage.dark_until >= _BACK_FOR:
            outage.ended = now
        outage.is_abandoned = outage.ended is None and now - outage.detected >= _NEW_NORMAL
        for place in (*places, *own):
            if outage.ended or outage.is_abandoned:
                place.is_dark, place.deficit = False, None
                if outage.is_abandoned:
                    place.days, place.level = [], 0.0
            elif relapsed or outage.dark_until == now:
                place.deficit = None
