"""OONI's torsf test (ts-030): Tor starts through Snowflake, whose proxies are volunteers' browsers."""

from datetime import date

from blocksight.core.times import measurement_time
from blocksight_transformer.measurement import Name
from blocksight_transformer.nettests._apps.bootstrap import BootstrapKeys, BootstrapTest
from blocksight_transformer.rules import apps

# A version has one domain front built in. These stopped working on these days (ooni/probe#2794).
_FRONT_RETIRED = {
    ("0.1.", "0.2.", "0.3.", "0.4."): date(2023, 9, 20),
    ("0.5.0",): date(2024, 3, 1),
}


class TorSnowflake(BootstrapTest, gc=False):
    app = "Tor Snowflake"
    first_hop = "a Snowflake bridge"
    # Weaker than a stall at a relay: Snowflake also stalls when no proxy is free.
    stalled = apps.PROXY_STALLED
    test_version: Name | None = None

    def is_outdated(self, keys: BootstrapKeys) -> bool:
        started = measurement_time(self.measurement_start_time)
        return keys.rendezvous_method != "amp" and any(
            (self.test_version or "").startswith(versions) and (started is None or started.date() >= retired)
            for versions, retired in _FRONT_RETIRED.items()
        )


NETTEST = TorSnowflake
