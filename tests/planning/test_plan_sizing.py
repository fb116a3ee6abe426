import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from blocksight.core.errors import InvalidInputError
from blocksight.planning.describe import describe
from blocksight.planning.measure import room_for
from blocksight.planning.sizing import Costs, Traffic, make_plan


def steady(predictor, transformer=None, model_call=0.0):
    return Costs(np.full(50, predictor + (transformer or 0)), transformer, predictor, model_call)


def test_replicas_follow_the_formula_and_leave_room_for_twice_the_peak():
    plan = make_plan(Traffic(1200, 200, 2000, 0.7), steady(0.002, transformer=0.1))
    assert plan.utilisation == 0.7
    assert {name: (each.replicas, each.max_replicas) for name, each in plan.services.items()} == {
        "transformer": (172, 343),
        "predictor": (4, 7),
    }


def test_an_exact_fit_is_not_rounded_up():
    assert make_plan(Traffic(700, 200, 1000, 0.7), steady(0.003)).services["predictor"].replicas == 3


@pytest.mark.parametrize("busy", [0.3, 0.5, 0.7, 0.8])
def test_requests_in_flight_match_queueing_theory(busy):
    service = make_plan(Traffic(1000, 200, 10_000, busy), steady(0.004)).services["predictor"]
    pollaczek_khinchine = busy + busy**2 / (2 * (1 - busy))
    assert service.in_flight == pytest.approx(pollaczek_khinchine, rel=0.06)
    assert service.scale_target == max(1, math.floor(pollaczek_khinchine))


def test_a_transformer_holds_a_request_while_the_predictor_works_on_it():
    quick, slow = (make_plan(Traffic(100, 200, 5000, 0.7), steady(each, 0.05)) for each in (0.001, 0.05))
    assert slow.services["transformer"].in_flight > 1.8 * quick.services["transformer"].in_flight


def test_a_tight_goal_costs_replicas():
    loose, tight = (make_plan(Traffic(1200, 200, goal, 0.7), steady(0.004)) for goal in (50, 12))
    assert tight.p99_ms <= 12 < loose.p99_ms <= 50
    assert tight.utilisation < loose.utilisation
    assert tight.replicas > loose.replicas


def test_uneven_requests_cost_replicas():
    traffic = Traffic(1200, 200, 30, 0.7)
    uneven = Costs(np.array([0.002] * 8 + [0.012] * 2), None, 0.004, 0)
    assert make_plan(traffic, uneven).replicas > make_plan(traffic, steady(0.004)).replicas


def test_a_transformer_with_little_room_runs_cooler_or_behind_a_queue():
    costs, traffic = steady(0.002, transformer=0.05), Traffic(1200, 200, 2000, 0.7, room=4)
    plan, queued = make_plan(traffic, costs), make_plan(Traffic(1200, 200, 2000, 0.7), costs)
    load = 0.3 * 1.04
    assert (plan.utilisation, queued.utilisation) == (0.3, 0.7)
    assert plan.refused == pytest.approx(load**4 * (1 - load) / (1 - load**5))
    text = describe(traffic, plan, queued)
    assert "room for 4 such requests, and refuses 0.7%" in text
    assert "containerConcurrency: 4" in text and "86 transformers" in text
    with pytest.raises(InvalidInputError, match="room for only 1"):
        make_plan(Traffic(1200, 200, 2000, 0.7, room=1), costs)


@pytest.mark.parametrize(
    ("sizes", "limit", "room"),
    [([100_000], None, 5), ([1000, 199_000], None, 4), ([9], None, 122), ([100_000], 1, 1)],
)
def test_room_follows_the_bytes_of_a_batch(sizes, limit, room):
    assert room_for([bytes(size) for size in sizes], 200, limit) == room


def test_a_goal_below_a_lone_request_says_what_to_change():
    with pytest.raises(InvalidInputError, match=r"p99 of 50 ms .* 102\.0 ms here\. Lower --batch"):
        make_plan(Traffic(1200, 200, 50, 0.7), steady(0.002, transformer=0.1))


@pytest.mark.parametrize(
    ("traffic", "delayed"),
    [
        (Traffic(20_000, 1, 50, 0.7), True),
        (Traffic(10, 1, 50, 0.7), False),
        (Traffic(20_000, 200, 50, 0.7), False),
        (Traffic(20_000, 1, 1.4, 0.7), False),
    ],
    ids=["saves replicas", "one replica anyway", "batches are full", "no time to spare"],
)
def test_a_batch_delay_is_advised_only_where_it_saves_a_replica(traffic, delayed):
    plan = make_plan(traffic, steady(0.0005, model_call=0.0001))
    assert (plan.batch_delay_ms > 0) == delayed
    assert plan.p99_ms <= traffic.p99_ms


def test_a_delay_is_not_worth_one_replica_in_fifty():
    assert make_plan(Traffic(20_000, 1, 60, 0.7), steady(0.0017, model_call=0.00005)).batch_delay_ms == 0


@settings(max_examples=25)
@given(
    rate=st.floats(0.001, 1e6),
    batch=st.integers(1, 10_000),
    slack=st.floats(3, 100),
    busy=st.floats(0.05, 0.95),
    seconds=st.floats(1e-4, 1),
)
def test_no_plan_breaks_its_goal_or_its_utilisation(rate, batch, slack, busy, seconds):
    traffic = Traffic(rate, batch, slack * seconds * 1000, busy)
    plan = make_plan(traffic, steady(seconds, model_call=5e-5))
    service = plan.services["predictor"]
    assert plan.p99_ms <= traffic.p99_ms
    assert rate * service.service_time / service.replicas <= busy + 1e-5
    assert 2 * rate * service.service_time / service.max_replicas <= busy + 1e-5


def test_the_text_warns_when_one_request_in_flight_is_too_many():
    traffic = Traffic(1200, 200, 1000, 0.3)
    text = describe(traffic, make_plan(traffic, steady(0.004)))
    assert "replicas = 240,000 rows/s x service time / (0.3 x 200 rows)" in text
    assert "scaleTarget of 1 is too high for the predictor: aim at 36% of it" in text
