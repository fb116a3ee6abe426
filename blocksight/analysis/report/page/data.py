"""What the page's scripts read. Text from measurements is made printable here."""

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from importlib.resources import files
from typing import Any

import idna

from blocksight.analysis.database import Database
from blocksight.analysis.incidents import wording
from blocksight.analysis.report import phrases
from blocksight.analysis.report.contents import Report
from blocksight.analysis.report.export import REPORT_FORMAT_VERSION
from blocksight.analysis.report.page import judgements
from blocksight.analysis.report.page.cells import Column, cell_columns
from blocksight.analysis.report.page.evidence import corrections, examples
from blocksight.analysis.report.page.mechanisms import meaning_of, mechanism_name
from blocksight.analysis.report.provenance import describe_selection
from blocksight.analysis.report.signatures import MOST_SCOPED
from blocksight.core.terminal import printable

MOST_MEASUREMENTS = 12_000_000
MOST_SITES = 50_000
MOST_URLS = 30_000

Record = dict[str, Any]


@dataclass(frozen=True)
class PageData:
    lists: Record
    columns: dict[str, Column]
    sites_left_out: str
    """A warning if the limits cost whole sites, and so change the page's totals."""
    details_left_out: list[str]
    """What else the limits cost, in sentences for the reader."""


def page_data(report: Report) -> PageData:
    database, overview = report.database, report.overview
    _create_lists(database)
    sites = database.rows("SELECT country, site, app, from_ooni FROM page_sites ORDER BY id")
    categories = [None if app else report.categories.of(country, site) for country, site, app, _ in sites]
    kinds = _kinds(database)
    urls = database.rows("SELECT url FROM page_urls WHERE shown_id > 0 ORDER BY shown_id")
    shown_examples, examples_left_out = examples(database)
    site_ids = {(country, site): number for number, (country, site, *_) in enumerate(sites)}
    blocks, links_left_out = judgements.blocks(report, site_ids)
    grades, mechanisms = judgements.grade_columns(database)
    named = {*mechanisms, *(each["mechanism"] or "" for each in (*blocks, *kinds))}
    sites_left_out = _sites_left_out(database)
    lists: Record = {
        "countries": _countries(report),
        "days": [str(day) for (day,) in database.rows("SELECT day FROM page_days ORDER BY id") if day],
        "networks": [
            {
                "country": printable(country),
                "asn": printable(asn),
                "name": printable(overview.network_names.get(asn, "")),
            }
            for country, asn in database.rows("SELECT country, network FROM page_networks ORDER BY id")
        ],
        "sites": [
            _site(*site) | {"category": category and category.code}
            for site, category in zip(sites, categories, strict=True)
        ],
        "scope": printable(describe_selection(report.selection)),
        "has_every_site": not (sites_left_out or report.selection.domains),
        "urls": [None, *(printable(url) for (url,) in urls)],
        "kinds": kinds,
        "mechanisms": {name: meaning_of(name) for name in sorted(named) if name},
        "grades": {"names": judgements.GRADES, "mechanisms": ["", *mechanisms]},
        "categories": {each.code: printable(each.description) for each in categories if each},
        "examples": shown_examples,
        "corrections": corrections(database),
        "blocks": blocks,
        "overruled": [
            {"id": each.id, "site": printable(each.site), "state": wording.state(each)}
            for each in report.overruled
        ],
        "comparison": judgements.comparison(report, site_ids),
        "signatures": judgements.signatures(report),
        "outages": _outages(database),
        "words": {
            "nothing_blocked": phrases.NOTHING_BLOCKED,
            "no_finding": phrases.NO_FINDING,
            "not_in_comparison": phrases.NOT_IN_COMPARISON,
            "too_little": phrases.TOO_LITTLE,
        },
        "stamps": {
            "model_version": " ".join(overview.models),
            "fingerprints_version": " ".join(overview.fingerprints),
            "format_version": REPORT_FORMAT_VERSION,
        },
    }
    details_left_out = [*_urls_left_out(database), *examples_left_out, *links_left_out]
    if len(lists["signatures"]["listed"]) >= MOST_SCOPED:
        details_left_out.append("With a network or mechanism chosen, the rarest signatures are not listed.")
    return PageData(lists, cell_columns(database) | grades, sites_left_out, details_left_out)


def _create_lists(database: Database) -> None:
    limits = {"most_measurements": MOST_MEASUREMENTS, "most_sites": MOST_SITES, "most_urls": MOST_URLS}
    for name, limit in limits.items():
        database.connection.execute(f"SET VARIABLE {name} = {limit}")
    database.connection.execute(files(__package__).joinpath("lists.sql").read_text("utf-8"))


def _kinds(database: Database) -> list[Record]:
    rows = database.rows("SELECT outcome, verdict, mechanism FROM page_kinds ORDER BY id")
    return [
        {"outcome": outcome, "mechanism": mechanism_name(mechanism) if verdict == "blocked" else None}
        for outcome, verdict, mechanism in rows
    ]


def _countries(report: Report) -> list[Record]:
    """Those with the gravest event first, then those with the most repeated findings, then the busiest."""
    repeated = Counter(finding.country for finding in report.findings if finding.evidence == "repeated")
    gravity = {
        code: place for place, code in enumerate(dict.fromkeys(each.country for each in report.events))
    }
    rows = report.database.rows("""
        SELECT country,
            list(DISTINCT day::VARCHAR) FILTER (day IS NOT NULL),
            list(DISTINCT mechanism::VARCHAR) FILTER (outcome = 'blocked')
        FROM page_network_days
        GROUP BY country ORDER BY sum(measurements) DESC, country
    """)
    return [
        {
            "code": printable(country),
            "days": sorted(days or []),
            "mechanisms": sorted(map(mechanism_name, mechanisms or [])),
            **_coverage(report, country),
        }
        for country, days, mechanisms in sorted(
            rows, key=lambda row: (gravity.get(row[0], len(gravity)), -repeated[row[0]])
        )
    ]


def _coverage(report: Report, country: str) -> Record:
    """`dark` has the times in which measurements were missing."""
    events = [each for each in report.events if each.country in (country, None)]
    gaps = next((each for each in report.dark_days if each.country == country), None)
    dark = [(f"{first} 00:00:00", f"{last} 23:59:59") for first, last in (gaps.spans if gaps else ())]
    dark += [
        (judgements.time_text(each.first), judgements.time_text(each.last))
        for each in events
        if each.kind in ("outage", "silence") and each.last
    ]
    return {
        "events": events,
        "dark": dark,
        "dark_days": [str(day) for span in (gaps.spans if gaps else ()) for day in span],
        "dark_words": gaps and gaps.words(),
        "has_gaps": bool(report.countries_with_gaps() & {country, None}),
    }


def _site(country: str, name: str, app: str | None, from_ooni: bool) -> Record:
    site: Record = {
        "country": printable(country),
        "name": printable(name) or "(no name)",
        "app": app and printable(app),
        "from_ooni": from_ooni,
    }
    if "xn--" in name:
        with suppress(UnicodeError):
            site["unicode"] = printable(idna.decode(name))
    return site


def _outages(database: Database) -> dict[str, str]:
    """The hours in which a network's rows were set aside, by the ids of the network and the day."""
    return dict(
        database.rows("""
            SELECT concat(page_networks.id, ' ', page_days.id),
                concat(strftime(min(first), '%H:%M'), ' to ', strftime(max(last), '%H:%M'))
            FROM page_network_days JOIN page_networks USING (country, network) JOIN page_days USING (day)
            WHERE outcome = 'connection_failing' GROUP BY page_networks.id, page_days.id ORDER BY ALL
        """)
    )


def _sites_left_out(database: Database) -> str:
    [(kept, sites)] = database.rows(
        "SELECT (SELECT count(*) FROM page_sites), count(DISTINCT (country, site)) FROM page_url_counts"
    )
    if kept == sites:
        return ""
    return (
        f"These results are too many for one page. It holds {kept:,} of the {sites:,} sites and apps, those "
        "with the strongest evidence, and its figures count only those. So its blocked share is too high. "
        "A report of fewer days or countries holds every site."
    )


def _urls_left_out(database: Database) -> Iterator[str]:
    [(urls,)] = database.rows("SELECT count(*) FROM page_urls")
    if urls > MOST_URLS:
        yield (
            f"The page names {MOST_URLS:,} of the {urls:,} URLs, those with a blocked result first. "
            "A site's other URLs are counted together."
        )
