"""Follows a block that has been found: which networks take part, and whether it is over."""

from collections import defaultdict
from math import log
from typing import NamedTuple

import msgspec

from blocksight.analysis.incidents.onset import Past
from blocksight.analysis.incidents.votes import DAY, HOUR, OK, Mark, Vote

# A lead of blocked votes over clean ones, or the reverse, that chance rarely gives.
_CLEAR_LEAD = 5
# A block that had stopped is back at this lead.
_RELAPSE_LEAD = 2.5
# A network's say grows with its lead, up to this many.
_FULL_LEAD = 12
# How long the site must load. A block that has paused before may skip a whole day.
_CLEAN_FOR, _CLEAN_AFTER_PAUSES, _PAUSE = 12 * HOUR, 2 * DAY, 6 * HOUR
# The share of the say that must have been heard from, at first and once the site has loaded for a week.
_QUORUM, _LATE_QUORUM, _LATE = 2 / 3, 1 / 3, 7 * DAY
# A block is followed for far more votes than it takes to find it, so its end needs longer odds.
_EXTRA_ODDS = 500
_LEAST_REACH, _MOST_REACH = 0.65, 0.85
_FEWEST_CLEAN_PROBES = 2
_FAR_APART, _LONG_TAIL = 6, 1024
_TRICKLE_VOTES, _TRICKLE_SHARE = 30, 0.5


class Use(NamedTuple):
    """When a network used one mechanism. A failure that is far from any like it moves neither date."""

    first: int
    last: int
    failures: int = 0
    latest: tuple[int, int] | None = None
    """The time of the latest failure, and its number among the network's."""
    is_repeated: bool = False

    def add(self, vote: Vote, number: int) -> "Use":
        use = self._replace(failures=self.failures + vote.failures, latest=(vote.time, number))
        if self.latest is None or number - self.latest[1] > _FAR_APART:
            return use
        return use._replace(
            first=self.first if self.is_repeated else self.latest[0], last=vote.time, is_repeated=True
        )


class Tally(msgspec.Struct, array_like=True):
    """Failures from one to another, with the clean votes between them."""

    first: Mark
    last: Mark
    votes: int = 0
    clean_votes: int = 0
    runs: int = 0
    full: int = 0
    failures: int = 0
    loads: int = 0
    mechanisms: dict[str, Use] = {}

    def add(self, vote: Vote, is_new_run: bool) -> None:
        self.last = vote.mark()
        self.votes += 1
        self.runs += is_new_run
        self.full += not vote.partial
        self.failures += vote.failures
        self.loads += vote.loads
        use = self.mechanisms.get(vote.mechanism) or Use(vote.time, vote.time)
        self.mechanisms[vote.mechanism] = use.add(vote, self.votes)


class Part(msgspec.Struct, array_like=True):
    """One network's votes during a block."""

    past: Past
    """Before its first failure."""
    last_clean: Mark | None = None
    tally: Tally | None = None
    """Up to the last failure that was no stray."""
    pending: Tally | None = None
    """The same, with the failures since."""
    first_clean: Mark | None = None
    rise: float = 0.0
    peak: float = 0.0
    fall: float = 0.0
    balance: float = 0.0
    """Blocked votes less clean ones, in the whole block."""
    last_run: int = 0
    raised_the_alarm: bool = False

    def add(self, vote: Vote) -> None:
        step = vote.weight if vote.failed else -vote.weight
        self.balance += step
        self.rise = max(self.rise + step, 0)
        self.peak = max(self.peak, self.rise)
        # A failure outweighs a clean vote, since some probes always get through.
        self.fall = min(max(self.fall - (2 * step if vote.failed else step), 0), _CLEAR_LEAD)
        if vote.failed:
            self._fail(vote)
        elif self.tally and (self.rise > 0 or self.is_firm or self.raised_the_alarm):
            self.first_clean = self.first_clean or vote.mark()
            counted = self.pending = self.pending or _copy(self.tally)
            counted.clean_votes += 1
            counted.loads += vote.loads
        else:
            self.tally = self.pending = self.first_clean = None
            self.peak, self.last_clean = 0.0, vote.mark()
            self.past.note(vote.time)

    def copy(self) -> "Part":
        return msgspec.msgpack.decode(msgspec.msgpack.encode(self), type=Part)

    def _fail(self, vote: Vote) -> None:
        if self.tally is None:
            self.tally, self.fall = Tally(vote.mark(), vote.mark()), 0.0
        (self.pending or self.tally).add(vote, vote.run != self.last_run)
        self.last_run = vote.run
        if self.fall == 0:
            self.tally, self.pending, self.first_clean = self.pending or self.tally, None, None

    @property
    def is_firm(self) -> bool:
        """It blocks for more than chance would, if only for some hours of each day."""
        counted = self.pending or self.tally
        often = counted is not None and 4 * counted.votes >= counted.clean_votes
        return self.peak >= _CLEAR_LEAD or (self.peak >= 2 and often)

    @property
    def is_lifted(self) -> bool:
        return self.fall >= _CLEAR_LEAD

    @property
    def say(self) -> float:
        return min(self.peak, _FULL_LEAD) ** 2


class Block(msgspec.Struct):
    """Only a clean vote moves it towards its end, so silence ends nothing."""

    site: str
    detected: int
    start: int
    recurs: bool
    """The site had loaded after an earlier block."""
    parts: dict[str, Part]
    wave: str | None = None
    last_vote: int = 0
    votes: int = 0
    ended: int | None = None
    """When the end was found."""
    tail: list[Vote] = []
    """The votes since it was last seen to go on, which `parts` have not had."""
    clean: float = 0.0
    """Page's CUSUM over the tail: clean votes less blocked ones, each weighed by its network's say."""
    relapse: float = 0.0
    clean_since: int = 0
    last_blocked: int = 0
    has_paused: bool = False
    loudest: float = 1.0
    next_look: int = 0

    def open(self, votes: list[Vote], mechanism: str) -> None:
        """With the votes that raised the alarm."""
        for vote in votes:
            if vote.failed and vote.time >= self.start and vote.mechanism == mechanism:
                self.parts[vote.network].raised_the_alarm = True
        self.tail, self.votes = votes, len(votes)
        self._goes_on(len(votes))

    def add(self, vote: Vote) -> None:
        self.last_vote, self.votes = vote.time, self.votes + 1
        part = self.parts[vote.network]
        if not self.tail and not vote.failed and part.tally is None:
            part.add(vote)
            return
        self.tail.append(vote)
        step = vote.weight * (part.say / self.loudest) ** 0.5 * (1 if vote.failed else -1)
        self.clean -= step
        self.relapse = max(self.relapse + step, 0)
        if step < 0:
            self.clean_since = self.clean_since or vote.time
        if vote.failed and (self.clean <= 0 or self.relapse >= _RELAPSE_LEAD):
            self._goes_on(len(self.tail))
        elif len(self.tail) % _LONG_TAIL == 0 and not self._last_holdout():
            # If the blocking networks fall silent, the others' votes must not pile up for ever.
            bystanders = [each for each in self.tail if self.parts[each.network].tally is None]
            self.tail = [each for each in self.tail if self.parts[each.network].tally]
            for each in bystanders:
                self.parts[each.network].add(each)

    def _goes_on(self, votes: int) -> None:
        """That many votes of the tail were cast while the block lasted."""
        during, self.tail = self.tail[:votes], self.tail[votes:]
        for vote in during:
            part = self.parts[vote.network]
            part.add(vote)
            self.loudest = max(self.loudest, part.say)
        self.has_paused |= self.clean >= _RELAPSE_LEAD and during[-1].time - self.clean_since >= _PAUSE
        self.last_blocked = during[-1].time
        self.clean, self.relapse, self.clean_since = 0.0, 0.0, 0

    def is_over(self, now: int, odds: float) -> bool:
        wait = _CLEAN_AFTER_PAUSES if self.has_paused else _CLEAN_FOR
        if not self.clean_since or now - self.clean_since < wait or self.relapse or now < self.next_look:
            return False
        self.next_look = now + HOUR
        if holdout := self._last_holdout():
            self._goes_on(holdout)
            return False
        is_likely = self.clean * self._log_odds_of_a_load() >= log(odds * _EXTRA_ODDS)
        if not is_likely or self._may_be_daily(now) or self._is_a_trickle(now):
            return False
        if now - self.clean_since >= _LATE:
            return self._share_heard_clean() >= _LATE_QUORUM
        probes = {vote.probe for vote in self.tail if vote.finding == OK and self.parts[vote.network].say}
        return self._share_heard_clean() >= _QUORUM and len(probes) >= _FEWEST_CLEAN_PROBES

    def settled_parts(self) -> dict[str, Part]:
        """The parts with the tail's votes too. After the end, a failure is a stray."""
        parts = self.parts | {name: self.parts[name].copy() for name in {v.network for v in self.tail}}
        for vote in self.tail:
            part = parts[vote.network]
            if self.ended is None:
                part.add(vote)
            elif not vote.failed:
                part.first_clean = part.first_clean or vote.mark()
        return parts

    def _last_holdout(self) -> int:
        """How much of the tail it takes to reach the last failure of a network that went on blocking."""
        rises: dict[str, float] = defaultdict(float)
        reach = 0
        for place, vote in enumerate(self.tail, 1):
            part = self.parts[vote.network]
            rise = rises[vote.network] = max(rises[vote.network] + vote.weight * (2 * vote.failed - 1), 0)
            if vote.failed and rise >= (2 if part.is_firm and not part.is_lifted else 4):
                reach = place
        return reach

    def _may_be_daily(self, now: int) -> bool:
        """A block of some hours is not over until the site has loaded in the same hours of the next day."""
        loads = (v.weight for v in self.tail if v.time >= self.start + DAY and self.parts[v.network].say)
        return now < self.last_blocked + DAY and sum(loads) < _CLEAR_LEAD

    def _is_a_trickle(self, now: int) -> bool:
        """A few rows, far slower than those before them, may only come from clocks that are ahead."""
        pace = (self.votes - len(self.tail)) / max(self.last_blocked - self.start, HOUR)
        return len(self.tail) < min(_TRICKLE_VOTES, _TRICKLE_SHARE * pace * (now - self.last_blocked))

    def _log_odds_of_a_load(self) -> float:
        """A clean vote says less where the block always let many probes through."""
        tallies = [part.tally for part in self.parts.values() if part.tally]
        blocked, clean = sum(each.votes for each in tallies), sum(each.clean_votes for each in tallies)
        reach = min(max((blocked + 1) / (blocked + clean + 2), _LEAST_REACH), _MOST_REACH)
        return log(reach / (1 - reach))

    def _share_heard_clean(self) -> float:
        leads: dict[str, float] = defaultdict(float)
        for vote in self.tail:
            leads[vote.network] += vote.weight * (2 * vote.failed - 1)
        heard = sum(part.say for name, part in self.parts.items() if part.is_lifted or leads[name] < 0)
        return heard / sum(part.say for part in self.parts.values())


def members(parts: dict[str, Part]) -> dict[str, Part]:
    """The networks that take part. One blocked vote could be a stray, unless most networks block."""
    heard = [part for part in parts.values() if part.tally or part.balance]
    widespread = 2 * sum(part.is_firm or part.balance > 0 for part in heard) > len(heard)
    sure = {name: part for name, part in parts.items() if part.is_firm or (widespread and part.balance > 0)}
    return sure or {name: part for name, part in parts.items() if part.raised_the_alarm}


def _copy(tally: Tally) -> Tally:
    return msgspec.structs.replace(tally, mechanisms=dict(tally.mechanisms))
