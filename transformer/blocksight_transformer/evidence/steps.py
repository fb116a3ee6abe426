"""What the probe met at each layer of a hop, in a few words for an explanation."""

from blocksight_transformer.evidence.content import Body
from blocksight_transformer.evidence.path import Hop, Layer


def probe_steps(hop: Hop) -> dict[Layer, str]:
    steps: dict[Layer, str] = {}
    if hop.lookup and hop.lookup.addresses:
        steps["dns"] = list_addresses(sorted(hop.lookup.addresses))
    if hop.connects:
        steps["tcp"] = f"{sum(not each.failure for each in hop.connects)} of {len(hop.connects)} connected"
    if hop.verified:
        steps["tls"] = "verified"
    if hop.response and hop.status and not hop.redirects:
        steps["http"] = page_words(hop.status, Body(hop.response.body).length)
    elif hop.status:
        steps["http"] = f"{hop.status} redirect"
    if hop.stop:
        steps[hop.stop.layer] = "; ".join(filter(None, [steps.get(hop.stop.layer), hop.stop.failure.words]))
    steps.setdefault("http", "not reached")
    return steps


def page_words(status: int, length: int) -> str:
    return f"{status}, {length:,} bytes"


def list_addresses(addresses: list[str]) -> str:
    return ", ".join(addresses[:3]) + (f" and {len(addresses) - 3} more" if len(addresses) > 3 else "")
