"""OONI's whatsapp test (ts-018): connects to the chat servers, and HTTPS to two other hosts."""

import re

from blocksight_transformer.evidence.failures import FailureKind
from blocksight_transformer.nettests._apps.app_test import AppTest
from blocksight_transformer.nettests._apps.endpoint import Endpoint, Reach
from blocksight_transformer.nettests._apps.entries import AppEntries
from blocksight_transformer.nettests._apps.services import Service

_CHAT_SERVER = re.compile(r"e\d+\.whatsapp\.net")
# The test stops after 60 seconds, by a clock that starts a moment before its entries' does.
_DEADLINE_SECONDS = 59.5


class WhatsApp(AppTest, gc=False):
    app = "WhatsApp"

    def services(self, entries: AppEntries) -> list[Service]:
        # The app tries each server on both ports until one works. Old probes pick one server at random.
        chat = entries.tcp(filter(_CHAT_SERVER.fullmatch, entries.looked_up), 443, 5222)
        chat = [each for each in chat if each.layer != "dns" or not self._ran_out_of_time(each, entries)]
        registration, web = (
            [each for each in entries.https([host]) if not self._ran_out_of_time(each, entries)]
            for host in ("v.whatsapp.net", "web.whatsapp.com")
        )
        chat_servers = Service("chat server", "chat servers", chat, one_tells=True)
        # A filter that reads names lets a bare connect through. These two are all that would show it.
        if [each.reach for each in registration + web] == [Reach.FAILED, Reach.FAILED]:
            return [chat_servers, Service("web host", "registration and web hosts", registration + web)]
        return [
            chat_servers,
            Service(
                "registration server", "registration servers", registration, needed=False, one_tells=True
            ),
            Service("web client", "web clients", web, needed=False, one_tells=True),
        ]

    def _ran_out_of_time(self, endpoint: Endpoint, entries: AppEntries) -> bool:
        """At its deadline the test records a time-out for its current step, and for each host to come."""
        stop = endpoint.hop.stop
        if stop is None or stop.failure is not FailureKind.TIMEOUT:
            return False
        queries = entries.keys.queries or ()
        if stop.layer != "dns":
            return bool(stop.entry and stop.entry.t and stop.entry.t >= _DEADLINE_SECONDS)
        ends = [each.t or self.test_runtime or 0 for each in queries if each.hostname == endpoint.name]
        return min(ends, default=0) >= _DEADLINE_SECONDS and any(each.answers for each in queries)


NETTEST = WhatsApp
