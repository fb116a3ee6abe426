"""Turns phrases and saved pages into the two training sets: texts, and whole pages as they arrive."""

import zlib
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from math import ceil
from random import Random
from typing import NamedTuple

from blocksight_training.pages.circumstances import draw_context, draw_name
from blocksight_training.pages.compose import Composer
from blocksight_training.pages.corpus import ADDRESSES, FOLDS, Phrase
from blocksight_training.pages.saved import SavedPage
from blocksight_transformer.pages.features import VIEWS, Context, PageInput, address_words, fold, page_input
from blocksight_transformer.pages.markup import Markup, read_markup
from blocksight_transformer.pages.model import PageKind

# Of the composed pages. Among pages that differ from the control's, most are harmless.
_SHARES = {
    "notice": 0.36,
    "refusal": 0.13,
    "challenge": 0.05,
    "error": 0.13,
    "parked": 0.07,
    "portal": 0.06,
    "article": 0.06,
    "content": 0.14,
}
_AMPLE_PHRASES = 16
_SHORTEST_TEXT = 4


class TextSample(NamedTuple):
    text: str
    kind: PageKind
    weight: float
    fold: int


class PageSample(NamedTuple):
    page: PageInput
    kind: PageKind
    fold: int


def draw_samples(
    phrases: Sequence[Phrase], saved: Sequence[SavedPage], composed: int, seed: int
) -> tuple[list[TextSample], list[PageSample]]:
    chance = Random(seed)
    texts: list[TextSample] = []
    pages: list[PageSample] = []
    for number in range(FOLDS):
        families: dict[str, list[SavedPage]] = defaultdict(list)
        for page in saved:
            if zlib.crc32(page.family.encode()) % FOLDS == number:
                families[page.family].append(page)
        real = [text for family in families.values() for text in _saved_texts(family, number)]
        filler = [
            sample.text for sample in real if sample.kind is PageKind.CONTENT and len(sample.text) < 200
        ]
        written = [phrase for phrase in phrases if phrase.fold == number]
        composer = Composer(chance, written, filler)
        texts += real + [text for phrase in written for text in _written_texts(phrase, composer)]
        arrivals: list[Phrase | SavedPage] = [
            *(
                page
                for family in families.values()
                for page in chance.choices(family, k=_arrivals(family[0]))
            ),
            *_chosen_phrases(chance, written, composed // FOLDS),
        ]
        pages += [PageSample(_arrive(chance, each, composer), each.kind, number) for each in arrivals]
    return [sample for sample in texts if len(sample.text) >= _SHORTEST_TEXT], pages


def _arrivals(page: SavedPage) -> int:
    """How often a family is drawn. People save more notices than harmless pages."""
    return 32 if page.kind is PageKind.NOTICE else 80


def _written_texts(phrase: Phrase, composer: Composer) -> Iterator[TextSample]:
    if phrase.language == ADDRESSES:
        variants = {address_words([phrase.text.replace(".example", "")]): 2.0}
    else:
        variants = {phrase.title: 0.5, phrase.text: 1.0, f"{phrase.title} {phrase.text}": 1.0}
    for text, weight in variants.items():
        yield TextSample(fold(composer.fill(text, "")), phrase.kind, weight, phrase.fold)


def _saved_texts(family: Sequence[SavedPage], number: int) -> Iterator[TextSample]:
    """A template counts once, however many copies of it were saved."""
    for page in family:
        texts = page_input(page.markup, Context("site.example")).texts
        # Any passage of an ordinary page is ordinary, but a notice's may be an advert.
        for text in texts if page.kind is PageKind.CONTENT else texts[: len(VIEWS)]:
            yield TextSample(text, page.kind, 0.5 / len(family), number)


def _chosen_phrases(chance: Random, phrases: Sequence[Phrase], count: int) -> Iterator[Phrase]:
    size = Counter(phrase.language for phrase in phrases)
    for section, share in _SHARES.items():
        among = [phrase for phrase in phrases if phrase.section == section and phrase.language != ADDRESSES]
        # Where a language has few phrases, a held-out one is mere noise to the word model.
        weights = [min(size[phrase.language], _AMPLE_PHRASES) for phrase in among]
        yield from chance.choices(among, weights, k=round(share * count))


def _arrive(chance: Random, source: Phrase | SavedPage, composer: Composer) -> PageInput:
    site = f"{draw_name(chance)}.example"
    if isinstance(source, Phrase):
        html, layout = composer.page(source, site)
        markup, status = read_markup(html), None
    else:
        markup, layout, status = _vary(chance, source), "saved", source.status
    context = draw_context(chance, source.kind, layout, site, composer.address(source.kind), status)
    return page_input(markup, context)


def _vary(chance: Random, page: SavedPage) -> Markup:
    """Few saved pages are both short and harmless, so excerpts of long ones stand in for them."""
    markup = page.markup
    if chance.random() < 0.35:
        return markup
    if page.kind is PageKind.CONTENT and markup.is_full_page:
        start = chance.choice((0, chance.randint(0, len(markup.prose) // 2)))
        markup = markup._replace(prose=markup.prose[start : start + int(2 * 25 ** chance.random())])
    share = chance.random() ** 2
    return markup._replace(
        title=chance.choice((markup.title, markup.title, "")) if markup.prose else markup.title,
        links=markup.links[: round(share * len(markup.links))],
        pictures=markup.pictures[: ceil(share * len(markup.pictures))],
        scripts=round(share * markup.scripts),
        inputs=round(share * markup.inputs),
    )
