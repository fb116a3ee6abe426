"""OONI's tor test (ts-023): a handshake with each directory authority and each listed bridge."""

from fractions import Fraction

from blocksight.core.hosts import Url, address_of
from blocksight_transformer.evidence.failures import kind_of
from blocksight_transformer.evidence.lookup import Resolvers
from blocksight_transformer.evidence.own_faults import mark_own_faults
from blocksight_transformer.evidence.path import Stop, trace_hop
from blocksight_transformer.measurement import ByAddress, Items, Name, NetworkKeys
from blocksight_transformer.nettests._apps.app_test import AppTest
from blocksight_transformer.nettests._apps.endpoint import Endpoint, Reach, endpoint_of
from blocksight_transformer.nettests._apps.entries import AppEntries
from blocksight_transformer.nettests._apps.services import Service

# The first version had no name for an authority's port, and measured authorities as `or_port`.
_AUTHORITY, _RELAY, _DIRECTORY = "or_port_dirauth", "or_port", "dir_port"


class Target(NetworkKeys, gc=False):
    target_address: Name | None = None
    target_protocol: Name | None = None
    failure: str | None = None
    """Of the target's last operation. An obfs4 handshake has no entry of its own."""


class TorKeys(NetworkKeys, gc=False):
    targets: ByAddress[Target] | Items[Target] | None = None


class Tor(AppTest, gc=False):
    app = "Tor"
    test_keys: TorKeys | None = None

    def services(self, entries: AppEntries) -> list[Service]:
        targets = (self.test_keys and self.test_keys.targets) or []
        by_protocol: dict[str | None, list[Endpoint]] = {}
        for target in targets.values() if isinstance(targets, dict) else targets:
            by_protocol.setdefault(target.target_protocol, []).append(self._endpoint(target))
        authorities = by_protocol.pop(_AUTHORITY, None) or by_protocol.pop(_RELAY, [])
        directories = by_protocol.pop(_DIRECTORY, [])
        bridges = [endpoint for endpoints in by_protocol.values() for endpoint in endpoints]
        # Tor can reach its network through any relay. Censors block the whole public list, authorities
        # included, so these stand for it. Listed bridges die, so they can show only that Tor works.
        by_bridge = not authorities and any(each.works for each in bridges)
        return [
            Service(
                "directory authority",
                "directory authorities",
                authorities,
                works_from=Fraction(1, 3),
                partial_from=None,
                blocked_from=Fraction(4, 5),
            ),
            Service("listed bridge", "listed bridges", bridges, needed=by_bridge, partial_from=None),
            Service("directory port", "directory ports", directories, needed=False, partial_from=None),
        ]

    def _endpoint(self, target: Target) -> Endpoint:
        """A target's entries are its own, even where a private bridge's address was removed from them."""
        name, fetch = target.target_address or "a target", next(iter(target.requests or ()), None)
        port = next((connect.port for connect in target.tcp_connect or ()), None) or 0
        url = Url(name, target.target_protocol != _DIRECTORY, address_of(name), port)
        hop = trace_hop(url, target, Resolvers(target), fetch)
        if target.failure and not hop.status and (hop.stop is None or not hop.connects):
            hop.stop = Stop("tls" if hop.connects else "tcp", kind_of(target.failure))
        mark_own_faults([hop], None, self.test_runtime)
        endpoint = endpoint_of(name, hop)
        return endpoint._replace(reach=Reach.ANSWERED) if endpoint.works else endpoint


NETTEST = Tor
