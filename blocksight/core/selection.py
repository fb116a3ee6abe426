"""Which rows the user asked for."""

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from datetime import date, datetime
from functools import cached_property
from typing import get_args

from blocksight.core.errors import InvalidInputError
from blocksight.core.hosts import parse_url
from blocksight.core.result import Result, Subject, Verdict
from blocksight.core.times import measurement_time

Names = str | int | Iterable[str | int] | None

_NETWORK = re.compile(r"(?:AS)?(\d{1,10})", re.ASCII | re.IGNORECASE)
_APP_NAME = re.compile(r"[A-Za-z]+( [A-Za-z]+)+")


@dataclass(frozen=True)
class Selection:
    """An empty field selects everything. `until` is the first day left out."""

    countries: frozenset[str] = frozenset()
    domains: frozenset[str] = frozenset()
    networks: frozenset[int] = frozenset()
    since: date | None = None
    until: date | None = None
    verdicts: frozenset[str] = frozenset()
    tests: frozenset[str] = frozenset()

    @classmethod
    def parse(
        cls,
        country: Names = None,
        domain: Names = None,
        asn: Names = None,
        since: date | str | None = None,
        until: date | str | None = None,
        *,
        verdict: Names = None,
        test: Names = None,
        known_tests: Collection[str] = (),
    ) -> "Selection":
        first, end = _day("since", since), _day("until", until)
        if first and end and end <= first:
            raise InvalidInputError(f"until ({end}) is the first day left out, so it must be after {first}")
        countries = frozenset(map(_country, _split(country)))
        return cls(
            frozenset() if "ALL" in countries else countries,
            frozenset(map(_domain, _split(domain))),
            frozenset(map(_network, _split(asn))),
            first,
            end,
            frozenset(_one_of("verdict", text, get_args(Verdict)) for text in _split(verdict)),
            frozenset(_one_of("test", text, known_tests) for text in _split(test)),
        )

    @cached_property
    def name(self) -> str:
        """The same for equal selections, in any process and release."""
        parts = vars(self).items()
        return repr(
            [(name, sorted(part) if isinstance(part, frozenset) else part) for name, part in parts if part]
        )

    def keeps(self, row: Result | Subject) -> bool:
        if self.countries and (row.probe_cc or "").upper() not in self.countries:
            return False
        if self.networks:
            number = _NETWORK.fullmatch(row.probe_asn or "")
            if not number or int(number[1]) not in self.networks:
                return False
        if self.domains and not self._keeps_domain(f".{row.domain or ''}".lower()):
            return False
        if self.tests and row.test_name not in self.tests:
            return False
        if self.verdicts and isinstance(row, Result) and row.verdict not in self.verdicts:
            return False
        return not (self.since or self.until) or self._keeps_time(row.measurement_start_time)

    def _keeps_domain(self, dotted: str) -> bool:
        return any(dotted.endswith(f".{domain}") for domain in self.domains)

    def _keeps_time(self, text: str | None) -> bool:
        moment = measurement_time(text)
        return moment is not None and (self.since or date.min) <= moment.date() < (self.until or date.max)


def _split(names: Names) -> list[str]:
    listed = [names] if isinstance(names, str | int) else () if names is None else names
    return [part.strip() for name in listed for part in str(name).split(",")]


def _country(text: str) -> str:
    if not re.fullmatch("[A-Z]{2}|ALL", text, re.ASCII | re.IGNORECASE):
        raise InvalidInputError(f"a country is a code of two letters, such as IR, or all, not {text!r}")
    return text.upper()


def _one_of(noun: str, text: str, names: Collection[str]) -> str:
    """`Web-Connectivity` and the archive's `webconnectivity` both stand for `web_connectivity`."""
    for name in names:
        if re.sub("[-_ ]", "", text.lower()) == name.replace("_", ""):
            return name
    raise InvalidInputError(f"a {noun} is one of {', '.join(names)}, not {text!r}")


def _domain(text: str) -> str:
    if _APP_NAME.fullmatch(text):  # An app's rows have its name for their domain.
        return text.lower()
    url = parse_url(text if "://" in text else f"http://{text.removeprefix('*.')}")
    if url is None:
        raise InvalidInputError(f"a domain is a name such as example.org, not {text!r}")
    return url.host


def _network(text: str) -> int:
    if not (number := _NETWORK.fullmatch(text)):
        raise InvalidInputError(f"a network is a number such as AS58224, not {text!r}")
    return int(number[1])


def _day(name: str, value: date | str | None) -> date | None:
    if isinstance(value, datetime):
        return value.date()
    try:
        return date.fromisoformat(value) if isinstance(value, str) else value
    except ValueError:
        raise InvalidInputError(f"{name} is a day written as YYYY-MM-DD, not {value!r}") from None
