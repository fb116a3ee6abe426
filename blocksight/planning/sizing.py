"""From what a request costs to how many one-core replicas a given traffic needs."""

import math
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from blocksight.core.errors import InvalidInputError

HEADROOM = 2
MAX_BATCH_ROWS = 200
MOST_REFUSED = 0.01
_DELAYS_MS = (0, 1, 2, 5, 10, 20)
_WORTH_A_DELAY = 0.05
_UTILISATION_STEP = 0.05
_SIMULATED_REQUESTS = 50_000


@dataclass(frozen=True)
class Traffic:
    rate: float
    """Requests a second, at the peak."""
    batch: int
    p99_ms: float
    max_utilisation: float
    room: int | None = None
    """How many of these requests fit in a transformer at once; None if the others wait in front of it."""


@dataclass(frozen=True)
class Costs:
    """In seconds, for requests sent one at a time."""

    round_trips: NDArray[np.float64]
    transformer: float | None
    """CPU a request; None if callers send tensors straight to the predictor."""
    predictor: float
    model_call: float
    """The part of a model run that does not grow with its rows, and that merged requests share."""


@dataclass(frozen=True)
class ServicePlan:
    service_time: float
    replicas: int
    max_replicas: int
    in_flight: float
    """The mean number of requests in a replica that runs at the plan's utilisation."""

    @property
    def scale_target(self) -> int:
        """Rounded down, so that scaling starts before the goal is at risk."""
        return max(1, math.floor(self.in_flight))


@dataclass(frozen=True)
class Plan:
    services: dict[str, ServicePlan]
    utilisation: float
    batch_delay_ms: int
    p99_ms: float
    refused: float
    """The share of requests that find a transformer full."""

    @property
    def replicas(self) -> int:
        return sum(service.replicas for service in self.services.values())


def make_plan(traffic: Traffic, costs: Costs) -> Plan:
    """The shortest batch delay that comes within 5% of the fewest replicas that meet the goal."""
    delays = _DELAYS_MS if 2 * traffic.batch <= MAX_BATCH_ROWS else (0,)
    plans = [plan for delay in delays if (plan := _busiest_plan(traffic, costs, delay))]
    if not plans and traffic.room:
        make_plan(replace(traffic, room=None), costs)  # It raises if the p99 is what fails.
        raise InvalidInputError(
            f"A transformer has room for only {traffic.room} such request at a time, so it would refuse too "
            "many at any utilisation. Lower --batch or raise --max_bytes_in_flight."
        )
    if not plans:
        lone_ms = np.percentile(costs.round_trips, 99) * 1000
        raise InvalidInputError(
            f"No number of replicas gives a p99 of {traffic.p99_ms:g} ms at a batch size of {traffic.batch}: "
            f"even with no queue it is {lone_ms:.1f} ms here. Lower --batch or raise --p99_ms."
        )
    fewest = min(plan.replicas for plan in plans)
    return next(plan for plan in plans if plan.replicas <= fewest * (1 + _WORTH_A_DELAY))


def _busiest_plan(traffic: Traffic, costs: Costs, delay_ms: int) -> Plan | None:
    if np.percentile(costs.round_trips, 99) * 1000 + delay_ms > traffic.p99_ms:
        return None
    for step in range(math.ceil(round(traffic.max_utilisation / _UTILISATION_STEP, 6))):
        plan = _plan_at(
            traffic, costs, round(traffic.max_utilisation - step * _UTILISATION_STEP, 6), delay_ms
        )
        if plan.p99_ms <= traffic.p99_ms and plan.refused <= MOST_REFUSED:
            return plan
    return None


def _plan_at(traffic: Traffic, costs: Costs, utilisation: float, delay_ms: int) -> Plan:
    random = np.random.default_rng(0)
    round_trips = random.choice(costs.round_trips, _SIMULATED_REQUESTS)
    # Service times are taken to vary as the round trips did.
    spread = round_trips / costs.round_trips.mean()
    delay = delay_ms / 1000

    def service(service_time: float, time_inside: float) -> ServicePlan:
        # Rows a second x service time / (utilisation x batch), in which the batch cancels.
        needed = traffic.rate * service_time / utilisation
        at_peak, most = (max(1, math.ceil(round(needed * factor, 6))) for factor in (1, HEADROOM))
        return ServicePlan(service_time, at_peak, most, in_flight=utilisation / service_time * time_inside)

    merged = min(
        1 + delay * min(traffic.rate, utilisation / costs.predictor), MAX_BATCH_ROWS // traffic.batch
    )
    predictor = costs.predictor - min(costs.model_call, costs.predictor / 2) * (1 - 1 / max(1, merged))
    waits = delay + _queue_waits(spread * predictor, utilisation, random)
    services = {"predictor": service(predictor, predictor + waits.mean())}
    refused = 0.0
    if costs.transformer is not None:
        waits += _queue_waits(spread * costs.transformer, utilisation, random)
        time_inside = costs.transformer + predictor + waits.mean()
        services = {"transformer": service(costs.transformer, time_inside), **services}
        if traffic.room:
            refused = _refused(utilisation * (1 + predictor / costs.transformer), traffic.room)
    return Plan(
        services, utilisation, delay_ms, float(np.percentile(round_trips + waits, 99)) * 1000, refused
    )


def _refused(load: float, room: int) -> float:
    """The requests in a replica share its core, so their number is geometric, cut off at `room`."""
    return float(1 / np.sum(load ** -np.arange(room + 1.0))) if room * math.log(load) > -20 else 0.0


def _queue_waits(
    service_times: NDArray[np.float64], utilisation: float, random: np.random.Generator
) -> NDArray[np.float64]:
    """How long each request queues for one core, with Poisson arrivals (Lindley's recursion, unrolled)."""
    gaps = random.exponential(service_times.mean() / utilisation, len(service_times))
    backlog = np.concatenate([[0], np.cumsum(service_times - gaps)[:-1]])
    return np.asarray(backlog - np.minimum.accumulate(backlog))
