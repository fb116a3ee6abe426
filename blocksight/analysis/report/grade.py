"""Grades how well the measurements support a block of a site, into the table `grades`.

A site is `repeated` if the detector found an incident, or if enough independent witnesses found it blocked
where it was measured too seldom for that. The terminal and the page both read the one table.
"""

from collections.abc import Sequence
from importlib.resources import files

import pyarrow

from blocksight.analysis.database import Database
from blocksight.analysis.incidents import Incident
from blocksight.analysis.incidents.wording import start

EVIDENCE = ("repeated", "sporadic", "single", "connection_failing")

_TIME = pyarrow.timestamp("us", "UTC")
_OVERRULED = pyarrow.schema(
    {"country": pyarrow.string(), "site": pyarrow.string(), "first": _TIME, "last": _TIME}
)
_SAME_SCOPE = """
    {0}.country = scopes.country AND {0}.site = scopes.site
        AND {0}.network IS NOT DISTINCT FROM scopes.network
        AND {0}.mechanism IS NOT DISTINCT FROM scopes.mechanism
"""


def grade_sites(database: Database, overruled: Sequence[Incident]) -> None:
    """The rows of the `overruled` incidents, which were dismissed or withdrawn, are no evidence."""
    spans = [
        {"country": each.country, "site": each.site, "first": start(each), "last": each.ended}
        for each in overruled
        if each.kind != "outage"
    ]
    database.connection.register("overruled", pyarrow.Table.from_pylist(spans, _OVERRULED))
    joins = {table: _SAME_SCOPE.format(table) for table in ("seen", "support", "during")}
    database.connection.execute(files(__package__).joinpath("grade.sql").read_text("utf-8").format(**joins))
