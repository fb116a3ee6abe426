"""The latest events as an Atom feed (RFC 4287)."""

import re
from collections.abc import Sequence
from datetime import UTC, datetime
from uuid import NAMESPACE_URL, uuid5
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from blocksight.analysis.incidents.wording import page_path
from blocksight.analysis.watch.messages import alert_for
from blocksight.analysis.watch.record import Event, Status

FEED_ENTRIES = 500

_NOT_IN_XML = re.compile("[\x00-\x08\x0b-\x1f\ufffe\uffff]")


def render_feed(events: Sequence[Event], status: Status) -> str:
    """Without a public URL its links are relative, and so lead to the pages beside it."""
    identity = uuid5(NAMESPACE_URL, status.salt)
    base = f"{status.public_url}/" if status.public_url else ""
    feed = Element("feed", xmlns="http://www.w3.org/2005/Atom")
    updated = max((event.published_at for event in events), default=datetime.now(UTC))
    _fill(feed, id=identity.urn, title="blocksight incidents", updated=updated.isoformat())
    _fill(SubElement(feed, "author"), name="blocksight")
    SubElement(feed, "link", href=f"{base}index.html")
    SubElement(feed, "link", rel="self", href=f"{base}incidents.atom")
    for event in events:
        alert, time = alert_for(event, status.public_url), event.published_at.isoformat()
        entry = SubElement(feed, "entry")
        _fill(entry, id=uuid5(identity, event.key).urn, title=alert.title, published=time, updated=time)
        SubElement(
            entry, "link", href=base + (page_path(event.incident.id) if event.incident else "index.html")
        )
        _fill(entry, content=alert.body)
    indent(feed)
    return tostring(feed, "unicode", xml_declaration=True)


def _fill(parent: Element, **texts: str) -> None:
    for tag, text in texts.items():
        SubElement(parent, tag).text = _NOT_IN_XML.sub("\ufffd", text)
