"""OONI's psiphon test (ts-015): Psiphon builds a tunnel, and the probe fetches a page through it.

The record shows none of Psiphon's own connections, so a failure has no layer and never proves a block.
"""

import msgspec

from blocksight_transformer.evidence.failures import FailureKind, kind_of
from blocksight_transformer.evidence.path import status_of
from blocksight_transformer.fingerprints import Fingerprints
from blocksight_transformer.measurement import Fetch, Items
from blocksight_transformer.nettests import Nettest
from blocksight_transformer.nettests._apps.observation import app_observation
from blocksight_transformer.observation import Finding, HopView, Observation, Step
from blocksight_transformer.pages.model import PageModel
from blocksight_transformer.rules import apps

_APP = "Psiphon"
_ITS_TIMEOUT = "tunnel establishment timeout"


class PsiphonKeys(msgspec.Struct, gc=False):
    bootstrap_time: float | None = None
    failure: str | None = None
    requests: Items[Fetch] | None = None

    @property
    def status(self) -> int:
        return max(map(status_of, self.requests or ()), default=0)

    @property
    def timed_out(self) -> bool:
        failure = self.failure or ""
        return _ITS_TIMEOUT in failure or kind_of(failure) is FailureKind.TIMEOUT


class Psiphon(Nettest, gc=False):
    test_keys: PsiphonKeys | None = None

    def observe(self, fingerprints: Fingerprints | None, page_model: PageModel | None) -> Observation:
        return app_observation(self, _APP, _finding(self.test_keys or PsiphonKeys()))

    def describe(self) -> list[HopView]:
        keys = self.test_keys or PsiphonKeys()
        tunnel = (
            "built" if keys.bootstrap_time or keys.status else "timed out" if keys.timed_out else "not built"
        )
        return [HopView(_APP, [Step("tunnel", tunnel), Step("http", str(keys.status or "no answer"))])]


def _finding(keys: PsiphonKeys) -> Finding:
    if keys.status:
        return Finding(apps.BOOTSTRAPPED, "Psiphon built its tunnel, and a site answered through it")
    if keys.bootstrap_time and not keys.failure and not keys.requests:
        return Finding(apps.BOOTSTRAPPED, "Psiphon built its tunnel")
    if keys.bootstrap_time:
        return Finding(apps.TUNNEL_UNUSED, "Psiphon built its tunnel, but the one request through it failed")
    if keys.timed_out:
        reason = "Psiphon timed out while building its tunnel, as it also does on a slow network"
        return Finding(apps.TIMED_OUT, reason)
    return Finding(apps.NOT_STARTED, "Psiphon did not start, for a cause that may be the probe's own")


NETTEST = Psiphon
