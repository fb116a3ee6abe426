"""Results get published, so their evidence must not lead to a volunteer."""

from msgspec.structs import replace

from blocksight.core.hosts import host_name, is_address, is_loopback, neighbourhood, plain_address
from blocksight_transformer.observation import Finding


def without_own_address(finding: Finding, probe_ip: object) -> Finding:
    """Old rows can hold the real `probe_ip`. In newer ones it is 127.0.0.1, and the probe has put
    `[scrubbed]` wherever its address was spelled the usual way."""
    own = probe_ip if isinstance(probe_ip, str) and not is_loopback(probe_ip) else ""
    host = finding.redirect_host
    return replace(
        finding,
        address=_unless_own(finding.address, own),
        redirect_host=host and (_unless_own(host, own) if is_address(host) else host_name(host)),
    )


def _unless_own(address: str | None, own: str) -> str | None:
    if address is None or not is_address(address):
        return None
    address = plain_address(address)
    # A home has a whole IPv6 prefix, so its router's address gives it away too.
    at_home = ":" in address and neighbourhood(address) == neighbourhood(own)
    return None if at_home or address == plain_address(own) else address
