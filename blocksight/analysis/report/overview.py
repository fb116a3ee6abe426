"""A report's totals, and what its reader should know before using them."""

from dataclasses import dataclass
from datetime import date

from blocksight.analysis.database import Counts, Database
from blocksight.core.wording import count_of


@dataclass(frozen=True)
class AppCounts:
    country: str
    app: str
    counts: Counts


@dataclass(frozen=True)
class Overview:
    counts: Counts
    first_day: date | None
    last_day: date | None
    models: list[str]
    fingerprints: list[str]
    cautions: list[str]
    network_names: dict[str, str]
    apps: list[AppCounts]
    """Every app that was tested, blocked or not."""
    from_ooni: int
    """How many of the measurements OONI received."""

    def totals(self) -> str:
        counts = self.counts
        days = f", {self.first_day} to {self.last_day}" if self.first_day else ""
        return (
            f"{count_of(counts.measurements - counts.error, 'measurement')}{days}: "
            f"{counts.blocked:,} blocked, {counts.ok:,} ok, {counts.down:,} down, "
            f"{counts.unknown:,} unknown, {counts.connection_failing:,} set aside (connection failing)."
        )

    def network(self, number: str) -> str:
        """With its name, if the results give one."""
        return f"{number} ({name})" if (name := self.network_names.get(number)) else number


def survey(database: Database) -> Overview:
    [(first, last, undated, from_ooni, models, fingerprints)] = database.rows("""
        SELECT min(first), max(last), sum(undated), sum(from_ooni),
            list(DISTINCT model_version), list(DISTINCT fingerprints_version)
        FROM (
            SELECT model_version, fingerprints_version,
                min(day) AS first, max(day) AS last, count(*) - count(day) AS undated,
                count_if(from_ooni) AS from_ooni
            FROM results WHERE outcome != 'error' GROUP BY ALL
        )
    """)
    # A network can be renamed, so its commonest name stands for it.
    names = database.rows("""
        SELECT DISTINCT ON (network) network, network_name FROM results WHERE network_name != ''
        GROUP BY ALL ORDER BY network, count(*) DESC, network_name
    """)
    apps = database.counts(["country", "site"], "is_app AND outcome != 'error'")
    counts = database.counts([])[()]
    overruled = database.rows("""
        SELECT site FROM grades WHERE evidence = 'dismissed' AND network IS NULL AND mechanism IS NULL
    """)
    models, fingerprints = sorted(models or []), sorted(fingerprints or [])
    cautions = {
        f"Left out: {count_of(counts.error, 'row')} unreadable or of other tests.": counts.error,
        f"Left out of the findings: {count_of(len(overruled), 'site')} whose incident was dismissed or "
        "withdrawn.": overruled,
        **dict.fromkeys(database.cautions, True),
        f"In the totals but on no day: {count_of(undated or 0, 'row')} whose time is missing, unreadable, "
        "ambiguous or implausible.": undated,
        "These results come from several models or sets of fingerprints; a change may only reflect that.": (
            len(models) > 1 or len(fingerprints) > 1
        ),
    }
    return Overview(
        counts,
        first,
        last,
        models,
        fingerprints,
        [text for text, due in cautions.items() if due],
        dict(names),
        [AppCounts(country, app, each) for (country, app), each in apps.items()],
        from_ooni or 0,
    )
