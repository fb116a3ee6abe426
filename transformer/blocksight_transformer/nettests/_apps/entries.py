"""Finds an app's endpoints among the lookups, connects, handshakes and requests of one measurement."""

from collections.abc import Iterable
from functools import cached_property

from blocksight.core.hosts import Url, fold_name, is_private, parse_url
from blocksight.core.mechanisms import Mechanism
from blocksight_transformer.evidence.dns import check_dns
from blocksight_transformer.evidence.failures import FailureKind
from blocksight_transformer.evidence.lookup import Resolvers
from blocksight_transformer.evidence.own_faults import mark_own_faults
from blocksight_transformer.evidence.path import Hop, trace_hop
from blocksight_transformer.fingerprints import Fingerprints
from blocksight_transformer.measurement import Fetch, Measurement, NetworkKeys, UnreadableError
from blocksight_transformer.nettests._apps.endpoint import Endpoint, Reach, best_of, endpoint_of
from blocksight_transformer.pages.check import check_page
from blocksight_transformer.pages.model import PageModel
from blocksight_transformer.rules import pages

# Each endpoint is looked for in every list. Real tests have up to 35.
MOST_ENDPOINTS = 100

_FALSE_ANSWERS = {
    "bogon": "the resolver gave a private or loopback address",
    "sinkhole": "the resolver gave a known sinkhole",
}
_OWN_NETWORK = "the resolver gave an address in the probe's own network"
# Android reports this for a denied name, and also when the phone has no connection.
_ANDROID_FAILURE = "android_dns_cache_no_data"


class AppEntries:
    def __init__(
        self,
        measurement: Measurement,
        keys: NetworkKeys | None,
        fingerprints: Fingerprints | None,
        page_model: PageModel | None,
    ) -> None:
        self.keys = keys or NetworkKeys()
        self.resolvers = Resolvers(self.keys)
        self._measurement = measurement
        self._fingerprints = fingerprints
        self._page_model = page_model
        self._traced = 0

    @cached_property
    def looked_up(self) -> list[str]:
        names = (fold_name(query.hostname) for query in self.keys.queries or () if query.hostname)
        return list(dict.fromkeys(names))

    @cached_property
    def fetches(self) -> dict[tuple[bool, str, int], Fetch]:
        """By whether it used TLS, its host and its port. Of several such requests, one that failed."""
        by_origin = {}
        for fetch in sorted(self.keys.requests or (), key=lambda fetch: bool(fetch.failure)):
            if fetch.request and (url := parse_url(fetch.request.url or "")):
                by_origin[url.secure, url.host, url.port] = fetch
        return by_origin

    def https(self, hosts: Iterable[str]) -> list[Endpoint]:
        """Those of the hosts that the probe tried to fetch from."""
        tried = (host for host in hosts if (True, host, 443) in self.fetches or host in self.looked_up)
        return [self._endpoint(host, self._trace(True, host, 443)) for host in tried]

    def cleartext(self, host: str, *ports: int) -> list[Endpoint]:
        """One for each port: a connect, and an HTTP request if the test made one."""
        return [self._endpoint(host, self._trace(False, host, port)) for port in ports]

    def tcp(self, hosts: Iterable[str], *ports: int) -> list[Endpoint]:
        """Those of the hosts that the probe looked up. A host works if one of the ports does."""
        return [best_of(self.cleartext(host, *ports)) for host in hosts if host in self.looked_up]

    def read_page(self, endpoint: Endpoint) -> Endpoint | None:
        """The endpoint anew, if its cleartext answer is a block page or a portal, or leads to one."""
        hops = [endpoint.hop]
        if hops[0].redirects and (url := parse_url(hops[0].headers.get("location", ""), hops[0].url)):
            target = self._trace(url.secure, url.host, url.port)
            hops += [target] if target.status else []
        country = self._measurement.probe_cc
        page = check_page(hops, None, False, country, self._fingerprints, self._page_model)
        if page.rule.verdict == "blocked":
            blocked = endpoint.failed("a block page came back", Mechanism.HTTP_BLOCKPAGE)
            return blocked._replace(fingerprint=page.fingerprint, page_template=page.template)
        if page.rule is pages.PORTAL:
            return endpoint._replace(reach=Reach.PORTAL, cause="a captive portal answered")
        return None

    def _trace(self, secure: bool, host: str, port: int) -> Hop:
        self._traced += 1
        if self._traced > MOST_ENDPOINTS:
            raise UnreadableError(f"The measurement names more than {MOST_ENDPOINTS} endpoints of its app.")
        url = Url(f"{'https' if secure else 'http'}://{host}:{port}/", secure, host, port)
        # A web test has one site, and the shared code gives it every connect that no lookup rules out.
        lookup = self.resolvers.system(host)
        addresses = lookup.addresses if lookup else {host}
        own = NetworkKeys(
            tcp_connect=[each for each in self.keys.tcp_connect or () if each.ip in addresses],
            tls_handshakes=self.keys.tls_handshakes if secure else None,
        )
        hop = trace_hop(url, own, self.resolvers, self.fetches.get((secure, host, port)))
        if hop.stop and hop.stop.failure is FailureKind.DENIED and self._resolver_was_silent:
            hop.stop = hop.stop._replace(failure=FailureKind.LOOKUP_FAILED)
        mark_own_faults([hop], None, self._measurement.test_runtime)
        return hop

    def _endpoint(self, name: str, hop: Hop) -> Endpoint:
        """A false address takes the blame for whatever happened at it."""
        endpoint, network = endpoint_of(name, hop), self._measurement.probe_network
        dns = check_dns([hop], self.resolvers, None, network, self._fingerprints)
        if dns.false_on_its_face and not (dns.how == "bogon" and self._behind_a_proxy):
            failure = endpoint.failed(_FALSE_ANSWERS[dns.how], Mechanism.at("dns", dns.how))
            return failure._replace(fingerprint=dns.fingerprint)
        if hop.lookup and network in hop.lookup.networks and endpoint.reach is not Reach.ANSWERED:
            # Providers host apps' caches too, so such an address proves nothing until it fails.
            failed = endpoint.reach is Reach.FAILED
            return (
                endpoint.failed(_OWN_NETWORK, Mechanism.DNS_FORGED)
                if failed
                else endpoint.unclear(_OWN_NETWORK)
            )
        return endpoint

    @cached_property
    def _resolver_was_silent(self) -> bool:
        queries = self.keys.queries or ()
        online = any(not connect.failure for connect in self.keys.tcp_connect or ())
        return bool(queries) and not online and all(query.failure == _ANDROID_FAILURE for query in queries)

    @cached_property
    def _behind_a_proxy(self) -> bool:
        """Some VPNs answer every lookup with a private address, and relay the connections to it."""
        proven = (each for each in self.keys.tls_handshakes or () if not (each.failure or each.no_tls_verify))
        lookups = {self.resolvers.system(fold_name(each.server_name)) for each in proven if each.server_name}
        return any(
            lookup and lookup.addresses and all(map(is_private, lookup.addresses)) for lookup in lookups
        )
