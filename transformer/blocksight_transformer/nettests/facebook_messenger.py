"""OONI's facebook_messenger test (ts-019): a lookup of each host, then a connect to its address."""

from fractions import Fraction
from ipaddress import ip_address, ip_network

from blocksight.core.hosts import neighbourhood
from blocksight.core.mechanisms import Mechanism
from blocksight_transformer.nettests._apps.app_test import AppTest
from blocksight_transformer.nettests._apps.endpoint import Endpoint
from blocksight_transformer.nettests._apps.entries import AppEntries
from blocksight_transformer.nettests._apps.services import Service

# The test's seventh host, for calls, speaks UDP and is never connected to.
_CHAT = ("edge-mqtt.facebook.com", "b-graph.facebook.com", "b-api.facebook.com")
_OTHERS = ("star.c10r.facebook.com", "scontent.xx.fbcdn.net", "external.xx.fbcdn.net")

# At each of its sites Meta gives chat, the API, media and the website an address each, side by side.
# Forgers give all hosts the same few, or random ones.
_JOBS = 4
_META_NETWORKS = {32934, 63293}
# For old probes, which do not record an answer's network.
_META_RANGES = [
    ip_network(each)
    for each in (
        *("31.13.24.0/21", "31.13.64.0/18", "45.64.40.0/22", "57.144.0.0/14", "66.220.144.0/20"),
        *("69.63.176.0/20", "69.171.224.0/19", "102.132.96.0/20", "129.134.0.0/16", "157.240.0.0/16"),
        *("163.70.128.0/17", "173.252.64.0/18", "179.60.192.0/22", "185.60.216.0/22", "2a03:2880::/32"),
    )
]


class FacebookMessenger(AppTest, gc=False):
    app = "Facebook Messenger"

    def services(self, entries: AppEntries) -> list[Service]:
        found = entries.tcp(_CHAT + _OTHERS, 443)
        hosts = [
            each.failed("the resolver gave an address that is not Facebook's", Mechanism.DNS_FORGED)
            if _is_foreign(each, found)
            else each
            for each in found
        ]
        return [
            Service("host", "hosts", hosts, blocked_from=Fraction(4, 5)),
            Service("chat host", "chat hosts", [each for each in hosts if each.name in _CHAT]),
        ]


def _is_foreign(endpoint: Endpoint, hosts: list[Endpoint]) -> bool:
    lookup = endpoint.hop.usable_lookup
    if not (lookup and endpoint.addresses) or endpoint.layer == "dns" or lookup.networks & _META_NETWORKS:
        return False
    if any(ip_address(address) in each for address in endpoint.addresses for each in _META_RANGES):
        return False
    # That recognises a site of Meta's that is in no list yet, which the probe's own check gets wrong.
    near = set(map(neighbourhood, endpoint.addresses))
    answers = {frozenset(each.addresses) for each in hosts if near & set(map(neighbourhood, each.addresses))}
    return len(answers) < (_JOBS if lookup.networks else 2)


NETTEST = FacebookMessenger
