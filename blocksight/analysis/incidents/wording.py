"""An incident in words, the same on its page, in the feed and in a message.

Anyone can upload a measurement, so each name from one goes through `name`, which escapes it for its medium.
"""

from collections.abc import Callable, Sequence
from datetime import datetime

from blocksight.analysis.incidents.incident import Incident, IncidentEvidence, Sighting
from blocksight.core.terminal import printable
from blocksight.core.wording import count_of, some_of

Escape = Callable[[str], str]

_CAUTION = "Check the measurements before you publish. They do not say who blocks."
_OUTAGE_CAUTION = "This does not prove a shutdown: a power cut or a fault at OONI looks the same."
_TENSES = {"ongoing": "is", "stale": "was", "ended": "was", "withdrawn": "seemed"}


def page_path(incident_id: str) -> str:
    """Below the state folder, and below the desk's address."""
    return f"incidents/{incident_id}.html"


def stands(incident: Incident) -> bool:
    """Whether it is still a finding."""
    return incident.state != "withdrawn" and incident.triage != "dismissed"


def start(incident: Incident) -> datetime:
    return incident.evidence.first_blocked.time


def headline(incident: Incident, name: Escape = printable) -> str:
    """It never claims more than the record does now: what was withdrawn or dismissed only seemed so."""
    tense, country = _TENSES[incident.state] if stands(incident) else "seemed", name(incident.country)
    if incident.kind == "outage":
        stopped = "stopped" if stands(incident) else "seemed to stop"
        whole = incident.shortfall is None or incident.shortfall.whole_country
        place = country if whole else f"{count_of(len(incident.networks), 'network')} in {country}"
        return f"Measurements {stopped} arriving from {place}"
    if incident.kind == "allowlist":
        return f"Nearly every site {tense} blocked in {country}"
    return f"{name(incident.site)} {tense} {'partly ' * (incident.extent == 'partial')}blocked in {country}"


def wave_headline(blocks: Sequence[Incident], name: Escape = printable) -> str:
    sites = count_of(len({block.site for block in blocks}), "site")
    return f"A wave of blocks hit {sites} in {name(blocks[0].country)}"


def state(incident: Incident) -> str:
    if incident.triage == "dismissed":
        return "dismissed"
    return "no longer measured" if incident.state == "stale" else incident.state


def minute(time: datetime) -> str:
    return f"{time:%Y-%m-%d %H:%M} UTC"


def period(incident: Incident) -> str:
    began = minute(start(incident)) + ("" if incident.began else " or earlier")
    if incident.ended:
        return f"from {began} until it ended on {minute(incident.ended)}"
    if incident.state == "ongoing" and stands(incident):
        return f"since {began}"
    return f"from {began}, last seen on {minute(incident.evidence.last_blocked.time)}"


def network(asn: str, own_name: str, name: Escape = printable) -> str:
    return f"{name(own_name)} ({name(asn)})" if own_name else name(asn)


def network_names(incidents: Sequence[Incident]) -> dict[str, str]:
    return {part.network: part.name for each in incidents for part in each.by_network if part.name}


def networks(incidents: Sequence[Incident], name: Escape = printable) -> list[str]:
    names = network_names(incidents)
    numbers = dict.fromkeys(asn for each in incidents for asn in each.networks)
    return [network(asn, names.get(asn, ""), name) for asn in numbers]


def where(incident: Incident, name: Escape = printable) -> str:
    return some_of(networks([incident], name)) or "every network"


def how(incident: Incident, name: Escape = printable) -> str:
    """The mechanisms, the commonest first."""
    others = sorted(incident.by_mechanism, key=lambda each: -each.blocked)
    names = dict.fromkeys([incident.mechanism, *(each.mechanism for each in others)])
    return some_of([name(each) for each in names if each]) or "unknown"


def rate(evidence: IncidentEvidence) -> str:
    """During the block: the clean days before and after it do not count."""
    return f"{evidence.blocked:,} of {count_of(evidence.blocked + evidence.ok, 'measurement')} blocked"


def counts(incident: Incident) -> str:
    if shortfall := incident.shortfall:
        return (
            f"{count_of(shortfall.seen, 'report')} from probes, where about {shortfall.expected:,} are usual"
        )
    return f"{rate(incident.evidence)}, from {count_of(incident.evidence.runs, 'run')}"


def facts(incident: Incident, name: Escape = printable) -> dict[str, str]:
    found = {"When": period(incident), "Where": where(incident, name)}
    if incident.kind != "outage":
        found["How"] = how(incident, name)
    if incident.kind == "allowlist":
        found["Fails"] = count_of(incident.failing_sites, "site")
        found["Still loads"] = some_of([name(site) for site in incident.still_loads]) or "nothing measured"
    return found | {"Evidence": counts(incident)}


def sightings(incident: Incident) -> dict[str, Sighting]:
    """The measurements that its dates rest on."""
    seen = incident.evidence
    if incident.kind == "outage":
        found = {"Last measurement": seen.last_clean, "Measured again": seen.first_clean}
    else:
        found = {
            "Last clean": seen.last_clean,
            "First blocked": seen.first_blocked,
            "Last blocked": seen.last_blocked,
            "Clean again": seen.first_clean,
        }
    return {what: sighting for what, sighting in found.items() if sighting}


def caution(incident: Incident) -> str:
    return _OUTAGE_CAUTION if incident.kind == "outage" else _CAUTION
