"""Cleans up countries, networks, sites and versions. They repeat, so each is handled once."""

import re
from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import duckdb
import pyarrow

from blocksight.analysis.database.corrections import LABELLED_MECHANISMS
from blocksight.analysis.database.counts import OUTCOMES
from blocksight.core.hosts import normal_host, parse_url
from blocksight.core.mechanisms import Mechanism
from blocksight.core.result import Subject
from blocksight.core.selection import Selection

_WEB = "web_connectivity"
_BATCH_ROWS = 50_000
# What a portal or a filter on the device shows as.
_IMPOSTURES = (Mechanism.DNS_BOGON, Mechanism.DNS_FORGED, Mechanism.TLS_CERTIFICATE)
# The probe failed, and one row cannot tell whose fault that was.
_UNPROVEN_RULES = ("control.missing", "dns.failure", "dns.timeout")


class _Lookup(NamedTuple):
    """A table from some columns of `stored`, found by their hash, to their clean form."""

    stored: str
    texts: tuple[str, ...]
    flags: tuple[str, ...]
    clean: Callable[..., tuple[Any, ...]]
    hashes: str = ""
    """SQL for further columns, which would be slow to work out for every row."""


def _vantage(selection: Selection, country: str, network: str, name: str, resolver: str) -> tuple[Any, ...]:
    country, network = country.upper() or "ZZ", _network(network) or "AS0"
    wanted = replace(selection, domains=frozenset()).keeps(Subject(probe_cc=country, probe_asn=network))
    return country, network, name, _network(resolver), wanted


def _target(selection: Selection, url: str, domain: str, test_name: str) -> tuple[Any, ...]:
    host, test_name = normal_host(domain) or _host(url), test_name.casefold() or _WEB
    wanted = Selection(domains=selection.domains).keeps(Subject(domain=host))
    if test_name == _WEB:
        return host, url, test_name, False, wanted
    return domain or host, url, test_name, True, wanted or test_name in selection.domains


def _judgement(
    _: Selection, verdict: str, mechanism: str, failure: str, rule: str, extent: str, model: str, prints: str
) -> tuple[Any, ...]:
    mechanism, failure, rule, extent = map(str.casefold, (mechanism, failure, rule, extent))
    known = Mechanism.named(mechanism)
    could_be_silence = verdict in ("blocked", "unknown") and not (known and known.is_forgery)
    could_be_portal = verdict == "blocked" and mechanism in _IMPOSTURES
    lacks_proof = verdict == "unknown" and rule in _UNPROVEN_RULES
    texts = verdict, mechanism, failure, rule, extent, model or "unknown", prints or "none"
    return *texts, could_be_silence, could_be_portal, lacks_proof


_LOOKUPS = {
    "vantages": _Lookup(
        "probe_cc, probe_asn, probe_network_name, resolver_asn",
        ("country", "network", "network_name", "resolver"),
        ("vantage_wanted",),
        _vantage,
        "hash(country, network) AS network_hash",
    ),
    "targets": _Lookup(
        "input, domain, test_name",
        ("site", "url", "test_name"),
        ("is_app", "target_wanted"),
        _target,
        "hash(url) AS url_hash, hash(url, site) AS site_hash",
    ),
    "judgements": _Lookup(
        "verdict, mechanism, failure, rule, extent, model_version, fingerprints_version",
        ("verdict", "mechanism", "failure", "rule", "extent", "model_version", "fingerprints_version"),
        ("could_be_silence", "could_be_portal", "lacks_proof"),
        _judgement,
    ),
}
# Values that a row can be given later.
_RESERVED = {"verdict": OUTCOMES, "mechanism": ("", *LABELLED_MECHANISMS)}


def create_lookups(connection: duckdb.DuckDBPyConnection, selection: Selection) -> str:
    """Make the lookup tables, and return the SQL that joins them to `stored`."""
    timeless = replace(selection, since=None, until=None)
    joins = []
    for table, lookup in _LOOKUPS.items():
        _fill(connection, lookup, timeless)
        for name in lookup.texts:
            connection.execute(
                "CREATE OR REPLACE TABLE reserved AS SELECT unnest($1::VARCHAR[])", [_RESERVED.get(name, [])]
            )
            # Sorted, so that the values compare as their text does.
            values = f"SELECT {name} FROM cleaned UNION FROM reserved ORDER BY 1"
            connection.execute(f"CREATE TYPE {name}_value AS ENUM ({values})")
        casts = ", ".join(f"{name}::{name}_value AS {name}" for name in lookup.texts)
        connection.execute(f"""
            CREATE TABLE {table} AS
            SELECT * REPLACE ({casts}), {lookup.hashes} FROM cleaned
        """)
        stored = ", ".join(f"stored.{name}" for name in lookup.stored.split(", "))
        joins.append(f"JOIN {table} ON {table}.stored_hash = hash({stored})")
    connection.execute("DROP TABLE cleaned; DROP TABLE reserved")
    return "\n".join(joins)


def _fill(connection: duckdb.DuckDBPyConnection, lookup: _Lookup, selection: Selection) -> None:
    schema = pyarrow.schema(
        [("stored_hash", pyarrow.uint64())]
        + [(name, pyarrow.string()) for name in lookup.texts]
        + [(name, pyarrow.bool_()) for name in lookup.flags]
    )
    connection.execute(f"SELECT hash({lookup.stored}), * FROM (SELECT DISTINCT {lookup.stored} FROM stored)")
    batches = []
    while rows := connection.fetchmany(_BATCH_ROWS):
        cleaned = [(key, *lookup.clean(selection, *map(_stripped, cells))) for key, *cells in rows]
        batches.append(pyarrow.record_batch(list(zip(*cleaned, strict=True)), schema=schema))
    connection.execute("DROP TABLE IF EXISTS cleaned")
    connection.from_arrow(pyarrow.Table.from_batches(batches, schema)).create("cleaned")


def _stripped(cell: str | None) -> str:
    return (cell or "").strip()


def _network(text: str) -> str:
    number = re.fullmatch(r"(?:AS ?)?(\d{1,10})(?:\.0)?", text, re.ASCII | re.IGNORECASE)
    return f"AS{int(number[1])}" if number else text


def _host(url: str) -> str:
    parsed = parse_url(url if "://" in url else f"http://{url}") if url else None
    return parsed.host if parsed else url
