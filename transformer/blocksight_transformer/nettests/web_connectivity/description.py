"""One measurement hop by hop, probe beside control, for people to read."""

from blocksight.core.hosts import Url, host_name, is_address
from blocksight_transformer.evidence.control import ControlView
from blocksight_transformer.evidence.path import Hop
from blocksight_transformer.evidence.steps import list_addresses, page_words, probe_steps
from blocksight_transformer.observation import HopView, Step


def describe_hops(hops: list[Hop], control: ControlView | None) -> list[HopView]:
    views = []
    for hop in hops:
        theirs = _control_steps(control, hop.url, first=hop is hops[0], last=hop is hops[-1])
        steps = [
            Step(layer, probe, theirs.get(layer, "" if control else "no control"))
            for layer, probe in probe_steps(hop).items()
        ]
        views.append(HopView(hop.url.text if hop is hops[0] else _origin(hop), steps))
    return views


def _origin(hop: Hop) -> str:
    """A redirect's path and query can hold the volunteer's address, so they are left out."""
    if is_address(hop.url.host):
        return host_name(hop.url.host)
    return f"{'https' if hop.url.secure else 'http'}://{host_name(hop.url.host)}/"


def _control_steps(control: ControlView | None, url: Url, first: bool, last: bool) -> dict[str, str]:
    """The control reports its first hop's lookup and connects, and its last hop's page."""
    steps: dict[str, str] = {}
    if control and first:
        steps["dns"] = list_addresses(control.addresses) or "no address"
        steps["tcp"] = f"{len(connected)} connected" if (connected := control.connected(url.port)) else ""
        steps["tls"] = "verified" if control.verified(url.host) else ""
    if control and last:
        steps["http"] = page_words(control.status, control.length) if control.status else "no page"
    return steps
