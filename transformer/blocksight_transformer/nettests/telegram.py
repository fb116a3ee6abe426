"""OONI's telegram test (ts-020): an HTTP request to each data centre's address, and the web client."""

from fractions import Fraction

from blocksight.core.hosts import is_address, is_private, parse_url, same_site
from blocksight_transformer.nettests._apps.app_test import AppTest
from blocksight_transformer.nettests._apps.endpoint import Endpoint, Reach, best_of
from blocksight_transformer.nettests._apps.entries import AppEntries
from blocksight_transformer.nettests._apps.services import Service

_WEB_CLIENT = "web.telegram.org"
# How a data centre turns down a request that is not in Telegram's protocol.
_STATUSES = (404, 501)
_SERVER = "nginx/0.3.33"


class Telegram(AppTest, gc=False):
    app = "Telegram"

    def services(self, entries: AppEntries) -> list[Service]:
        centres = [
            best_of(_vetted(each, entries) for each in entries.cleartext(address, 443, 80))
            for address in _data_centres(entries)
        ]
        return [
            # Each account lives in one data centre, so a censor need not block them all.
            Service("data centre", "data centres", centres, blocked_from=Fraction(5, 6)),
            Service("web client", "web clients", entries.https([_WEB_CLIENT]), needed=False, one_tells=True),
        ]


def _data_centres(entries: AppEntries) -> list[str]:
    """The addresses that the probe knew without a lookup. Its list has changed over the years."""
    tried = {connect.ip or "" for connect in entries.keys.tcp_connect or ()} | {
        host for _, host, _ in entries.fetches
    }
    resolved = {
        answer.ipv4 or answer.ipv6 for query in entries.keys.queries or () for answer in query.answers or ()
    }
    return sorted(each for each in tried - resolved if is_address(each) and not is_private(each))


def _vetted(endpoint: Endpoint, entries: AppEntries) -> Endpoint:
    """The request is in cleartext, so anyone on the way could have answered it."""
    hop = endpoint.hop
    if endpoint.reach is not Reach.ANSWERED or hop.headers.get("server") == _SERVER:
        return endpoint
    target = parse_url(hop.headers.get("location", "")) if hop.redirects else None
    if target and same_site(target.host, _WEB_CLIENT):
        return endpoint
    if intercepted := entries.read_page(endpoint):
        return intercepted
    return endpoint if hop.status in _STATUSES else endpoint.unclear("the answer is not Telegram's")


NETTEST = Telegram
