"""Words that the terminal, the Markdown report and the page share."""

from collections import Counter
from collections.abc import Sequence
from datetime import datetime

from blocksight.analysis.database import Counts
from blocksight.analysis.report import signatures
from blocksight.analysis.report.compare import DayComparison, Shift, SiteChange
from blocksight.analysis.report.contents import Report
from blocksight.analysis.report.findings import Kind, SiteFinding
from blocksight.analysis.report.grade import EVIDENCE
from blocksight.analysis.report.signatures import Signature
from blocksight.core.wording import count_of

NOTHING_BLOCKED = "No measurement shows blocking."
NO_FINDING = "No site or app has a finding."
TOO_LITTLE = (
    "These results cannot show that nothing was blocked: too many measurements are missing or undecided."
)
NOT_IN_COMPARISON = "That leaves out the events and the missing days above."
GRADE_NOTE = "Only 'repeated' is a finding; the rest are leads. No verdict says who blocks."
RATE_NOTE = "'blocked' is out of blocked + ok, with its 95% interval."
DURING_NOTE = "For a dated block, it counts the networks that block, while they do."
QUALIFIERS = {
    "partial": "Some of an app's servers, or its web client, were blocked while others answered.",
    "inferred": "Most failures had no control or a failing resolver, but the same runs loaded other sites.",
}


def spaced(name: str) -> str:
    return name.replace("_", " ")


def fraction(counts: Counts) -> str:
    return f"{counts.blocked:,}/{counts.decided:,}"


def interval(counts: Counts) -> str:
    share = counts.share()
    return f"{share[1] * 100:.0f}-{share[2]:.0%}" if share else ""


def minute(moment: datetime | None) -> str:
    return f"{moment:%Y-%m-%d %H:%M}" if moment else ""


def latest_period(finding: SiteFinding) -> str:
    if not finding.periods:
        return "with nearly every site" if finding.during else ""
    *earlier, latest = finding.periods
    start = f"began {latest.began:%F}" if latest.began else f"by {latest.first_blocked:%F}"
    end = f", ended {latest.ended:%F}" if latest.ended else ""
    return start + end + f" (+{len(earlier)} earlier)" * bool(earlier)


def evidence(finding: SiteFinding) -> str:
    return ", ".join([spaced(finding.evidence), *_qualifiers(finding)])


def _qualifiers(finding: SiteFinding) -> list[str]:
    due = {"partial": finding.extent == "partial", "inferred": 2 * finding.unproven > finding.rate.blocked}
    return [word for word in due if due[word]]


def nothing_blocked(report: Report) -> str:
    """Never good news where little could be seen."""
    counts = report.overview.counts
    undecided = 2 * (counts.unknown + counts.connection_failing) > counts.measurements - counts.error
    if undecided or report.countries_with_gaps():
        return TOO_LITTLE
    return NO_FINDING if counts.blocked else NOTHING_BLOCKED


def notes(report: Report) -> list[str]:
    used = sorted({word for finding in report.findings for word in _qualifiers(finding)})
    return [GRADE_NOTE, f"{RATE_NOTE} {DURING_NOTE}", *(f"'{word}': {QUALIFIERS[word]}" for word in used)]


def signature_cells(signature: Signature) -> dict[str, str]:
    first, last = signature.first_day, signature.last_day
    return {
        "kind": signatures.KINDS[signature.kind],
        "signature": signature.value,
        "fingerprint": f"known: {signature.fingerprint}" if signature.fingerprint else "new",
        "blocked": f"{signature.measurements:,}",
        "sites": _few(signature.sites),
        "networks": _few(signature.networks),
        "seen": str(first or "") if first == last else f"{first} to {last}",
    }


def _few(names: Sequence[str]) -> str:
    return f"{names[0]} and {len(names) - 1:,} more" if len(names) > 2 else ", ".join(names)


def signature_notes(report: Report) -> list[str]:
    found = report.signatures
    texts = {
        "No signature to list. Results that an earlier release made name none.": not found.listed,
        signatures.RULE: True,
        f"Not listed: {count_of(found.left_out, 'other')}.": found.left_out,
        "To use new ones, save them as CSV, check each example, delete the rows that you doubt, and give the "
        "file to --fingerprints.": any(each.status == "new" for each in found.listed),
        "Some results were made without fingerprints, so a 'new' signature may be known.": (
            found.listed and "none" in report.overview.fingerprints
        ),
    }
    return [text for text, due in texts.items() if due]


def tally(findings: Sequence[SiteFinding], kind: Kind) -> str:
    tiers = Counter(finding.evidence for finding in findings)
    words = ", ".join(f"{tiers[each]:,} {spaced(each)}" for each in EVIDENCE if tiers[each])
    return f"{count_of(len(findings), kind)} with a blocked result: {words}."


def unblocked_apps(report: Report) -> str:
    flagged = {(finding.country, finding.site) for finding in report.findings}
    apps = [
        f"{each.app} in {each.country} ({each.counts.ok:,} of {each.counts.measurements:,} ok)"
        for each in report.overview.apps
        if (each.country, each.app) not in flagged and not each.counts.blocked
    ]
    return f"Apps with no blocked result: {', '.join(apps)}." if apps else ""


def change_dates(change: SiteChange | Shift) -> str:
    dates = [
        f"{word} {minute(moment)}"
        for word, moment in (("began", change.began), ("ended", change.ended))
        if moment
    ]
    return ", ".join(dates) or "too few measurements to date"


def comparison_totals(report: Report, comparison: DayComparison) -> str:
    """comparison.js spells the same sentences for what the reader selects."""
    kinds = Counter(change.change for change in comparison.changes)
    untested = {"before": comparison.untested_before, "since": comparison.untested_after}
    totals = (
        f"From {comparison.day} on: {kinds['newly_blocked']:,} newly blocked, "
        f"{kinds['unblocked']:,} unblocked."
        if comparison.compared
        else f"Nothing could be compared: no site has a decided result on both sides of {comparison.day}."
    )
    sentences = [totals, *[NOT_IN_COMPARISON] * bool(report.countries_with_gaps())]
    for side, sites in untested.items():
        if sites:
            sentences.append(f"Not compared: {count_of(sites, 'finding')} with no decided result {side}.")
    return " ".join(sentences)
