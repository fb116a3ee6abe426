"""From a database of results to its incidents."""

import hashlib
from collections import Counter
from collections.abc import Container, Iterable, Iterator, Sequence
from datetime import UTC, datetime
from itertools import count, islice
from math import inf
from typing import NamedTuple

from blocksight.analysis.database import Database
from blocksight.analysis.incidents.clock import Clock
from blocksight.analysis.incidents.episodes import Episode, find_episodes
from blocksight.analysis.incidents.evidence import SpanEvidence, SpanQuery, look_up
from blocksight.analysis.incidents.extent import Extent, NetworkSpan, find_extent
from blocksight.analysis.incidents.incident import (
    Incident,
    IncidentEvidence,
    IncidentState,
    NetworkBlock,
    Sighting,
)
from blocksight.analysis.incidents.sensitivity import DEFAULT_SENSITIVITY, odds_for
from blocksight.analysis.incidents.votes import SiteVotes, site_votes


class _Detection(NamedTuple):
    country: str
    site: str
    episode: Episode
    extent: Extent
    queries: list[SpanQuery]


def find_incidents(database: Database, sensitivity: float = DEFAULT_SENSITIVITY) -> list[Incident]:
    """The incidents that hold a selected row, in the order of detection. Every row informs the detector."""
    odds, clock, numbers = odds_for(sensitivity), Clock(database), count()
    detections = [each for site in site_votes(database) for each in _detect(site, clock, odds, numbers)]
    found = iter(look_up(database, [query for each in detections for query in each.queries]))
    incidents, ids = [], set[str]()
    for detection in detections:
        evidence = list(islice(found, len(detection.queries)))
        incident = _describe(detection, evidence, clock, ids)
        ids.add(incident.id)
        if any(each.selected for each in evidence):
            incidents.append(incident)
    return sorted(incidents, key=lambda incident: (incident.detected_at, incident.country, incident.site))


def incident_id(country: str, site: str, alarm: datetime, taken: Container[str]) -> str:
    """Made from the day of detection, which rows that arrive late seldom move."""
    day = f"{alarm:%Y%m%d}"
    digests = (hashlib.sha256(f"{country} {site} {number}".encode()).hexdigest() for number in count())
    return next(name for digest in digests if (name := f"{day}-{digest[:12]}") not in taken)


def _detect(site: SiteVotes, clock: Clock, odds: float, numbers: Iterator[int]) -> Iterator[_Detection]:
    episodes = list(find_episodes(site.votes.between(-inf, clock.last_whole_hour(site.country)), odds))
    limits = [episode.onset.first_hour - 1.0 for episode in episodes[1:]]
    for episode, until_hour in zip(episodes, [*limits, inf], strict=False):
        extent, number = find_extent(site.votes, episode, until_hour), next(numbers)
        queries = [
            SpanQuery(
                number,
                site.country,
                site.site,
                site.network_names[span.network],
                span.first_hour,
                span.last_hour if span.lifted else inf,
                episode.clear_since,
                until_hour,
            )
            for span in extent.spans
        ]
        yield _Detection(site.country, site.site, episode, extent, queries)


def _describe(detection: _Detection, found: list[SpanEvidence], clock: Clock, taken: set[str]) -> Incident:
    country, site, (_, onset, lifting), extent, _ = detection
    blocks = sorted(
        map(_network_block, extent.spans, found), key=lambda each: (-each.evidence.blocked, each.network)
    )
    evidence = _evidence(
        found,
        _in_order(each.last_clean_anywhere for each in found if extent.loaded_before)[-1:],
        _in_order(each.first_clean_anywhere for each in found if lifting)[:1],
    )
    state: IncidentState = "stale" if clock.is_stale(country, site) else "ongoing"
    return Incident(
        id=incident_id(country, site, datetime.fromtimestamp(onset.alarm_hour * 3600, UTC), taken),
        country=country,
        site=site,
        networks=[block.network for block in blocks],
        mechanism=_mechanism(found),
        state="ended" if lifting else state,
        began=evidence.first_blocked.time if extent.loaded_before else None,
        ended=(evidence.first_clean or evidence.last_blocked).time if lifting else None,
        detected_at=clock.end_of(country, onset.alarm_hour),
        end_detected_at=clock.end_of(country, lifting.alarm_hour) if lifting else None,
        evidence=evidence,
        by_network=blocks,
    )


def _network_block(span: NetworkSpan, found: SpanEvidence) -> NetworkBlock:
    evidence = _evidence([found], [found.last_clean] * span.loaded_before, [found.first_clean] * span.lifted)
    return NetworkBlock(
        network=found.first_blocked.network,
        mechanism=_mechanism([found]),
        began=found.first_blocked.time if span.loaded_before else None,
        ended=evidence.first_clean.time if evidence.first_clean else None,
        evidence=evidence,
    )


def _evidence(
    found: list[SpanEvidence], before: Sequence[Sighting | None], after: Sequence[Sighting | None]
) -> IncidentEvidence:
    return IncidentEvidence(
        blocked=sum(each.mechanisms.total() for each in found),
        ok=sum(each.ok for each in found),
        runs=sum(each.runs for each in found),
        last_clean=next(iter(before), None),
        first_blocked=_in_order(each.first_blocked for each in found)[0],
        last_blocked=_in_order(each.last_blocked for each in found)[-1],
        first_clean=next(iter(after), None),
    )


def _in_order(sightings: Iterable[Sighting | None]) -> list[Sighting]:
    return sorted(filter(None, sightings), key=lambda each: (each.time, each.network))


def _mechanism(found: list[SpanEvidence]) -> str:
    rows = sum((each.mechanisms for each in found), Counter[str]())
    return max(sorted(rows), key=rows.__getitem__)
