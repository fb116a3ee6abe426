"""What the page model and the parser make of a page, remembered for the next row that holds it."""

import hashlib
import re
from typing import NamedTuple

from blocksight.core.hosts import is_address, parse_url, same_site
from blocksight_transformer.pages.markup import read_markup
from blocksight_transformer.pages.model import PageKind, PageModel
from blocksight_transformer.pages.page import Page
from blocksight_transformer.pages.template import page_template

MOST_REMEMBERED = 4096
"""About 1 KB each, in each process."""
_FEW_WORDS_BYTES = 32
_OUT_OF_THE_QUESTION = 0.02
_REFERENCE = re.compile(r"\d[\d-]{7}")


class Reading(NamedTuple):
    kinds: dict[PageKind, float]
    """The probability of each kind, given how the page arrived."""
    notice_by_itself: float
    """That of a notice, had the page come straight from the site's address with ordinary headers."""
    has_menu: bool
    is_full_page: bool
    is_lone_picture: bool
    says_little: bool
    """It has a few words at most, and neither of a censor's habits: a lone picture, or a bare address."""
    gives_reference: bool
    """It quotes a long number, as firewalls do for their support desk."""
    template: str | None
    leads_to: list[str]
    """The hosts off the site that its first frame, and its first refresh or scripted move, lead to."""


_remembered: dict[bytes, Reading] = {}


def read_page(page: Page, model: PageModel) -> Reading:
    digest = hashlib.sha256(ascii((model.version, page.content_type, page.context)).encode())
    digest.update(page.body.stored)
    key = digest.digest()
    if (reading := _remembered.get(key)) is None:
        # Starting afresh needs no lock between threads, and the common pages are soon back.
        if len(_remembered) >= MOST_REMEMBERED:
            _remembered.clear()
        reading = _remembered[key] = _read(page, model)
    return reading


def _read(page: Page, model: PageModel) -> Reading:
    markup, context = read_markup(page.body.text), page.context
    kinds = model.read(markup, context)
    is_plainly_a_site = markup.has_menu and kinds[PageKind.NOTICE] < _OUT_OF_THE_QUESTION
    by_itself = kinds if is_plainly_a_site or context == context.plain else model.read(markup, context.plain)
    words = " ".join((markup.title.strip(), *markup.prose[:20]))
    leads = [parse_url(lead.strip()[:300]) for lead in (*markup.frames[:1], *markup.moves[:1])]
    hosts = [url.host for url in leads if url and not same_site(url.host, context.site)]
    few_words = len(words.encode()) < _FEW_WORDS_BYTES
    is_lone_picture = bool(markup.pictures) and not words.strip() and not leads
    return Reading(
        kinds,
        by_itself[PageKind.NOTICE],
        markup.has_menu,
        markup.is_full_page,
        is_lone_picture,
        few_words and not is_lone_picture and not any(map(is_address, hosts)),
        _REFERENCE.search(words) is not None,
        page_template(markup),
        hosts,
    )
