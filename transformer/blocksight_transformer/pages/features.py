"""The page model's inputs. Training and serving both make them here.

A change to anything in this file needs a new `FORMAT_VERSION` in `model.py`, since users keep trained models.
"""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from itertools import islice
from math import log1p
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from blocksight.core.hosts import is_address, is_private, parse_url, same_site
from blocksight_transformer.pages.markup import Markup

_BUCKET_BITS = 17
BUCKETS = 1 << _BUCKET_BITS
VIEWS = ("title", "headings", "opening", "prose", "destinations", "labels")
"""The texts that every page has, empty or not. Its passages follow them."""

_MOST_PASSAGES = 24
_PASSAGE = 200
_SHORTEST_PASSAGE_BYTES = 40
_OPENING = 300
_PROSE = 1_000
_STUB_PROSE = 100
_STUB_LINKS = 6
_ORDERS = (3, 4, 5)
# Chinese, Japanese and Korean say in two characters what others say in five.
_FIRST_DENSE_CHARACTER = 0x2E80
_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
_CAMEL_CASE = re.compile(r"(?<=[a-z])(?=[A-Z])")
_ADDRESS_FILLER = re.compile(r"https?://|www\.|\.(?:html?|php|aspx?|com|net|org|js|css|png|jpg|gif)\b")
# Digits, punctuation, and control characters.
_SEPARATORS = re.compile(r"[\x00-@\[-`{-\xbf\u060c\u2000-\u206f\u3000-\u303f\ufffd]+")
# Accents of the Latin alphabet and Arabic's vowel signs, which writers use or omit at will.
_OPTIONAL_MARKS = re.compile(r"[\u0300-\u036f\u064b-\u0655\u0640]")
# Turkish dotless i, and the Arabic letters that Persian is often typed with.
_VARIANTS = (("\u0131", "i"), ("\u064a", "\u06cc"), ("\u0643", "\u06a9"))


class Context(NamedTuple):
    """How a page arrived."""

    site: str
    """The host that the probe asked for."""
    status: int = 200
    detour: str = ""
    """The URL off the site that a cleartext redirect led to."""
    unsigned: bool = False
    """The site's answers bear a Server or a Date, and this one (or its redirect) has neither."""
    same_server: bool = False
    shares_rare_header: bool = False
    from_cdn: bool = False
    verified: bool = False
    other_address: bool = False
    control_has_page: bool = True
    """The control got a proper page, not an error or a stub."""

    @property
    def plain(self) -> "Context":
        """The same answer with no redirect, and headers that say nothing of its sender."""
        return Context(
            self.site,
            self.status,
            same_server=self.same_server,
            other_address=self.other_address,
            control_has_page=self.control_has_page,
        )


class Ngrams(NamedTuple):
    """A sparse matrix with a row for each text, and a column for each bucket."""

    rows: NDArray[np.int64]
    buckets: NDArray[np.int64]
    weights: NDArray[np.float32]


class PageInput(NamedTuple):
    texts: list[str]
    facts: list[float]


def page_input(markup: Markup, context: Context) -> PageInput:
    prose = " ".join(markup.prose)
    # On a page with much to read, frames, scripts and pictures are adverts and counters.
    stub = len(prose) < _STUB_PROSE and len(markup.links) < _STUB_LINKS
    frames, moves, labels = (markup.frames[:2], markup.moves[:2], markup.labels) if stub else ([], [], [])
    title = markup.title.strip()[:_PASSAGE]
    # A page with no other words says what its title says.
    said = prose or title
    texts = [
        title,
        " ".join(markup.headings[:3])[:_PASSAGE],
        said[:_OPENING],
        said[:_PROSE],
        address_words([context.detour, *frames, *moves], context.site),
        address_words(labels, context.site)[:_OPENING],
        *islice(_passages(markup.prose or [title]), _MOST_PASSAGES),
    ]
    facts = [
        *_shape(markup, prose, context.site),
        *_leads(frames, moves, context.site),
        *_circumstances(context),
    ]
    return PageInput([fold(text) for text in texts], facts)


def address_words(addresses: Sequence[str], site: str = "") -> str:
    words = " ".join(address[:_PASSAGE] for address in addresses).replace(site.removeprefix("www."), "")
    return _CAMEL_CASE.sub(" ", _ADDRESS_FILLER.sub(" ", words))


def fold(text: str) -> str:
    """The words alone, spelt one way whatever their case and accents."""
    if not text.isascii():
        text = _OPTIONAL_MARKS.sub("", unicodedata.normalize("NFKD", text)).casefold()
        for variant, usual in _VARIANTS:
            text = text.replace(variant, usual)
        text = unicodedata.normalize("NFC", text)
    return _SEPARATORS.sub(" ", text.lower()).strip()


def hash_ngrams(texts: Sequence[str]) -> Ngrams:
    """Which runs of characters each folded text holds. Every row has length one, or is empty."""
    padded = [f" {text} " for text in texts]
    codes = np.frombuffer("".join(padded).encode("utf-32-le"), np.uint32).astype(np.uint64)
    # One page's cells fit 32 bits, which sort twice as fast.
    cell: type[np.signedinteger[Any]] = np.int32 if len(padded) * BUCKETS < 1 << 31 else np.int64
    row_of = np.repeat(np.arange(len(padded), dtype=cell) << _BUCKET_BITS, [len(text) for text in padded])
    cells = []
    hashes = codes * _MULTIPLIER
    for order in range(2, max(_ORDERS) + 1):
        hashes = (hashes[:-1] + codes[order - 1 :]) * _MULTIPLIER
        rows = row_of[: len(hashes)]
        wanted = rows == row_of[order - 1 :]
        if order not in _ORDERS:
            wanted &= codes[: len(hashes)] >= _FIRST_DENSE_CHARACTER
        buckets = (hashes >> np.uint64(40)).astype(cell) & BUCKETS - 1
        cells.append((rows | buckets)[wanted])
    ordered = np.sort(np.concatenate(cells))
    distinct = ordered[np.diff(ordered, prepend=-1) > 0].astype(np.int64)
    rows, buckets = distinct >> _BUCKET_BITS, distinct & BUCKETS - 1
    return Ngrams(rows, buckets, (np.bincount(rows).clip(1) ** -0.5).astype(np.float32)[rows])


def _passages(prose: list[str]) -> Iterator[str]:
    """At least one. Each is scored by itself, so that adverts cannot drown a notice."""
    passage = ""
    for text in prose:
        if len(passage.encode()) >= _SHORTEST_PASSAGE_BYTES:
            yield passage
            passage = ""
        passage = f"{passage} {text}"[:_PASSAGE]
    yield passage


def _shape(markup: Markup, prose: str, site: str) -> Iterator[float]:
    name = site.removeprefix("www.")
    for count in (len(prose), len(markup.links), len(markup.pictures), markup.scripts, markup.inputs):
        yield log1p(min(count, 20_000)) / 3
    # Articles are written in paragraphs; a provider's page around a notice is not.
    yield log1p(sum(len(text) > _PASSAGE for text in markup.prose)) / 2
    wordless = len(prose) < 20
    yield from (wordless, len(prose) > 4_000, len(markup.links) > 30, not markup.title.strip())
    yield name in markup.title.lower()
    yield sum(name in link.partition("?")[0] for link in markup.links[:50]) > 2


def _leads(frames: list[str], moves: list[str], site: str) -> Iterator[float]:
    hosts = [url.host for lead in frames + moves if (url := parse_url(lead.strip()[:300]))]
    yield from (bool(frames), bool(moves))
    yield from (any(map(is_address, hosts)), any(map(is_private, hosts)))
    yield any(not same_site(host, site) for host in hosts)


def _circumstances(context: Context) -> Iterator[float]:
    status = context.status
    yield from (
        status == 403,
        status == 451,
        status == 503,
        status == 404,
        status == 511,
        status >= 400,
        status >= 500,
    )
    detour = parse_url(context.detour)
    yield from (detour is not None, detour is not None and is_address(detour.host))
    yield from (context.unsigned, context.same_server, context.shares_rare_header, context.from_cdn)
    yield from (context.verified, context.other_address, context.control_has_page)
