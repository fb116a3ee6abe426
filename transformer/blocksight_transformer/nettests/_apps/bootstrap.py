"""The base of the tests that start Tor, and see how far it gets."""

import re
from typing import Annotated, ClassVar

import msgspec

from blocksight.core.mechanisms import Mechanism
from blocksight_transformer.evidence.failures import FailureKind, kind_of
from blocksight_transformer.fingerprints import Fingerprints
from blocksight_transformer.measurement import Items, LongText, Name
from blocksight_transformer.nettests import Nettest
from blocksight_transformer.nettests._apps.observation import app_observation
from blocksight_transformer.observation import Finding, HopView, Observation, Step
from blocksight_transformer.pages.model import PageModel
from blocksight_transformer.rules import Rule, apps

_PROGRESS = re.compile(r"Bootstrapped (\d{1,3})%")
# Only the first ooniprobe kept Tor's warnings. Later probes keep its progress alone.
_OWN_FAULT = re.compile(r"Network is unreachable|CLOCK_SKEW|[Oo]ur clock is")
# Tor's stages in percent: it opens a connection to a relay, shakes hands with it, and has a working link.
_CONNECTING, _CONNECTED, _LINKED, _DONE = 5, 10, 15, 100
_TIMEOUT_IF_UNSTATED = 600


class BootstrapKeys(msgspec.Struct, gc=False):
    bootstrap_time: float | None = None
    failure: str | None = None
    error: Name | None = None
    timeout: float | None = None
    rendezvous_method: Name | None = None
    tor_progress: int | None = None
    """Tor's own last report, which version 0.1 has even when it lost the log."""
    tor_log: Annotated[str, msgspec.Meta(max_length=2_000_000)] | None = None
    tor_logs: Items[LongText] | None = None

    @property
    def log(self) -> str:
        return self.tor_log or "\n".join(self.tor_logs or ())

    @property
    def progress(self) -> int | None:
        if self.bootstrap_time and not self.failure:
            return _DONE
        reported = [int(percent) for percent in _PROGRESS.findall(self.log)]
        return max(reported, default=self.tor_progress)

    @property
    def timed_out(self) -> bool:
        return self.error == "timeout-reached" or kind_of(self.failure or "") is FailureKind.TIMEOUT


class BootstrapTest(Nettest, gc=False):
    app: ClassVar[str]
    first_hop: ClassVar[str]
    """What Tor connects to first, in a reason's words."""
    stalled: ClassVar[Rule]
    test_keys: BootstrapKeys | None = None

    def observe(self, fingerprints: Fingerprints | None, page_model: PageModel | None) -> Observation:
        return app_observation(self, self.app, self._finding(self.test_keys or BootstrapKeys()))

    def describe(self) -> list[HopView]:
        keys = self.test_keys or BootstrapKeys()
        progress = "not recorded" if keys.progress is None else f"reached {keys.progress}%"
        return [HopView(self.app, [Step("start-up", progress + ("; timed out" if keys.timed_out else ""))])]

    def is_outdated(self, keys: BootstrapKeys) -> bool:
        """Whether this version of the test stalls everywhere."""
        return False

    def _finding(self, keys: BootstrapKeys) -> Finding:
        progress = keys.progress
        if progress is not None and progress >= _DONE:
            return Finding(apps.BOOTSTRAPPED, f"Tor connected to its network through {self.first_hop}")
        if not keys.timed_out:
            return Finding(apps.NOT_STARTED, "Tor stopped early, on an error that may be the probe's own")
        if self.is_outdated(keys):
            return Finding(
                apps.OUTDATED, "Tor timed out, as it now does everywhere with this version of the test"
            )
        if progress is None:
            return Finding(apps.TIMED_OUT, "Tor timed out, and the record does not say how far it got")
        if progress < _CONNECTING:
            return Finding(apps.NOT_STARTED, "Tor timed out before it tried to connect to anything")
        slept = (self.test_runtime or 0) > 2 * (keys.timeout or _TIMEOUT_IF_UNSTATED)
        if slept or _OWN_FAULT.search(keys.log):
            reason = "Tor timed out while the probe was offline, was suspended or had a wrong clock"
            return Finding(apps.OFFLINE, reason)
        if progress >= _LINKED:
            reason = f"Tor reached {self.first_hop} but timed out at {progress}%, as on a slow network"
            return Finding(apps.TIMED_OUT, reason)
        layer, step = ("tcp", "connection to") if progress < _CONNECTED else ("tls", "handshake with")
        reason = f"Tor stalled at {progress}%: its first {step} {self.first_hop} never completed"
        return Finding(self.stalled, reason, Mechanism.at(layer, "timeout"))
