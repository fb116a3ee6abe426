from datetime import UTC, date, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from blocksight.core.tables.times import settle_spans


@pytest.mark.parametrize(
    ("hints", "day"),
    [
        ({"3/4/2024 6:43": None}, None),
        ({"3/4/2024 6:43": None, "3/14/2024 6:43": None}, date(2024, 3, 4)),
        ({"3/4/2024 6:43": None, "14/3/2024 6:43": None}, date(2024, 4, 3)),
        ({"3/4/2024 6:43": None, "14/3/2024 6:43": None, "3/14/2024 6:43": None}, None),
        ({"3/4/2024 6:43": None, "3/5/2024 0:01": date(2024, 3, 4)}, date(2024, 3, 4)),
        ({"3/4/2024 6:43": date(2020, 1, 1)}, None),
        ({"04.03.2024 06:43": None}, date(2024, 3, 4)),
        ({"04.03.2024 06:43": date(2024, 4, 3)}, date(2024, 4, 3)),
        ({"3/3/2024 6:43": None}, date(2024, 3, 3)),
        ({"soon": None}, None),
    ],
)
def test_the_column_settles_the_order_of_day_and_month(hints, day):
    span = settle_spans(hints).get(next(iter(hints)))
    assert (span and span.start.date()) == day


@given(
    st.datetimes(datetime(2012, 1, 1), datetime(2040, 1, 1)),
    st.sampled_from(
        ["%m/%d/%Y %H:%M", "%d/%m/%y %I:%M:%S %p", "%d.%m.%Y", "%Y/%m/%d %H:%M", "%d %b %Y %H:%M"]
    ),
)
def test_a_respelt_time_lies_in_its_span(moment, spelling):
    text = f"{moment:{spelling}}"
    span = settle_spans({text: moment.date()})[text]
    assert span.start <= moment.replace(tzinfo=UTC) < span.end
