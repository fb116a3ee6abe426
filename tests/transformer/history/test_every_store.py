"""One suite for the file, memory and Valkey stores."""

import random
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import UTC, date, datetime, timedelta
from math import nan

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from blocksight_transformer.history import open_history
from support.observations import observation, observations
from support.valkey import valkey

NOTHING = [nan, nan, nan]


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with valkey(tmp_path_factory.mktemp("valkey")) as running:
        yield running


@pytest.fixture(params=["file", "memory", "valkey"])
def store(request, tmp_path):
    if request.param == "valkey":
        server = request.getfixturevalue("server")
        server.client().flushall()
        return server.url
    return str(tmp_path / "new" / "history.db") if request.param == "file" else "memory"


@pytest.fixture
def history(store):
    with closing(open_history(store)) as opened:
        yield opened


def ask(history, *arguments, **keywords):
    return history.exchange([observation(*arguments, **keywords)])[0]


def test_an_empty_batch_and_an_empty_store_give_nothing(history):
    assert history.exchange([]).shape == (0, 3)
    assert history.exchange([observation(1)]).dtype == np.float32
    assert_array_equal(ask(history, 1), NOTHING)


def test_only_earlier_days_count(history):
    history.exchange(observations(15, 10) + observations(5, 10, "blocked"))
    assert_array_equal(ask(history, 11), [1, 0.25, 0.25])
    assert_array_equal(ask(history, 10), NOTHING)
    assert_array_equal(ask(history, 9), NOTHING)


@pytest.mark.parametrize(
    ("days_later", "expected"), [(7, [1, 1, 1]), (8, [1, nan, 1]), (30, [1, nan, 1]), (31, NOTHING)]
)
def test_windows_end_where_their_names_say(history, days_later, expected):
    history.exchange(observations(20, 1, "blocked"))
    assert_array_equal(ask(history, 0, time=f"{date(2016, 3, 1) + timedelta(days_later)} 00:00:00"), expected)


def test_too_few_rows_give_no_rate(history):
    history.exchange(observations(2, 1) + observations(17, 1, domain="b.example"))
    assert_array_equal(ask(history, 2), [1, nan, nan])
    history.exchange([observation(1)])
    assert_array_equal(ask(history, 2), [1, 0, 0])


def test_a_dead_site_is_not_blocked_and_an_inconclusive_row_only_marks_its_network(history):
    history.exchange(observations(3, 1, "down") + observations(1, 1, "blocked"))
    history.exchange(observations(50, 1, "unknown", asn="AS2"))
    assert_array_equal(ask(history, 2, asn="AS2"), [1, nan, 0.25])


def test_a_network_is_new_only_where_the_country_has_history(history):
    history.exchange(observations(20, 1, "blocked"))
    assert_array_equal(ask(history, 2, asn="AS2"), [0, 1, 1])
    assert_array_equal(ask(history, 2, cc="FR"), NOTHING)
    assert_array_equal(ask(history, 2, cc="it", asn="as1", domain=None), [1, 1, nan])


@pytest.mark.parametrize("asn", ["AS0", None, "", "AS", "AS1 OR 1", "AS" + "9" * 5000, "AS\u0661"])
def test_an_unknown_network_leaves_the_rates(history, asn):
    history.exchange(observations(20, 1, asn=asn))
    assert_array_equal(ask(history, 2, asn=asn), [nan, 0, 0])


@pytest.mark.parametrize("cc", ["ZZ", "zz", None, "", "ITA", "IT\n", "\u017fe"])
def test_an_unknown_country_has_no_history(history, cc):
    assert history.record(observations(20, 1, cc=cc)) == 0
    assert_array_equal(ask(history, 2, cc=cc), NOTHING)


def test_a_bad_clock_is_neither_recorded_nor_answered(history):
    now = datetime.now(UTC)
    history.exchange(observations(20, 0, time=f"{now - timedelta(1):%F %T}"))
    assert_array_equal(ask(history, 0, time=f"{now:%F %T}"), [1, 0, 0])
    future = f"{now + timedelta(3):%F %T}"
    for time in (future, "1970-01-01 00:00:03", "2016-02-30 10:00:00", "0001-01-01T00:00+10:00", "soon", ""):
        assert history.record([observation(0, time=time)]) == 0
        assert_array_equal(ask(history, 0, time=time), NOTHING)


def test_days_are_utc(history):
    history.exchange(observations(3, 0, time="2016-03-02T01:00:00+02:00"))
    assert_array_equal(ask(history, 0, time="2016-03-02T00:00:00Z"), [1, nan, 0])


def test_a_row_counts_once_and_a_retry_gets_the_same_answer(history):
    blocked = observation(1, "blocked")
    batch = [observation(2), blocked, blocked, *observations(3, 1)]
    first = history.exchange(batch)
    assert_array_equal(first[0], [1, nan, 0.25])
    history.exchange([blocked])
    assert_array_equal(history.exchange(batch), first)


def test_concurrent_writers_count_each_row_once(history, store):
    rows = observations(300, 1) + observations(100, 1, "blocked")

    def write(seed):
        with closing(open_history(store)) as own:
            target = history if store == "memory" or seed % 2 else own
            share = random.Random(seed).sample(rows, len(rows)) + rows[300:] * 2
            for start in range(0, len(share), 20):
                target.exchange(share[start : start + 20])

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(write, range(4)))
    assert_array_equal(ask(history, 2), [1, 0.25, 0.25])


def test_a_random_month_matches_the_definition(history):
    chance = random.Random(0)
    rows = [
        observation(
            chance.randint(1, 31),
            chance.choice(["ok", "down", "blocked", "unknown"]),
            cc=chance.choice(["IT", "IR", "CN"]),
            asn=f"AS{chance.randint(1, 99)}",
            domain=f"{chance.randint(1, 40)}.example",
        )
        for _ in range(900)
    ]

    def rate(earlier, least):
        verdicts = [row.finding.verdict for row in earlier if row.finding.verdict != "unknown"]
        return verdicts.count("blocked") / len(verdicts) if len(verdicts) >= least else nan

    def by_definition(me):
        def age(row):
            return int(me.measurement_start_time[8:10]) - int(row.subject.measurement_start_time[8:10])

        month = [row for row in rows if row.subject.probe_cc == me.probe_cc and 1 <= age(row) <= 30]
        return (
            any(row.subject.probe_asn == me.probe_asn for row in month) if month else nan,
            rate([row for row in month if age(row) <= 7], 20),
            rate([row for row in month if row.subject.domain == me.domain], 3),
        )

    assert_allclose(history.exchange(rows), [by_definition(row.subject) for row in rows], rtol=1e-6)


def test_a_precedent_counts_the_days_of_the_network_then_of_the_country(history):
    for day in (1, 20, 25, 28):
        history.record(observations(2, day, "blocked") + observations(1, day))
    history.record(observations(9, 29, "unknown", failure="tls.reset") + observations(1, 29))
    history.record(observations(1, 22, asn="AS2"))
    asked = [observation(31, asn=asn) for asn in ("AS1", "AS2", "AS3")] + [observation(31, cc="ZZ")]
    assert history.precedents(asked) == [(4, 4, "on this network"), None, (4, 5, "in this country"), None]


def test_the_largest_request_fits(history):
    domains = [f"{number}.example" for number in range(10_000)]
    for _ in range(3):
        history.record([observation(1, "blocked", domain=domain) for domain in domains])
    assert (history.exchange([observation(2, domain=domain) for domain in domains]) == 1).all()


texts = st.none() | st.text(st.characters(), max_size=12)


@given(texts | st.datetimes().map(str), texts | st.just("IT"), texts, texts | st.just("\ud800"))
def test_any_text_is_taken(time, cc, asn, domain):
    with closing(open_history("memory")) as history:
        assert_array_equal(ask(history, 1, time=time, cc=cc, asn=asn, domain=domain), NOTHING)
