"""OONI's torsf test (ts-030): Tor starts through Snowflake, whose proxies are volunteers' browsers."""

from blocksight_transformer.nettests._apps.bootstrap import BootstrapTest
from blocksight_transformer.rules import apps


class TorSnowflake(BootstrapTest, gc=False):
    app = "Tor Snowflake"
    first_hop = "a Snowflake bridge"
    # Weaker than a stall at a relay: Snowflake also stalls when no proxy is free.
    stalled = apps.PROXY_STALLED


NETTEST = TorSnowflake
