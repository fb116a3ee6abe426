"""Incidents made to order, in a watcher's record."""

from contextlib import contextmanager
from datetime import UTC, datetime, timedelta

from msgspec.structs import replace

from blocksight.analysis.incidents import (
    Clue,
    Hour,
    Incident,
    IncidentEvidence,
    MechanismPeriod,
    NetworkBlock,
    Shortfall,
    Sighting,
)
from blocksight.analysis.watch.record import IncidentDetail, new_record, record_path

HOUR = timedelta(hours=1)
NOW = datetime.now(UTC).replace(minute=0, second=0, microsecond=0)
NAMES = {"AS1": "Northern Telecom", "AS2": "Mobile One", "AS3": "Valley Cable"}
LINK = "https://explorer.ooni.org/m/1"


def block(site, hours_ago=6, until=0, names=NAMES, link=LINK, **fields):
    """On AS1 and AS2. It has ended if `until`, in hours before now, is not 0."""
    began, last = NOW - hours_ago * HOUR, NOW - until * HOUR
    ended = last + HOUR / 2 if until else None

    def seen(time):
        return time and Sighting(time, "AS1", f"https://{site}/", link)

    def evidence(blocked):
        times = {
            "last_clean": began - HOUR,
            "first_blocked": began,
            "last_blocked": last,
            "first_clean": ended,
        }
        return IncidentEvidence(
            blocked=blocked, ok=0, runs=blocked, **{name: seen(time) for name, time in times.items()}
        )

    own = {"mechanism": "tls.reset", "began": began, "ended": ended}
    defaults = own | {
        "id": f"{began:%Y%m%d}-{site.encode().hex()[:24]}",
        "country": "IR",
        "site": site,
        "networks": ["AS1", "AS2"],
        "state": "ended" if ended else "ongoing",
        "detected_at": began + HOUR,
        "end_detected_at": ended,
        "evidence": evidence(49),
        "by_network": [
            NetworkBlock(network=network, name=names[network], evidence=evidence(count), **own)
            for network, count in (("AS1", 30), ("AS2", 19))
        ],
        "by_mechanism": [
            MechanismPeriod(
                mechanism="tls.reset", first=began, last=last, blocked=49, networks=["AS1", "AS2"]
            )
        ],
    }
    return Incident(**defaults | fields)


def outage(hours_ago=6, **fields):
    link = "https://ioda.inetintel.cc.gatech.edu/country/IR"
    shortfall = Shortfall(expected=120, seen=3, whole_country=True, link=link)
    own = {
        "id": "20250101-0ff",
        "kind": "outage",
        "mechanism": "",
        "by_mechanism": [],
        "shortfall": shortfall,
    }
    return block("*", hours_ago, **own | fields)


def allowlist(hours_ago=6, **fields):
    own = {
        "id": "20250101-a11",
        "kind": "allowlist",
        "failing_sites": 48,
        "still_loads": ["bank.example", "state.example"],
    }
    return block("*", hours_ago, **own | fields)


def detail_of(incident, names=NAMES, clue="10.10.34.35"):
    """Two measurements an hour on each network, from two days before. AS3 never blocks."""
    first, last = incident.evidence.first_blocked.time, incident.evidence.last_blocked.time
    times = [first + step * HOUR for step in range(-48, (min(last + 24 * HOUR, NOW) - first) // HOUR + 1)]
    hours = [
        Hour(hour=time, network=network, name=name, blocked=2 * hit, ok=2 * (not hit), other=0, probes=1)
        for time in times
        for network, name in names.items()
        for hit in [first <= time <= last and network in incident.networks]
        if not (hit and incident.kind == "outage")
    ]
    fields = [] if incident.kind == "outage" else ["address", "certificate_issuer", "redirect_host"]
    values = [clue, "Filter Root CA", "notice.isp.example"]
    return IncidentDetail(
        hours, [Clue(field, value, 12, LINK) for field, value in zip(fields, values, strict=False)]
    )


def announce(record, *incidents):
    with record.transaction():
        for incident in incidents:
            record.put(incident, detail_of(incident))
            record.add_event("began", incident)


def set_status(record, **fields):
    record.set_fact("status", replace(record.status(), **fields))


@contextmanager
def watched_record(folder):
    """As a healthy watcher leaves it, with no incident."""
    record_path(folder).parent.mkdir(parents=True)
    with new_record(folder, record_path(folder)) as record:
        now = datetime.now(UTC)
        set_status(record, knows_the_past=True, last_round=now, interval=5, newest={"IR": now}, current=True)
        yield record
