"""A group of endpoints that do one job for an app, and what their failures add up to."""

from collections import Counter
from collections.abc import Sequence
from fractions import Fraction
from typing import NamedTuple

from blocksight.core.mechanisms import Mechanism
from blocksight_transformer.nettests._apps.endpoint import Endpoint, Reach

# A retired host is denied, and a dead one refuses or stays silent. Neither resets a connection.
_RESETS = (Mechanism.TCP_RESET, Mechanism.TLS_RESET, Mechanism.HTTP_RESET)


class Service(NamedTuple):
    """Shares are of the endpoints that clearly worked or clearly failed."""

    one: str
    several: str
    """What to call them: "data centre" and "data centres"."""
    endpoints: Sequence[Endpoint]
    needed: bool = True
    """Whether the app is of no use without it. A block of any other service is a partial one."""
    works_from: Fraction = Fraction(0)
    """The share that must work. One endpoint always must."""
    partial_from: Fraction | None = Fraction(1, 2)
    """The share that must fail for a partial block; None where dead endpoints are usual."""
    blocked_from: Fraction = Fraction(1)
    """The share that must fail for the service to count as blocked."""
    one_tells: bool = False
    """Whether one endpoint's failure can show a block: it is the only one, or a random sample."""

    @property
    def working(self) -> list[Endpoint]:
        return [each for each in self.endpoints if each.works]

    @property
    def failing(self) -> list[Endpoint]:
        return [each for each in self.endpoints if each.reach is Reach.FAILED]

    @property
    def works(self) -> bool:
        working = len(self.working)
        return working > 0 and working >= self.works_from * (working + len(self.failing))

    @property
    def is_blocked(self) -> bool:
        return self._fails_from(self.blocked_from)

    @property
    def is_singled_out(self) -> bool:
        """Whether its failures are more than a stray one, given that other servers of the app answer."""
        failing = self.failing
        if self.partial_from is None or not failing:
            return False
        if len(self.endpoints) == 1:
            return self.one_tells and not self.needed and _is_aimed_at(failing[0])
        tampered = [each for each in failing if each.is_forged or each.mechanism in _RESETS]
        return len(tampered) > 1 or (count_servers(failing) > 1 and self._fails_from(self.partial_from))

    @property
    def typical_failure(self) -> Endpoint:
        failing = self.failing
        counts = Counter(each.mechanism for each in failing)
        return max(failing, key=lambda each: counts[each.mechanism])

    def name_some(self, owner: str, count: int) -> str:
        """Such as "5 of Signal's 6 hosts"."""
        total = len(self.endpoints)
        if total == 1:
            return f"{owner} {self.one}"
        some = str(count) if count < total else "both" if total == 2 else "all"
        return f"{some} of {owner} {'' if some == 'both' else f'{total} '}{self.several}"

    def _fails_from(self, share: Fraction) -> bool:
        # An endpoint whose try says nothing might have worked, so most must have been clear.
        failing = len(self.failing)
        clear = failing + len(self.working)
        return 2 * clear >= len(self.endpoints) and failing >= share * clear > 0


def count_servers(failing: Sequence[Endpoint]) -> int:
    """Names that share an address go silent together, so they are one failure."""
    return len({(each.is_silent and frozenset(each.addresses)) or each.name for each in failing})


def _is_aimed_at(endpoint: Endpoint) -> bool:
    """A lone lookup can fail with the resolver, and a server that was reached can be slow."""
    return not endpoint.is_silent or endpoint.layer in ("tcp", "tls")
