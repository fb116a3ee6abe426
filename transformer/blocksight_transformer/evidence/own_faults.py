"""Tells failures that the probe's own device explains from those that only look so."""

from datetime import timedelta

from blocksight_transformer.evidence.certificate import certificate_of
from blocksight_transformer.evidence.control import ControlView
from blocksight_transformer.evidence.failures import FailureKind
from blocksight_transformer.evidence.path import Hop, Stop

# Every step of a test has a limit of a minute or less. A longer test means that the device slept.
_LONGEST_TEST_SECONDS = 600
_AFTER_SLEEP = (FailureKind.TIMEOUT, FailureKind.RESET, FailureKind.CLOSED)
# One of a site's servers can lag behind the others with a renewed certificate, but not for this long.
_LONG_EXPIRED = timedelta(days=30)


def mark_own_faults(hops: list[Hop], control: ControlView | None, runtime: float | None) -> None:
    """Rename the failure that ended the path, if the probe is its likely cause, or is cleared of it."""
    last = hops[-1]
    if last.stop is None or last.stop.failure is FailureKind.BOGON:
        return
    if last.stop.failure in _AFTER_SLEEP and runtime is not None and runtime > _LONGEST_TEST_SECONDS:
        last.stop = last.stop._replace(failure=FailureKind.SUSPENDED)
    elif last.stop.layer in ("dns", "tcp") and len(hops) == 1 and _needs_ipv6(last, control):
        last.stop = last.stop._replace(failure=FailureKind.NO_IPV6)
    elif last.stop.failure is FailureKind.STALE_CERTIFICATE and _wrong_by_any_clock(last, last.stop, control):
        last.stop = last.stop._replace(failure=FailureKind.BAD_CERTIFICATE)


def _wrong_by_any_clock(hop: Hop, stop: Stop, control: ControlView | None) -> bool:
    """A probe checks a certificate's dates first, so its error hides whatever else is wrong."""
    certificate = certificate_of(stop.entry)
    if certificate is None:
        return False
    if certificate.self_signed or not certificate.is_for(hop.url.host):
        return True
    # The site's own certificate may have expired, unless the control was shown a valid one there.
    if control is None or hop.tried.isdisjoint(control.verified(hop.url.host)):
        return False
    return control.time is not None and control.time - certificate.not_after > _LONG_EXPIRED


def _needs_ipv6(hop: Hop, control: ControlView | None) -> bool:
    """Without IPv6 a device cannot connect to such a site, and its resolver may hide the addresses."""
    addresses = control.addresses if control else []
    return ":" in hop.url.host or (bool(addresses) and all(":" in address for address in addresses))
