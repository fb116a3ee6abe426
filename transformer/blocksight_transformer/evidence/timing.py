"""The probe's round trips, in milliseconds."""

from itertools import pairwise
from math import ceil, nan

import msgspec

from blocksight_transformer.evidence.control import ControlView
from blocksight_transformer.evidence.failures import FailureKind
from blocksight_transformer.evidence.path import Hop
from blocksight_transformer.measurement import ABSENT, Fetch, NetworkEvent, NetworkKeys, Operation

_decode_events = msgspec.json.Decoder(list[NetworkEvent] | None).decode
# Anything longer is a clock that jumped.
_LONGEST_SECONDS = 600.0
# The probes' usual limit on a step. Without it, an untimed time-out would look like a reset.
_USUAL_DEADLINE_MS = 10_000.0
# A shorter wait means that the probe stamped the request when it ended.
_SHORTEST_DEADLINE_MS = 1_000.0


def timing_features(
    hops: list[Hop], keys: NetworkKeys, control: ControlView | None, runtime: float | None
) -> tuple[float, float, float]:
    """The median and 95th percentile of the round trips, and the median's distance from the control."""
    trips = [
        trip
        for hop in hops
        for connect in hop.connects
        if connect.t0 is not None and not connect.failure and (trip := _span(connect))
    ] or _event_gaps(keys)
    wait = _fatal_wait(hops[-1], keys, runtime)
    if not trips:
        return (wait, wait, nan) if wait else (nan, nan, nan)
    trips.sort()
    median = _percentile(trips, 0.5)
    # The wait that ended the path tops the range: that is how the model tells a time-out from a reset.
    return median, wait or _percentile(trips, 0.95), median - _control_trip(keys, control) if control else nan


def _milliseconds(start: float | None, end: float | None) -> float:
    if start is None or end is None or not 0 < end - start < _LONGEST_SECONDS:
        return 0.0
    return (end - start) * 1000


def _span(entry: Operation) -> float:
    return _milliseconds(entry.t0, entry.t)


def _event_gaps(keys: NetworkKeys) -> list[float]:
    """Version 0.4 does not time connects; a write and the read that follows it make a round trip."""
    if len(keys.network_events) <= len(ABSENT):
        return []
    try:
        events = _decode_events(keys.network_events) or []
    except (ValueError, RecursionError):
        return []
    return [
        gap
        for write, read in pairwise(events)
        if write.operation == "write"
        and read.operation == "read"
        and not read.failure
        and (gap := _milliseconds(write.t, read.t))
    ]


def _fatal_wait(hop: Hop, keys: NetworkKeys, runtime: float | None) -> float:
    if hop.stop is None or hop.stop.failure is not FailureKind.TIMEOUT:
        return 0.0
    wait = _recorded_wait(hop.stop.entry, keys, runtime) if hop.stop.entry else 0.0
    return wait if wait >= _SHORTEST_DEADLINE_MS else _USUAL_DEADLINE_MS


def _recorded_wait(entry: Operation, keys: NetworkKeys, runtime: float | None) -> float:
    if entry.t0 is not None:
        return _span(entry)
    # Version 0.4 has one time an entry. A request's is its start, and the test ends with it.
    if isinstance(entry, Fetch):
        return _milliseconds(entry.t, runtime)
    # A connect's or a handshake's is its end, and they start as soon as the name is resolved.
    return _milliseconds(max((query.t for query in keys.queries or () if query.t), default=None), entry.t)


def _control_trip(keys: NetworkKeys, control: ControlView) -> float:
    """The control's round trip. OONI's control reports none, so the probe's to its addresses stands in."""
    if control.rtt_ms is not None and 0 <= control.rtt_ms < _LONGEST_SECONDS * 1000:
        return control.rtt_ms
    trips = [
        trip
        for connect in keys.tcp_connect or ()
        if connect.t0 is not None
        and not connect.failure
        and connect.ip in control.answers
        and (trip := _span(connect))
    ]
    return _percentile(sorted(trips), 0.5) if trips else nan


def _percentile(ordered: list[float], share: float) -> float:
    return ordered[ceil(share * len(ordered)) - 1]
