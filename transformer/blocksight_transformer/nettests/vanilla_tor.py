"""OONI's vanilla_tor test (ts-016): Tor starts with its default settings."""

from blocksight_transformer.nettests._apps.bootstrap import BootstrapTest
from blocksight_transformer.rules import apps


class VanillaTor(BootstrapTest, gc=False):
    app = "Tor"
    first_hop = "a public relay"
    stalled = apps.STALLED


NETTEST = VanillaTor
