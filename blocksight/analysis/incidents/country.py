"""Weighs one country's votes, and opens and ends its blocks and allow-lists."""

from collections import Counter
from collections.abc import Sequence
from math import sqrt

import msgspec
from msgspec.structs import replace

from blocksight.analysis.incidents.allowlist import Sweep
from blocksight.analysis.incidents.block import Block, Part
from blocksight.analysis.incidents.incident import EVERY_SITE, incident_id
from blocksight.analysis.incidents.onset import (
    EVERYWHERE,
    FIRST_USUAL_SHARE,
    ONE_NETWORK,
    Past,
    Series,
    is_corroborated,
    likeliest_start,
    odds_of_block,
)
from blocksight.analysis.incidents.outage import Volume
from blocksight.analysis.incidents.votes import DAY, DOWN, HOUR, OK, UNDECIDED, UNPROVEN, Mark, Vote, moment
from blocksight.analysis.incidents.waves import Start, Waves
from blocksight.core.mechanisms import Mechanism

# A network is familiar once it has reported in an eighth of the country's hours, or in three.
_FAMILIAR_SHARE, _FAMILIAR_HOURS, _STRANGERS_WEIGHT = 1 / 8, 3, 0.5
# With this many probes, an address or a certificate is the network's doing and no hotel's.
_CROWD = 3
# Where devices are not told apart, so many runs of a network and resolver count in full each hour.
_UNKNOWN_DEVICES = 3
# Networks act on an order within hours of each other.
_ROLLOUT = 6 * HOUR
_RECENT_VOTES = 24
_SILENCES = frozenset(each.value for each in Mechanism if each.is_silence)
_ALL_NETWORKS = ""


class Run(msgspec.Struct, array_like=True, gc=False):
    last_heard: int
    tried: int = 0
    timed_out: int = 0
    """Both count the sites that had been loading."""
    has_voted: bool = False
    """On whether an allow-list is in force."""


class Site(msgspec.Struct, array_like=True):
    everywhere: Series = msgspec.field(default_factory=Series)
    networks: dict[str, Series] = {}
    mechanisms: dict[str, int] = {}
    """Of its stray failures."""
    was_blocked: bool = False
    block: Block | None = None


class Country(msgspec.Struct):
    code: str
    volume: Volume = msgspec.field(default_factory=Volume)
    sites: dict[str, Site] = {}
    packed_sites: dict[str, msgspec.Raw] = {}
    """Still as a checkpoint holds them, since a round needs few of them."""
    blocked: dict[str, int] = {}
    """The sites that have a block, with the time of their last vote."""
    waves: Waves = msgspec.field(default_factory=Waves)
    sweeps: dict[str, Sweep] = {}
    """By network, and for all together."""
    allowlist: Block | None = None
    allowed: Sweep = msgspec.field(default_factory=Sweep)
    """What loads under the allow-list."""
    over: list[tuple[Block, Sweep | None]] = []
    runs: dict[int, Run] = {}
    impostors: dict[int, dict[int, int]] = {}
    """When each probe last met each."""
    heard: set[int] = msgspec.field(default_factory=set)
    voted: dict[tuple[str, int], int] = {}
    """These two hold this hour alone."""

    def add(self, vote: Vote, odds: float) -> None:
        if (reporter := vote.probe if vote.is_device else vote.run) not in self.heard:
            self.heard.add(reporter)
            self.volume.hear(vote)
        if vote.finding == UNDECIDED:
            return
        site = self.sites.get(vote.site) or self.site(vote.site)
        series = site.networks.get(vote.network) or site.networks.setdefault(vote.network, Series())
        run = self.runs.get(vote.run) or self.runs.setdefault(vote.run, Run(vote.time))
        run.last_heard, failed = vote.time, vote.failed
        if failed:
            vote.familiar = self._is_familiar(vote.network)
        if vote.finding != DOWN and (vote.is_swept or (vote.is_whole_run and not run.has_voted)):
            self._sweep(vote, run, site, odds)
        if failed and not self._counts(vote, site, series):
            return
        ballot = vote.site, vote.probe
        turn = self.voted[ballot] = self.voted.get(ballot, 0) + 1
        voices = 1 if vote.is_device else _UNKNOWN_DEVICES
        vote.weight = min(voices / turn, 1) * (1 if vote.familiar else _STRANGERS_WEIGHT)
        if site.block:
            self._follow(vote, site, series, site.block, odds)
        else:
            self._watch(vote, site, series, run, odds)

    def close_hour(self, start: int) -> None:
        self.volume.close_hour(start)
        self.heard.clear()
        self.voted.clear()
        self.runs = {key: run for key, run in self.runs.items() if run.last_heard >= start}
        if start % DAY == 0:
            self.waves.forget(start)
            self.impostors = {
                key: met for key, met in self.impostors.items() if max(met.values()) > start - DAY
            }
            self.sweeps = {key: each for key, each in self.sweeps.items() if each.runs[-1].time > start - DAY}

    def packed(self) -> "Country":
        fresh = {name: msgspec.Raw(msgspec.msgpack.encode(site)) for name, site in self.sites.items()}
        return replace(self, sites={}, packed_sites=self.packed_sites | fresh)

    def site(self, name: str) -> Site:
        if name not in self.sites:
            packed = self.packed_sites.pop(name, None)
            self.sites[name] = msgspec.msgpack.decode(packed, type=Site) if packed else Site()
        return self.sites[name]

    def _is_familiar(self, network: str) -> bool:
        place = self.volume.networks.get(network)
        needed = min(_FAMILIAR_SHARE * self.volume.country.hours_heard, _FAMILIAR_HOURS)
        return place is not None and place.hours_heard >= max(needed, 1)

    def _counts(self, vote: Vote, site: Site, series: Series) -> bool:
        """Whether a failure says anything about its site."""
        if self.allowlist and (vote.is_swept or not vote.is_whole_run) and self._is_besieged(vote.network):
            return False
        if (own := self.sweeps.get(vote.network)) and vote.is_swept and own.is_one_probe:
            return False
        if vote.impostor:
            met = self.impostors.setdefault(vote.impostor, {})
            met.pop(vote.probe, None)
            met[vote.probe] = vote.time
            if len(met) > _CROWD:
                del met[next(iter(met))]
            if vote.is_device and len(met) == _CROWD and vote.time - min(met.values()) <= DAY:
                return True
        if vote.finding == UNPROVEN:
            used_to_load = series.shows_loading or site.everywhere.shows_loading or site.block is not None
            return not vote.set_aside and vote.run_loads > vote.loads and used_to_load
        return not vote.set_aside

    def _is_besieged(self, network: str) -> bool:
        return any(
            key in self.sweeps and self.sweeps[key].is_nearly_total for key in (_ALL_NETWORKS, network)
        )

    def _watch(self, vote: Vote, site: Site, series: Series, run: Run, odds: float) -> None:
        everywhere = site.everywhere
        own, shared = series.trail, everywhere.trail
        if everywhere.seen and not (own and own[-1].failed) and not (shared and shared[-1].failed):
            run.tried += 1
            run.timed_out += vote.failed and vote.mechanism in _SILENCES
        if series.trail:
            vote.weight *= _novelty(vote, series.trail)
            if not vote.weight:
                return
        if vote.failed and vote.mechanism in _SILENCES:
            # Beyond what chance would give a healthy run.
            vote.congestion = max(run.timed_out - 1 - sqrt(run.timed_out), 0) / (run.tried + 1)
            if vote.is_swept and self.sweeps.get(_ALL_NETWORKS, Sweep()).lead < _CROWD:
                vote.congestion = vote.run_failures / (vote.run_failures + vote.run_loads)
        everywhere.add(vote)
        series.add(vote)
        if vote.failed and not shared:
            site.mechanisms[vote.mechanism] = site.mechanisms.get(vote.mechanism, 0) + 1
        if vote.failed and (own or shared):
            self._weigh(vote, site, series, odds)

    def _weigh(self, vote: Vote, site: Site, series: Series, odds: float) -> None:
        everywhere, sites = site.everywhere, len(self.sites) + len(self.packed_sites)
        usual = everywhere.usual_share(FIRST_USUAL_SHARE)
        own = max(series.usual_share(usual), usual)
        chance = 0.0
        for each, share, hypotheses in ((everywhere, usual, EVERYWHERE), (series, own, ONE_NETWORK)):
            networks = {earlier.network for earlier in each.trail if earlier.failed}
            if len(each.trail) < 2 or (each is everywhere and len(networks) < 2):
                continue
            first = likeliest_start(each.trail)
            start = _start(each, first)
            is_shared = _is_shared(each.trail[first:], start.mechanism)
            lent = self.waves.lent_chance(vote.site, start, sites) if is_shared else 0.0
            found = odds_of_block(each, share, hypotheses, {first: lent}, site.mechanisms)
            if found >= odds and is_corroborated(each.trail) and not self._is_besieged(vote.network):
                self._open(vote, site, start)
                return
            if (blocked := found / (1 + found)) > chance and is_shared:
                self.waves.suspects[vote.site] = start, (chance := blocked)

    def _open(self, vote: Vote, site: Site, start: Start) -> None:
        self.blocked[vote.site] = vote.time
        block = site.block = Block(
            vote.site, vote.time, start.latest, site.was_blocked, {}, last_vote=vote.time
        )
        recent = start.latest - _ROLLOUT
        # A trail that has ended on one network may still be part of the whole site's.
        votes = {
            (v.time, v.network, v.run): v for v in site.everywhere.take_trail() if v.time >= start.latest
        }
        for network, series in site.networks.items():
            trail = series.take_trail()
            trail = trail[likeliest_start(trail) :] if trail and trail[-1].time >= recent else []
            early = [each for each in trail if each.time < recent]
            if sum(each.failed for each in early) < 2:
                # A rarely measured network's one failure, days earlier, must not move the date.
                trail = trail[len(early) :]
            votes |= {(each.time, each.network, each.run): each for each in trail}
            block.parts[network] = _part(series, vote.site, network)
        block.open([votes[key] for key in sorted(votes)], start.mechanism)
        name = incident_id(self.code, f"wave of {vote.site}", moment(vote.time))
        if joined := self.waves.join(vote.site, start, name):
            block.wave, other = joined
            if companion := self.site(other).block:
                companion.wave = block.wave

    def _follow(self, vote: Vote, site: Site, series: Series, block: Block, odds: float) -> None:
        if vote.finding == DOWN:
            return
        self.blocked[vote.site] = vote.time
        if vote.network not in block.parts:
            block.parts[vote.network] = _part(series, vote.site, vote.network)
        if vote.finding == OK:
            series.note(vote.time)
            site.everywhere.note(vote.time)
        if self._ends(block, vote, odds):
            self.over.append((block, None))
            del self.blocked[vote.site]
            site.block, site.was_blocked = None, True

    def _ends(self, block: Block, vote: Vote, odds: float) -> bool:
        if vote.failed:
            vote.weight *= _novelty(vote, [each for each in block.tail[-_RECENT_VOTES:] if each.failed])
        block.add(vote)
        if vote.finding == OK and block.is_over(vote.time, odds):
            block.ended = vote.time
        return block.ended is not None

    def _sweep(self, vote: Vote, run: Run, site: Site, odds: float) -> None:
        swept, keys = vote.is_swept, (_ALL_NETWORKS, vote.network)
        if not run.has_voted and vote.is_whole_run and vote.failed == swept:
            run.has_voted = True
            if not vote.is_device or (EVERY_SITE, vote.probe) not in self.voted:
                self.voted[EVERY_SITE, vote.probe] = 1
                self._count_run(replace(vote, failures=vote.run_failures, loads=vote.run_loads), odds)
        if not swept:
            return
        sweeps = [self.sweeps[key] for key in keys if key in self.sweeps]
        for sweep in sweeps:
            sweep.add_site(vote.site, vote.finding == OK, site.everywhere.shows_loading)
        if self.allowlist:
            if self._is_besieged(vote.network):
                self.allowed.add_site(vote.site, vote.finding == OK, True)
        elif total := next((sweep for sweep in sweeps if sweep.is_allowlist(odds)), None):
            self._open_allowlist(total, vote.time)

    def _count_run(self, vote: Vote, odds: float) -> None:
        for key in (_ALL_NETWORKS, vote.network):
            if vote.failed or key in self.sweeps:
                sweep = self.sweeps.setdefault(key, Sweep())
                sweep.add_run(vote)
                if sweep.lead <= 0:
                    del self.sweeps[key]
        if block := self.allowlist:
            if vote.network not in block.parts:
                block.parts[vote.network] = Part(Past())
            if vote.failed and self.sweeps[vote.network].lead > 2 and not self._is_besieged(vote.network):
                # More than a few sites load, so this is a wave of blocks.
                vote = replace(vote, finding=OK, failed=False)
            if self._ends(block, vote, odds):
                self.over.append((block, self.allowed))
                self.allowlist, self.allowed = None, Sweep()

    def _open_allowlist(self, sweep: Sweep, now: int) -> None:
        runs = sweep.runs[likeliest_start(sweep.runs) :]
        block = self.allowlist = Block(EVERY_SITE, now, runs[0].time, False, {}, last_vote=now)
        self.allowed = replace(sweep, runs=[], sites=dict(sweep.sites))
        swept = {vote.network for vote in runs if vote.failed}
        for name in list(self.packed_sites):
            self.site(name)
        for name, site in self.sites.items():
            for network, series in site.networks.items():
                part = block.parts.setdefault(network, Part(Past()))
                if 0 < series.last_clean < block.start and series.shows_loading and name in sweep.sites:
                    part.past = Past(series.loads, series.first_clean, series.last_clean)
                    mark = Mark(series.last_clean, name, network, False)
                    part.last_clean = max(part.last_clean or mark, mark)
                if network in swept:
                    series.take_trail()
            site.everywhere.take_trail()
        block.open(runs, runs[0].mechanism)


def _novelty(vote: Vote, earlier: Sequence[Vote]) -> float:
    """A run has one say a day. A device's second vote in a day counts half, and its third a third."""
    own = [each for each in earlier if vote.time - each.time < DAY]
    if any(each.run == vote.run for each in own):
        return 0.0
    return 1 / (1 + sum(vote.is_device and each.probe == vote.probe for each in own))


def _is_shared(votes: Sequence[Vote], mechanism: str) -> bool:
    """An office's filter fails many sites together too, but on one network."""
    alike = [vote for vote in votes if vote.failed and vote.familiar and vote.mechanism == mechanism]
    return len({vote.network for vote in alike}) > 1


def _start(series: Series, first: int) -> Start:
    failures = [vote for vote in series.trail[first:] if vote.failed]
    [(mechanism, _)] = Counter(vote.mechanism for vote in failures).most_common(1)
    clean = series.trail[first - 1].time if first else series.last_clean
    networks = frozenset(vote.network for vote in failures)
    return Start.of(failures[0].site, clean, failures[0].time, mechanism, networks, series.shows_loading)


def _part(series: Series, site: str, network: str) -> Part:
    last_clean = Mark(series.last_clean, site, network, False) if series.last_clean else None
    return Part(Past(series.loads, series.first_clean, series.last_clean), last_clean)
