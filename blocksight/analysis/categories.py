"""Sites' categories, from a copy of Citizen Lab's test lists (github.com/citizenlab/test-lists)."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit

from blocksight.core.errors import InvalidInputError
from blocksight.core.hosts import parse_url
from blocksight.core.tables.read import read_table, text_lines

_GLOBAL = "GLOBAL"
_COLUMNS = {"url", "category_code"}
_LIST_NAME = re.compile(r"(global|[a-z]{2})\.csv", re.IGNORECASE)


class Category(NamedTuple):
    code: str
    description: str


class _Listing(NamedTuple):
    """What one list says of one site."""

    front_page: bool
    category: Category


@dataclass(frozen=True)
class Categories:
    """`Categories()` knows no site."""

    lists: dict[str, dict[str, _Listing]] = field(default_factory=dict)

    def of(self, country: str, site: str) -> Category | None:
        """The country's list outranks the global one, unless only the global one has the site's front page.

        So a social network stays one where a country lists an activist's profile on it.
        """
        name = site.removeprefix("www.")
        lists = (self.lists.get(each, {}) for each in (country, _GLOBAL))
        listings = [sites[name] for sites in lists if name in sites]
        return max(listings, key=lambda each: each.front_page).category if listings else None


def read_categories(folder: Path) -> Categories:
    """`folder` is the repository, or its folder `lists`."""
    lists = folder / "lists" if (folder / "lists").is_dir() else folder
    try:
        paths = [path for path in lists.iterdir() if _LIST_NAME.fullmatch(path.name)]
        if not paths:
            raise InvalidInputError(f"{folder} holds no test list, such as lists/global.csv or lists/ir.csv")
        return Categories({path.stem.upper(): _read_list(path) for path in paths})
    except OSError as error:
        raise InvalidInputError(f"cannot read the test lists in {folder}: {error.strerror}") from None


def _read_list(path: Path) -> dict[str, _Listing]:
    votes: dict[str, Counter[_Listing]] = defaultdict(Counter)
    for row in _rows(path):
        text, code = row.get("url", ""), row.get("category_code", "").upper()
        if code and (url := parse_url(text if "://" in text else f"http://{text}")):
            category = Category(code, row.get("category_description") or code)
            front_page = urlsplit(url.text).path in ("", "/")
            votes[url.host.removeprefix("www.")][_Listing(front_page, category)] += 1
    return {
        site: max(listed, key=lambda each: (each.front_page, listed[each])) for site, listed in votes.items()
    }


def _rows(path: Path) -> Iterator[dict[str, str]]:
    with path.open("rb") as stream:
        try:
            if not (table := read_table(text_lines(stream), _COLUMNS.issubset, _COLUMNS)):
                raise InvalidInputError("a test list needs the columns 'url' and 'category_code'")
            yield from (row for _, row in table.rows)
        except InvalidInputError as error:
            raise InvalidInputError(f"{path}: {error}") from None
