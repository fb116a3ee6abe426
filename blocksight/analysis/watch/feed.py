"""The latest events as an Atom feed (RFC 4287)."""

from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path
from uuid import NAMESPACE_URL, uuid5
from xml.etree.ElementTree import Element, ElementTree, SubElement, indent

from blocksight.analysis.watch.messages import alert_for, link_of
from blocksight.analysis.watch.state import IncidentEvent
from blocksight.core.results.write import replacing

FEED_ENTRIES = 500


def write_feed(events: Sequence[IncidentEvent], seed: str, path: Path) -> None:
    """`seed` tells this watcher's feed from others."""
    identity, latest = uuid5(NAMESPACE_URL, seed), events[::-1][:FEED_ENTRIES]
    feed = Element("feed", xmlns="http://www.w3.org/2005/Atom")
    updated = max(map(_time, latest), default=datetime.now(UTC))
    _fill(feed, id=identity.urn, title="blocksight incidents", updated=updated.isoformat())
    _fill(SubElement(feed, "author"), name="blocksight")
    for event in latest:
        alert, entry = alert_for(event), SubElement(feed, "entry")
        name = uuid5(identity, f"{event.incident.id} {event.kind}").urn
        _fill(entry, id=name, title=alert.title, updated=_time(event).isoformat(), content=alert.body)
        if link := link_of(event.incident.evidence.first_blocked):
            SubElement(entry, "link", href=link)
    indent(feed)
    with replacing(path) as scratch:
        ElementTree(feed).write(scratch, "utf-8", xml_declaration=True)


def _time(event: IncidentEvent) -> datetime:
    incident = event.incident
    return incident.detected_at if event.kind == "began" else incident.end_detected_at or incident.detected_at


def _fill(parent: Element, **texts: str) -> None:
    for tag, text in texts.items():
        SubElement(parent, tag).text = text
