"""What others proved about each step of one hop.

The witnesses are the control, the probe's own encrypted DNS, and any handshake in which the probe verified
the host at an address from another resolver. Each speaks only for the steps that it took, so a control that
got no page can still show that a lookup, a connect or a handshake should have worked.
"""

from blocksight_transformer.evidence.control import ControlView
from blocksight_transformer.evidence.failures import FailureKind
from blocksight_transformer.evidence.lookup import Resolvers
from blocksight_transformer.evidence.path import Hop, Stop


class Witnesses:
    def __init__(self, hop: Hop, first: Hop, resolvers: Resolvers, control: ControlView | None) -> None:
        self._hop = hop
        self.site_is_up = control is not None and control.site_is_up
        """The control got a page, so every step of every hop worked for it, at some address."""
        self.control = control if hop.url.host == first.url.host else None
        """None for a redirect's other host: the control reports its steps for the first host alone."""
        self.encrypted = resolvers.encrypted(hop.url.host)

    @property
    def published(self) -> set[str]:
        """The host's addresses, from resolvers whose answers nobody on the probe's network can forge."""
        return self.encrypted.addresses | self.control.answers if self.control else self.encrypted.addresses

    @property
    def verified(self) -> set[str]:
        """The addresses that proved by TLS, to anyone, that they serve the host."""
        return self._verified_by_control.union(self._hop.verified_elsewhere)

    @property
    def found_the_site(self) -> bool:
        return self.site_is_up or bool(self.verified)

    @property
    def deny_the_name(self) -> bool:
        """Sites answer by region, and encrypted DNS is asked from the probe's. Only TLS outranks it."""
        return self.encrypted.failure is FailureKind.DENIED and not self._hop.verified_elsewhere

    def passed(self, stop: Stop) -> bool:
        """Whether the step at which the probe stopped worked for a witness."""
        if stop.layer == "dns":
            resolved = self.control is not None and self.control.resolved_a_live_name
            return (resolved or self.found_the_site) and not self.deny_the_name
        if self.site_is_up:
            return True
        if self.control is None or not stop.layer_is_known:
            return False
        if stop.layer == "tcp" and not self._hop.tried.isdisjoint(self.control.connected(self._hop.url.port)):
            return True
        return stop.layer != "http" and self.verified_where_tried and not self.failed_where_tried(stop)

    @property
    def verified_where_tried(self) -> bool:
        return not self._hop.tried.isdisjoint(self._verified_by_control)

    def failed_where_tried(self, stop: Stop) -> bool:
        """Whether the control failed at each of the probe's addresses, no later than the probe did."""
        hop = self._hop
        return self.control is not None and self.control.failed_at(hop.tried, hop.url.port, stop.layer)

    @property
    def _verified_by_control(self) -> set[str]:
        return self.control.verified(self._hop.url.host) if self.control else set()
