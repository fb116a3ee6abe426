"""OONI's fingerprints of block pages and DNS sinkholes, read from its two CSV files."""

import csv
import hashlib
import io
import logging
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from blocksight.core.errors import InvalidInputError

logger = logging.getLogger(__name__)

FILE_NAMES = ("fingerprints_http.csv", "fingerprints_dns.csv")

_COLUMNS = ("name", "scope", "location_found", "pattern_type", "pattern")
_BLOCKING_SCOPES = ("nat", "prov", "isp", "prod", "inst")
# Vague words (vbw) and injected bodies (injb) prove nothing alone. Neither do the patterns of harmless
# pages (fp), which also match inside block pages.
_UNUSED_SCOPES = ("vbw", "injb", "fp")
# Patterns such as "a.*b" are quadratic, and a block page names itself early.
_REGEXP_WINDOW = 16_384


@dataclass(frozen=True)
class Fingerprint:
    name: str
    scope: str
    pattern_type: str
    pattern: str
    countries: frozenset[str]


class _Matcher:
    """All the patterns of one location, matched in one pass."""

    def __init__(self, fingerprints: list[Fingerprint]) -> None:
        # Fingerprints are optional, and so is this library.
        from ahocorasick_rs import AhoCorasick

        self._literals = [each for each in fingerprints if each.pattern_type != "regexp"]
        self._automaton = AhoCorasick([each.pattern for each in self._literals])
        self._regexps = [
            (re.compile(each.pattern), each) for each in fingerprints if each.pattern_type == "regexp"
        ]

    def matches(self, text: str) -> Iterator[Fingerprint]:
        # Editors and git change the line ends of the file, so patterns and pages are both read with LF.
        text = text.replace("\r\n", "\n").replace("\r", "\n")
        for index, start, end in self._automaton.find_matches_as_indexes(text, overlapping=True):
            found = self._literals[index]
            if found.pattern_type == "contains" or (
                start == 0 and (found.pattern_type == "prefix" or end == len(text))
            ):
                yield found
        yield from (found for regexp, found in self._regexps if regexp.search(text, 0, _REGEXP_WINDOW))


class Fingerprints:
    def __init__(self, by_location: Mapping[str, list[Fingerprint]], version: str) -> None:
        self.version = version
        self._matchers = {location: _Matcher(group) for location, group in by_location.items()}

    def sinkhole(self, answers: Iterable[str]) -> Fingerprint | None:
        """The first known sinkhole among a lookup's addresses and aliases."""
        found = (each for answer in answers for each in self._at("dns", answer))
        return next(found, None)

    def in_response(self, headers: Mapping[str, str], body: str = "") -> list[Fingerprint]:
        found = [each for name, value in headers.items() for each in self._at(f"header.{name}", value)]
        return [*found, *self._at("body", body)]

    def _at(self, location: str, text: str) -> Iterable[Fingerprint]:
        matcher = self._matchers.get(location)
        return matcher.matches(text) if matcher and text else ()


def load_fingerprints(folder: Path | None) -> Fingerprints | None:
    if folder is None:
        return None
    by_location: dict[str, list[Fingerprint]] = defaultdict(list)
    digest = hashlib.sha256()
    for name in FILE_NAMES:
        path = Path(folder) / name
        try:
            text = path.read_text(encoding="utf-8-sig")
            for location, fingerprint in _parse(text, name):
                by_location[location].append(fingerprint)
        except OSError as error:
            raise InvalidInputError(
                f"Cannot read {path}: {error.strerror}. 'blocksight fingerprints update' downloads it."
            ) from None
        except (ValueError, csv.Error) as error:
            raise InvalidInputError(f"{path} is not a fingerprint file: {error}") from None
        digest.update(text.encode())
    return Fingerprints(by_location, digest.hexdigest()[:12])


def _parse(text: str, file_name: str) -> Iterator[tuple[str, Fingerprint]]:
    rows = csv.DictReader(io.StringIO(text), restval="")
    if missing := [column for column in _COLUMNS if column not in (rows.fieldnames or ())]:
        raise ValueError(f"its first line lacks the comma-separated columns {', '.join(missing)}")
    unknown_scopes: Counter[str] = Counter()
    for row in rows:
        trusted = row.get("confidence_no_fp") != "0"
        scope = row["scope"].strip().lower()
        if row["pattern"] and scope not in (*_BLOCKING_SCOPES, *_UNUSED_SCOPES):
            unknown_scopes[scope] += 1
        if scope not in _BLOCKING_SCOPES or not row["pattern"] or not trusted:
            continue
        if row["pattern_type"] not in ("full", "prefix", "contains", "regexp"):
            raise ValueError(f"line {rows.line_num} has the unknown pattern_type {row['pattern_type']!r}")
        if row["pattern_type"] == "regexp":
            try:
                re.compile(row["pattern"])
            except re.error as error:
                raise ValueError(f"line {rows.line_num} has a bad regular expression: {error}") from None
        countries = frozenset(re.findall("[A-Z]{2}", row.get("expected_countries", "")))
        fingerprint = Fingerprint(row["name"], scope, row["pattern_type"], row["pattern"], countries)
        yield row["location_found"].lower(), fingerprint
    for scope, count in unknown_scopes.items():
        logger.warning(
            "%s: the scope %.20r is unknown, so %d of its rows are not used", file_name, scope, count
        )
