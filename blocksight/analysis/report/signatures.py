"""How the censor shows itself: the addresses, issuers, redirects and pages that many blocks share."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import date
from importlib.resources import files
from typing import Literal

from blocksight.analysis.database import Database
from blocksight.analysis.report.blocks import Scope
from blocksight.core.hosts import is_address, is_private
from blocksight.core.mechanisms import Mechanism

# Each is a field of the results, with its words.
KINDS = {
    "address": "forged address",
    "certificate_issuer": "certificate issuer",
    "redirect_host": "redirect host",
    "page_template": "page template",
}
MOST_SCOPED = 20_000
RULE = (
    "A signature is listed only if 3 probes share it, or 2 probes for 3 sites, so that one volunteer's "
    "router is not. A public address is also listed if it was given for 5 sites."
)
FINGERPRINT_COLUMNS = ("name", "scope", "location_found", "pattern_type", "pattern", "expected_countries")
_FORGED_ANSWERS = [each.value for each in Mechanism if each.layer == "dns" and each.is_forgery]


@dataclass(frozen=True, kw_only=True)
class Signature:
    country: str
    kind: str
    value: str
    status: Literal["known", "new"]
    fingerprint: str | None
    """The one that matched it when the results were made."""
    measurements: int
    sites: list[str]
    networks: list[str]
    first_day: date | None
    last_day: date | None
    reason: str
    link: str | None
    """The reason and the link are those of its latest measurement."""


@dataclass(frozen=True)
class Signatures:
    by_scope: dict[Scope, list[Signature]]
    """By country, the commonest first."""
    left_out: int
    """Those that too few share."""

    @property
    def listed(self) -> list[Signature]:
        return self.by_scope.get(Scope(), [])


def find_signatures(database: Database) -> Signatures:
    """All rows tell whether a signature is shared and known. The filters choose what is counted."""
    database.connection.execute(
        files(__package__).joinpath("signatures.sql").read_text("utf-8").format(forged=_FORGED_ANSWERS)
    )
    candidates = database.rows("""
        SELECT country, kind, value, count(DISTINCT probe), count(DISTINCT run), count(DISTINCT site),
            mode(known ORDER BY known)
        FROM signs GROUP BY ALL HAVING bool_or(selected)
    """)
    shared = {
        (country, kind, value): known
        for country, kind, value, probes, runs, sites, known in candidates
        if _is_shared(kind, value, min(probes, runs), sites)
    }
    database.register("shared", ["country", "kind", "value"], list(shared))
    rows = database.rows(
        """
        SELECT network, mechanism, country, kind, value, count(*) AS measurements,
            list_sort(list(DISTINCT site)), list_sort(list(DISTINCT network)), min(day), max(day),
            arg_max(id, moment)
        FROM signs SEMI JOIN shared USING (country, kind, value) WHERE selected
        GROUP BY country, kind, value, CUBE (network, mechanism)
        QUALIFY (network IS NULL AND mechanism IS NULL)
            OR row_number() OVER (ORDER BY measurements DESC, country, value, network, mechanism) <= $most
        ORDER BY country, measurements DESC, kind, value
        """,
        {"most": MOST_SCOPED},
    )
    examples = database.measurements(row[-1] for row in rows)
    found: dict[Scope, list[Signature]] = defaultdict(list)
    for network, mechanism, country, kind, value, measurements, sites, networks, first, last, row in rows:
        known = shared[country, kind, value]
        found[Scope(network, mechanism)].append(
            Signature(
                country=country,
                kind=kind,
                value=value,
                status="known" if known else "new",
                fingerprint=known,
                measurements=measurements,
                sites=sites,
                networks=networks,
                first_day=first,
                last_day=last,
                reason=examples[row].reason,
                link=examples[row].link,
            )
        )
    return Signatures(found, len(candidates) - len(shared))


def _is_shared(kind: str, value: str, probes: int, sites: int) -> bool:
    if kind == "address" and not is_address(value):
        return False
    # A router answers with an address of its own network. A public one came from further out.
    from_outside = kind == "address" and not is_private(value)
    return probes >= 3 or (probes >= 2 and sites >= 3) or (from_outside and sites >= 5)


def as_fingerprint(signature: Signature) -> tuple[str, ...]:
    """The cells that `--fingerprints` reads, in the order of `FINGERPRINT_COLUMNS`."""
    name = signature.fingerprint or f"{signature.country.lower()}.{signature.kind}.{signature.value}"
    location = "dns" if signature.kind == "address" else signature.kind
    return name, "isp", location, "full", signature.value, signature.country
