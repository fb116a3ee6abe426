"""Puts the detector's state into incidents."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import TypeVar
from urllib.parse import quote

from msgspec.structs import force_setattr, replace

from blocksight.analysis.incidents.allowlist import Sweep
from blocksight.analysis.incidents.block import Block, Part, Tally, Use, members
from blocksight.analysis.incidents.detector import Detector
from blocksight.analysis.incidents.incident import (
    EVERY_SITE,
    Findings,
    Incident,
    IncidentEvidence,
    IncidentState,
    MechanismPeriod,
    NetworkBlock,
    Shortfall,
    Sighting,
    Silence,
    incident_id,
)
from blocksight.analysis.incidents.onset import Past
from blocksight.analysis.incidents.outage import Outage
from blocksight.analysis.incidents.votes import DAY, HOUR, Mark, moment

Measurement = tuple[str, Mark]
"""With its country."""
Links = Mapping[Measurement, tuple[str | None, str | None]]
"""The input and the link of each."""
Unlinked = list[tuple[Measurement, Sighting]]
Sight = Callable[[Mark], Sighting]
T = TypeVar("T")
U = TypeVar("U")

_STALE_AFTER = 7 * DAY
_IODA = "https://ioda.inetintel.cc.gatech.edu"
# A mechanism with fewer measurements than both of these is a stray failure.
_FEWEST_OF_A_MECHANISM, _LEAST_MECHANISM_SHARE = 3, 0.1


def findings(
    detector: Detector,
    look_up: Callable[[set[Measurement]], Links],
    heard_until: int | None = None,
    known: Iterable[Incident] = (),
) -> Findings:
    """Without `heard_until`, a silence counts only if enough results follow it to show that time went on.

    `known` incidents, of earlier rounds, save work, and have the links of measurements that have expired.
    """
    told = defaultdict(list)
    for incident in known:
        told[incident.country, incident.site].append(incident)
    unlinked: Unlinked = []
    incidents = [each for code in detector.countries for each in _of_country(detector, code, told, unlinked)]
    links = look_up({measurement for measurement, _ in unlinked})
    for measurement, sighting in unlinked:
        for field, value in zip(("input", "link"), links.get(measurement, (None, None)), strict=True):
            force_setattr(sighting, field, value)
    trusted = heard_until or max((each.trusted for each in detector.reach.values()), default=0)
    incidents = [each for each in incidents if each.kind != "outage" or each.detected_at <= moment(trusted)]
    newest = {code: moment(each.newest) for code, each in detector.reach.items()}
    return Findings(
        sorted(incidents, key=lambda each: (each.detected_at, each.country, each.site, each.kind)),
        [Silence(moment(a), _maybe(moment, b)) for a, b in detector.silences if a < trusted],
        newest=max(newest.values(), default=None),
        newest_by_country=newest,
    )


def _of_country(
    detector: Detector, code: str, told: Mapping[tuple[str, str], list[Incident]], unlinked: Unlinked
) -> Iterator[Incident]:
    def sight_for(site: str) -> Sight:
        evidences = [part.evidence for each in told[code, site] for part in each.by_network]
        evidences += [each.evidence for each in told[code, site]]
        seen = {
            (sighting.time, sighting.network): sighting
            for each in evidences
            for sighting in (each.last_clean, each.first_blocked, each.last_blocked, each.first_clean)
            if sighting and (sighting.input or sighting.link)
        }

        def sight(mark: Mark) -> Sighting:
            if (key := (moment(mark.time), mark.network)) not in seen:
                seen[key] = Sighting(*key, None, None)
                unlinked.append(((code, mark), seen[key]))
            return seen[key]

        return sight

    country = detector.countries[code]
    blocks = [*country.over, *([(country.allowlist, country.allowed)] if country.allowlist else [])]
    for site, last_vote in country.blocked.items():
        state = _open_state(detector, code, last_vote)
        same = [each for each in told[code, site] if each.state == state and each.format_version > 1]
        if site in country.packed_sites and len(same) == 1:
            yield same[0]
        elif block := country.site(site).block:
            blocks.append((block, None))
    for block, allowed in blocks:
        incident = _block(detector, code, block, sight_for(block.site))
        yield _allowlist(incident, allowed) if allowed else incident
    for outage in country.volume.outages:
        yield _outage(detector, code, outage, sight_for(EVERY_SITE))


def _open_state(detector: Detector, code: str, last_vote: int) -> IncidentState:
    return "stale" if detector.reach[code].trusted - last_vote >= _STALE_AFTER else "ongoing"


def _block(detector: Detector, code: str, block: Block, sight: Sight) -> Incident:
    parts = block.settled_parts()
    own = members(parts)
    tallies = {name: part.tally for name, part in own.items() if part.tally}
    networks = sorted(tallies, key=lambda name: (-tallies[name].failures, name))
    first, last = min(t.first for t in tallies.values()), max(t.last for t in tallies.values())
    before = [part for part in own.values() if part.last_clean and part.last_clean.time <= first.time]
    past = Past(
        sum(part.past.loads for part in before),
        min((part.past.first_clean for part in before), default=0),
        max((part.past.last_clean for part in before), default=0),
    )
    is_new = block.recurs or past.shows_loading
    last_clean = max((part.last_clean for part in before if part.last_clean and is_new), default=None)
    after = (
        vote for vote in block.tail if not vote.failed and vote.network in own and vote.time >= last.time
    )
    first_clean = next((v.mark() for v in after if block.ended), None)
    mechanisms = _mechanisms(tallies)
    return Incident(
        id=incident_id(code, block.site, moment(block.detected)),
        country=code,
        site=block.site,
        networks=networks,
        mechanism=_commonest(mechanisms),
        state="ended" if block.ended else _open_state(detector, code, block.last_vote),
        began=moment(first.time) if is_new else None,
        ended=moment((first_clean or last).time) if block.ended else None,
        detected_at=moment(block.detected),
        end_detected_at=_maybe(moment, block.ended),
        evidence=_evidence(list(tallies.values()), last_clean, first_clean, sight),
        by_network=[_network(detector, name, own[name], tallies[name], block, sight) for name in networks],
        wave=block.wave,
        extent="full" if sum(2 * t.full - t.votes for t in tallies.values()) >= 0 else "partial",
        by_mechanism=mechanisms,
        test_name=detector.app_tests.get(block.site, "web_connectivity"),
    )


def _network(
    detector: Detector, name: str, part: Part, tally: Tally, block: Block, sight: Sight
) -> NetworkBlock:
    is_new = part.past.shows_loading
    first_clean = part.first_clean if block.ended or part.is_lifted else None
    mechanisms = _mechanisms({name: tally})
    return NetworkBlock(
        network=name,
        name=detector.network_names.get(name, ""),
        mechanism=_commonest(mechanisms),
        began=moment(tally.first.time) if is_new else None,
        ended=moment(first_clean.time) if first_clean else None,
        evidence=_evidence([tally], part.last_clean if is_new else None, first_clean, sight),
        by_mechanism=mechanisms,
    )


def _evidence(
    tallies: Sequence[Tally], last_clean: Mark | None, first_clean: Mark | None, sight: Sight
) -> IncidentEvidence:
    return IncidentEvidence(
        blocked=sum(each.failures for each in tallies),
        ok=sum(each.loads for each in tallies),
        runs=sum(each.runs for each in tallies),
        last_clean=_maybe(sight, last_clean),
        first_blocked=sight(min(each.first for each in tallies)),
        last_blocked=sight(max(each.last for each in tallies)),
        first_clean=_maybe(sight, first_clean),
    )


def _mechanisms(tallies: Mapping[str, Tally]) -> list[MechanismPeriod]:
    uses: dict[str, dict[str, Use]] = defaultdict(dict)
    for network, tally in sorted(tallies.items()):
        for mechanism, use in tally.mechanisms.items():
            uses[mechanism][network] = use
    periods = []
    for mechanism, own in uses.items():
        dated = [use for name, use in own.items() if use.is_repeated or len(tallies[name].mechanisms) == 1]
        periods.append(
            MechanismPeriod(
                mechanism=mechanism,
                first=moment(min(use.first for use in dated or own.values())),
                last=moment(max(use.last for use in dated or own.values())),
                blocked=sum(use.failures for use in own.values()),
                networks=[name for name, _ in sorted(own.items(), key=lambda each: -each[1].failures)],
            )
        )
    fewest = min(_FEWEST_OF_A_MECHANISM, _LEAST_MECHANISM_SHARE * max(each.blocked for each in periods))
    return sorted((p for p in periods if p.blocked >= fewest), key=lambda each: (each.first, each.mechanism))


def _commonest(periods: Iterable[MechanismPeriod]) -> str:
    return min(periods, key=lambda each: (-each.blocked, each.mechanism)).mechanism


def _allowlist(incident: Incident, allowed: Sweep) -> Incident:
    loading = allowed.still_loading()
    return replace(
        incident,
        kind="allowlist",
        still_loads=loading,
        failing_sites=len(allowed.sites) - len(loading),
        extent=None,
        test_name=None,
    )


def _outage(detector: Detector, code: str, outage: Outage, sight: Sight) -> Incident:
    back = outage.back if outage.ended else None
    began, ended = moment(outage.began), moment(back.time) if back else None

    def evidence(network: str, last_heard: Mark | None, first_heard: Mark | None) -> IncidentEvidence:
        return IncidentEvidence(
            blocked=0,
            ok=0,
            runs=0,
            last_clean=_maybe(sight, last_heard),
            first_blocked=Sighting(began, network, None, None),
            last_blocked=Sighting(moment(outage.dark_until), network, None, None),
            first_clean=_maybe(sight, first_heard),
        )

    networks = list(outage.networks)
    largest = next(iter(networks), "AS0")
    place = f"country/{quote(code, safe='')}"
    if not outage.whole_country and largest.removeprefix("AS").isdecimal():
        place = f"asn/{int(largest.removeprefix('AS'))}"
    link = f"{_IODA}/{place}?from={outage.began - DAY}&until={outage.dark_until + 12 * HOUR}"
    return Incident(
        id=incident_id(code, f"outage from {outage.began}", moment(outage.detected)),
        kind="outage",
        country=code,
        site=EVERY_SITE,
        networks=networks,
        mechanism="",
        state="ended" if outage.ended else "stale" if outage.is_abandoned else "ongoing",
        began=began,
        ended=ended,
        detected_at=moment(outage.detected),
        end_detected_at=_maybe(moment, outage.ended),
        evidence=evidence(largest, outage.last_heard, back),
        by_network=[
            NetworkBlock(
                network=name,
                name=detector.network_names.get(name, ""),
                mechanism="",
                began=began,
                ended=ended,
                evidence=evidence(name, last_heard, None),
            )
            for name, last_heard in outage.networks.items()
        ],
        shortfall=Shortfall(
            expected=round(outage.expected),
            seen=round(outage.seen),
            whole_country=outage.whole_country,
            link=link,
        ),
    )


def _maybe(convert: Callable[[T], U], value: T | None) -> U | None:
    return None if value is None else convert(value)
