"""A dataset gives the answer of one file, without reading the countries that were not asked for."""

from functools import partial
from itertools import groupby

import pytest

import blocksight
from blocksight.core.errors import InvalidInputError
from support.results import save, watched


def write_dataset(folder, results):
    def part(each):
        return f"country={each.probe_cc}/day={each.measurement_start_time[:10]}"

    for name, rows in groupby(sorted(results, key=part), part):
        (folder / name).mkdir(parents=True)
        save(folder / name / "part-0.parquet", rows)
    return folder


def world(dark):
    """`dark` has the days on which each country has no measurement."""

    def verdict(country, site, day, _):
        if day not in dark.get(country, ()):
            return "tls.reset" if site == "news.example" and day > 4 else "ok"

    sites = ["news.example", "fine.example"]
    return [
        row
        for country in ("IR", "IT", "US")
        for row in watched(partial(verdict, country), sites, hours=range(24), probe_cc=country)
    ]


def answers(results, **filters):
    data = blocksight.report(results, **filters)
    del data["provenance"]["results"]
    return data, blocksight.incidents(results, **filters)


@pytest.mark.parametrize(
    ("dark", "events"),
    [({"IR": (13, 14)}, ["outage"]), (dict.fromkeys(("IR", "IT", "US"), (11, 12)), ["silence"])],
    ids=["dark to the end", "silence everywhere"],
)
@pytest.mark.filterwarnings("ignore:Measurements stopped in every country")
def test_the_answer_is_that_of_one_file(tmp_path, dark, events):
    results = world(dark)
    expected = answers(save(tmp_path / "all.parquet", results), country="IR", since="2024-01-07")
    assert [event["kind"] for event in expected[0]["events"]] == events
    assert answers(write_dataset(tmp_path / "set", results), country="IR", since="2024-01-07") == expected


def test_other_countries_are_not_read(tmp_path):
    folder = write_dataset(tmp_path / "set", world({}))
    for path in folder.glob("country=IT/*/*"):
        path.write_bytes(path.read_bytes()[:-30])
    data = blocksight.report(folder, country="IR")
    assert len(data["findings"]) == 1 and data["provenance"]["results"] == str(folder)
    assert blocksight.review(folder, tmp_path / "sheet.csv", country="IR") > 0
    with pytest.raises(InvalidInputError, match=r"country=IT/day=2024-01-01.*cut short"):
        blocksight.report(folder)
