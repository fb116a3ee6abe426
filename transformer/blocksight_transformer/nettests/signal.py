"""OONI's signal test (ts-029): an HTTPS request to each of Signal's hosts."""

from datetime import date
from fractions import Fraction

from blocksight.core.mechanisms import Mechanism
from blocksight.core.times import measurement_time
from blocksight_transformer.evidence.certificate import chain_of
from blocksight_transformer.evidence.failures import FailureKind
from blocksight_transformer.measurement import Name
from blocksight_transformer.nettests._apps.app_test import AppTest
from blocksight_transformer.nettests._apps.endpoint import Endpoint, Reach
from blocksight_transformer.nettests._apps.entries import AppEntries
from blocksight_transformer.nettests._apps.judge import Judgement
from blocksight_transformer.nettests._apps.services import Service
from blocksight_transformer.observation import Finding
from blocksight_transformer.rules import apps

_DOMAINS = (".signal.org", ".whispersystems.org")
_OLD_CHAT, _OLD_CHAT_RETIRED = "textsecure-service.whispersystems.org", date(2023, 11, 7)
_CHAT = ("chat.signal.org", _OLD_CHAT)
_RETIRED = (_OLD_CHAT, "api.directory.signal.org")
# The app looks this name up to learn of outages. Loopback addresses are its code, not a forgery.
_UPTIME, _OUTAGE = "uptime.signal.org", "127.0.0.2"
# Signal moved to this authority in October 2022, and these versions of the test do not know it.
_NEW_AUTHORITY = b"Signal Messenger"
_WITH_OLD_AUTHORITY_ONLY = ("0.1.", "0.2.0", "0.2.1")


class SignalMessenger(AppTest, gc=False):
    app = "Signal"
    test_version: Name | None = None

    def services(self, entries: AppEntries) -> list[Service]:
        named = {*entries.looked_up, *(host for _, host, _ in entries.fetches)} - {_UPTIME}
        started = measurement_time(self.measurement_start_time)
        if started and started.date() >= _OLD_CHAT_RETIRED:
            named.discard(_OLD_CHAT)
        names = sorted(
            (name for name in named if name.endswith(_DOMAINS)), key=lambda name: (name not in _CHAT, name)
        )
        hosts = [_allow_for_retirement(self._allow_for_old_authority(each)) for each in entries.https(names)]
        chat = [each for each in hosts if each.name in _CHAT]
        return [
            Service("host", "hosts", hosts, blocked_from=Fraction(4, 5)),
            Service("chat host", "chat hosts", chat, one_tells=True),
        ]

    def judge(self, entries: AppEntries) -> Judgement:
        judgement, uptime = AppTest.judge(self, entries), entries.resolvers.system(_UPTIME)
        witness = judgement.witness
        # A resolver that forges the hosts' addresses can forge this one too.
        failed = witness and not witness.works and witness.layer != "dns"
        if failed and uptime and _OUTAGE in uptime.addresses:
            return Judgement(
                Finding(apps.OUTAGE, "Signal's hosts failed while Signal itself reported an outage")
            )
        return judgement

    def _allow_for_old_authority(self, endpoint: Endpoint) -> Endpoint:
        entry = endpoint.hop.stop.entry if endpoint.hop.stop else None
        if (
            endpoint.mechanism is not Mechanism.TLS_CERTIFICATE
            or not entry
            or entry.failure != "ssl_unknown_authority"
        ):
            return endpoint
        chain = chain_of(entry)
        names_signal = any(_NEW_AUTHORITY in certificate for certificate in chain)
        outdated = (self.test_version or "").startswith(_WITH_OLD_AUTHORITY_ONLY)
        if names_signal and outdated:
            cause = "the probe is too old to know Signal's certificate authority"
            return Endpoint(endpoint.name, endpoint.hop, Reach.ANSWERED, cause)
        if names_signal or (outdated and not chain):
            return endpoint.unclear("the probe may not know Signal's certificate authority")
        return endpoint


def _allow_for_retirement(endpoint: Endpoint) -> Endpoint:
    """Probes' clocks can be years off, so a row's date does not prove that an old host still existed."""
    stop = endpoint.hop.stop
    denied = endpoint.name in _RETIRED and stop is not None and stop.failure is FailureKind.DENIED
    return endpoint.unclear("the name has no address, and Signal has retired it") if denied else endpoint


NETTEST = SignalMessenger
