"""Fingerprints of censors' addresses, certificates, redirects and pages, in the form of OONI's CSV files."""

import hashlib
import ipaddress
import logging
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from blocksight.core.errors import InvalidInputError
from blocksight.core.hosts import parse_url
from blocksight.core.tables.read import read_table, text_lines

logger = logging.getLogger(__name__)

FILE_NAMES = ("fingerprints_http.csv", "fingerprints_dns.csv")

_COLUMNS = ("name", "scope", "location_found", "pattern_type", "pattern")
# The last three are ours. Each is the name of the result's field that the pattern is compared with.
_LOCATION = re.compile(r"body|dns|header\.\S+|certificate_issuer|redirect_host|page_template")
_HOST = re.compile(r"([\w-]+\.)*[^\W\d][\w-]*")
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
    location: str
    pattern_type: str
    pattern: str
    countries: frozenset[str]


class _UnusableError(Exception):
    """One row says nothing that we can match. The rest of its file still serves."""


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
        text = _with_lf(text)
        for index, start, end in self._automaton.find_matches_as_indexes(text, overlapping=True):
            found = self._literals[index]
            if found.pattern_type == "contains" or (
                start == 0 and (found.pattern_type == "prefix" or end == len(text))
            ):
                yield found
        yield from (found for regexp, found in self._regexps if regexp.search(text, 0, _REGEXP_WINDOW))


class Fingerprints:
    def __init__(self, fingerprints: Sequence[Fingerprint]) -> None:
        self._all = fingerprints
        by_location: dict[str, list[Fingerprint]] = defaultdict(list)
        for each in fingerprints:
            by_location[each.location].append(each)
        self._matchers = {location: _Matcher(group) for location, group in by_location.items()}
        meaning = [{**vars(each), "countries": sorted(each.countries)} for each in fingerprints]
        self.version = hashlib.sha256(ascii(meaning).encode()).hexdigest()[:12]

    def __reduce__(self) -> tuple[type, tuple[Sequence[Fingerprint]]]:
        """The automata cannot be pickled, so another process builds its own."""
        return Fingerprints, (self._all,)

    def match(self, location: str, text: str | None) -> Fingerprint | None:
        return next(iter(self._at(location, text)), None)

    def sinkhole(self, answers: Iterable[str]) -> Fingerprint | None:
        """The first known sinkhole among a lookup's addresses and aliases."""
        found = (each for answer in answers for each in self._at("dns", answer))
        return next(found, None)

    def in_response(self, headers: Mapping[str, str], body: str = "") -> list[Fingerprint]:
        found = [each for name, value in headers.items() for each in self._at(f"header.{name}", value)]
        if "redirect_host" in self._matchers and (target := parse_url(headers.get("location", ""))):
            found += self._at("redirect_host", target.host)
        return [*found, *self._at("body", body)]

    def _at(self, location: str, text: str | None) -> Iterable[Fingerprint]:
        matcher = self._matchers.get(location)
        return matcher.matches(text) if matcher and text else ()


def load_fingerprints(place: Path | None) -> Fingerprints | None:
    """`place` is a CSV file, or a folder of them."""
    if place is None:
        return None
    found: list[Fingerprint] = []
    paths = _files(place := Path(place))
    for path in paths:
        try:
            found += _read(path, required=path == place or path.name in FILE_NAMES)
        except OSError as error:
            raise InvalidInputError(
                f"Cannot read {path}: {error.strerror}. 'blocksight fingerprints update' downloads OONI's."
            ) from None
        except InvalidInputError as error:
            raise InvalidInputError(f"{path} is not a fingerprint file: {error}") from None
    if len(absent := set(FILE_NAMES) - {path.name for path in paths}) == 1 and place.is_dir():
        logger.warning("%s lacks %s; 'blocksight fingerprints update' downloads it", place, *absent)
    if not found:
        logger.warning("%s holds no fingerprint that marks a block", place)
    return Fingerprints(found)


def _files(place: Path) -> list[Path]:
    """OONI's come first, so that a page keeps its public name."""
    if not place.is_dir():
        return [place]
    paths = sorted(place.glob("[!.]*.[cC][sS][vV]"), key=lambda path: (path.name not in FILE_NAMES, path))
    return paths or [place / FILE_NAMES[0]]


def _read(path: Path, *, required: bool) -> Iterator[Fingerprint]:
    with path.open("rb") as stream:
        table = read_table(text_lines(stream), set(_COLUMNS).issubset, _COLUMNS, verbatim=["pattern"])
        if table is None:
            lack = f"it lacks the columns {', '.join(_COLUMNS)}"
            if required:
                raise InvalidInputError(lack)
            logger.warning("%s is not used: %s", path, lack)
            return
        for place, cells in table.rows:
            row = defaultdict(str, cells)
            named = f"{place} ({row['name'][:60]!r})"
            if row["scope"].lower() in _UNUSED_SCOPES or re.fullmatch("0([.,]0*)?", row["confidence_no_fp"]):
                continue
            try:
                yield _fingerprint(row, f"{path.name} {place}")
            except _UnusableError as error:
                logger.warning("%s: the fingerprint on %s is not used: %s", path.name, named, error)
            except InvalidInputError as error:
                raise InvalidInputError(f"{named} has {error}") from None


def _fingerprint(row: Mapping[str, str], place: str) -> Fingerprint:
    scope, location, kind = (row[name].lower() for name in ("scope", "location_found", "pattern_type"))
    if scope not in _BLOCKING_SCOPES:
        raise _UnusableError(f"the scope {scope[:20]!r} is unknown; use {', '.join(_BLOCKING_SCOPES)}")
    if not _LOCATION.fullmatch(location):
        raise _UnusableError(f"the location_found {location[:40]!r} is unknown")
    if not row["pattern"].strip():
        raise _UnusableError("it has no pattern")
    if kind not in ("full", "prefix", "contains", "regexp"):
        raise InvalidInputError(f"the unknown pattern_type {kind[:20]!r}")
    countries = frozenset(re.findall(r"\b[A-Z]{2}\b", row["expected_countries"].upper()))
    pattern = _pattern(_with_lf(row["pattern"]), location, kind)
    return Fingerprint(row["name"] or place, scope, location, kind, pattern, countries)


def _pattern(text: str, location: str, kind: str) -> str:
    """Spelt as the text that it will be compared with."""
    if "\ufffd" in text:
        raise _UnusableError("its pattern has lost some letters; save the file as CSV in UTF-8")
    if kind == "regexp":
        try:
            matches_nothing = re.search(text, "")
        except (re.error, OverflowError, RecursionError) as error:
            raise InvalidInputError(f"a bad regular expression: {error}") from None
        if matches_nothing:
            raise _UnusableError("its regular expression matches an empty text, and so names no page")
        return text
    if location == "body" or (kind == "contains" and location.startswith("header.")):
        return text
    if location not in ("dns", "redirect_host"):
        return text.strip()
    host = text.strip().lower()
    try:
        return str(ipaddress.ip_address(host))
    except ValueError:
        if kind == "full" and not _HOST.fullmatch(host := host.removesuffix(".")):
            raise _UnusableError(f"{host[:60]!r} is neither an address nor a host name") from None
        return host


def _with_lf(text: str) -> str:
    """Editors and git change the line ends of the file, so patterns and pages are both read with LF."""
    return text.replace("\r\n", "\n").replace("\r", "\n")
