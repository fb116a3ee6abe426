"""Sets the written phrases into pages of many shapes."""

from collections import defaultdict
from collections.abc import Sequence
from html import escape
from random import Random

from blocksight_training.pages.circumstances import draw_address, draw_name, draw_url
from blocksight_training.pages.corpus import ADDRESSES, Phrase
from blocksight_transformer.pages.model import PageKind

# bare: the words alone. styled: a small designed page. full: set among menus and adverts.
# lead: only a frame, a refresh or a script. picture: only an image. shell: a script draws the page.
# titled: only the title tells. long: much text and no design.
# scrap: a word or two. A notice has to say that it is one, so it is never a scrap or empty.
_LAYOUTS = ("bare", "styled", "full", "lead", "picture", "shell", "titled", "long", "scrap", "empty")
_LAYOUT_WEIGHTS = {
    PageKind.NOTICE: (25, 31, 15, 15, 9, 0, 5, 0, 0, 0),
    PageKind.REFUSAL: (50, 24, 8, 6, 1, 2, 1, 0, 5, 3),
    PageKind.CHALLENGE: (22, 42, 4, 14, 0, 16, 2, 0, 0, 0),
    PageKind.ERROR: (49, 22, 9, 4, 1, 3, 1, 0, 6, 5),
    PageKind.PARKED: (13, 25, 10, 32, 3, 15, 2, 0, 0, 0),
    PageKind.PORTAL: (30, 57, 8, 5, 0, 0, 0, 0, 0, 0),
    PageKind.CONTENT: (12, 14, 29, 18, 2, 5, 2, 8, 10, 0),
}
_FRAMES = (
    '<iframe src="{}" width="100%" height="100%"></iframe>',
    '<frameset rows="100%"><frame src="{}"></frameset>',
)
_MOVES = (
    '<meta http-equiv="refresh" content="0; url={}">',
    '<script>window.location.href = "{}";</script>',
)
_ASKS_FOR_INPUT = {PageKind.PORTAL: 0.75, PageKind.CHALLENGE: 0.4, PageKind.CONTENT: 0.4}


class Composer:
    """Every phrase of a page comes from one fold, so a word model can be trained that has seen none."""

    def __init__(self, chance: Random, phrases: Sequence[Phrase], filler: Sequence[str]) -> None:
        self._chance = chance
        self._filler = filler
        self._texts: dict[tuple[str, str], list[Phrase]] = defaultdict(list)
        for phrase in phrases:
            self._texts[phrase.language, phrase.section].append(phrase)

    def address(self, kind: PageKind) -> str:
        return " ".join(self._some(ADDRESSES, kind, 1))

    def page(self, phrase: Phrase, site: str) -> tuple[str, str]:
        """The HTML, and the name of its layout."""
        chance, kind = self._chance, phrase.kind
        (layout,) = chance.choices(_LAYOUTS, _LAYOUT_WEIGHTS[kind])
        # An article about censorship is one by its length and its setting.
        if phrase.section == "article" and chance.random() < 0.9:
            layout = "full" if chance.random() < 0.8 else "long"
        if layout == "empty":
            return "", layout
        if layout == "scrap":
            scrap = self._few_words(phrase)
            title, body = chance.choice(("", "", scrap)), _paragraphs([scrap])
        elif layout == "shell" and chance.random() < 0.5:
            # Cookie checks and parking services send a script and nothing else.
            title, body = "", "<script>start()</script>" * chance.choice((1, 1, 2, 3))
        elif layout == "titled":
            title = self._title(phrase, site, 1)
            body = self._menu(phrase.language, chance.choice((0, 0, 0, 20, 100, 400)), "")
        elif layout in ("lead", "picture", "shell"):
            # Without words of its own, a portal's lead is no different from a censor's.
            titled = kind is PageKind.PORTAL or chance.random() < 0.3
            title = self._title(phrase, site, titled)
            body = self._wordless(phrase, layout, site, titled)
        else:
            title, body = self._title(phrase, site, 0.65), self._worded(phrase, layout, site)
        return self.fill(f"<html><head><title>{title}</title></head><body>{body}</body></html>", site), layout

    def fill(self, text: str, site: str) -> str:
        blanks = {
            "site": site,
            "category": " ".join(self._some("en", "category", 1)),
            "number": str(self._chance.randint(10, 99_999)),
            "year": str(self._chance.randint(2010, 2026)),
            "address": draw_address(self._chance, private=0.3),
        }
        for name, value in blanks.items():
            text = text.replace(f"{{{name}}}", value)
        return text

    def _title(self, phrase: Phrase, site: str, telling: float) -> str:
        chance, owner = self._chance, draw_name(self._chance)
        if chance.random() < telling:
            return phrase.title if chance.random() < 0.75 else f"{owner} - {phrase.title}"
        named_for_site = phrase.kind in (PageKind.PARKED, PageKind.CONTENT)
        motto = escape("".join(self._ordinary(phrase.language, 1))[:30])
        return chance.choice(["", owner, motto, *[site] * named_for_site])

    def _few_words(self, phrase: Phrase) -> str:
        chance = self._chance
        if chance.random() < 0.15:
            # One word proves nothing, even if notices use it.
            return chance.choice(" ".join(self._some("en", "notice", 1)).split())
        words = chance.choice((phrase.text, phrase.title, draw_name(chance))).split()
        return " ".join(chance.sample(words, min(len(words), chance.randint(1, 3))))[:30]

    def _wordless(self, phrase: Phrase, layout: str, site: str, titled: bool) -> str:
        chance, kind = self._chance, phrase.kind
        footer = chance.choice(("", "", "", self._asides(phrase.language, 1), self._scrap(phrase.language)))
        if layout == "shell":
            return self._trimmings(kind, scripts=chance.randint(1, 6), pictures=0) + footer
        if layout == "picture":
            extras = self._trimmings(kind, chance.choice((0, 0, 0, 2, 8)), chance.choice((1, 1, 1, 2, 4, 10)))
            if not titled:
                # A lone picture in a site's place is a censor's habit, even where its name says nothing.
                nameless = kind is PageKind.NOTICE and chance.random() < 0.5
                name = draw_name(chance) if nameless else self.address(kind)
                extras = f'<img src="{name}">' + extras * (chance.random() < 0.4)
            return extras + self._menu(phrase.language, chance.choice((0, 0, 0, 1, 3)), "") + footer
        url = draw_url(chance, kind, self.address(kind), must_tell=kind is PageKind.NOTICE and not titled)
        if kind not in (PageKind.NOTICE, PageKind.PORTAL) and chance.random() < 0.35:
            path = chance.choice((self.address(kind).replace(" ", "/"), phrase.language))
            url = chance.choice(("/", f"https://{site}/")) + path
        # A portal needs the browser at its own address, so it does not use a frame.
        leads = _MOVES if kind is PageKind.PORTAL else _MOVES + _FRAMES
        scripts = self._trimmings(kind, chance.choice((0, 0, 0, 1, 4)), 0)
        return (
            scripts
            + "".join(lead.format(url) for lead in chance.choices(leads, k=chance.choice((1, 1, 2))))
            + footer
        )

    def _worded(self, phrase: Phrase, layout: str, site: str) -> str:
        chance, kind, language = self._chance, phrase.kind, phrase.language
        more = "reason" if kind is PageKind.NOTICE else phrase.section
        lines = [phrase.text, *self._some(language, more, chance.choice((0, 0, 1, 2)))]
        if kind is PageKind.NOTICE and layout != "bare":
            # A designed notice often says the same thing more than once.
            lines += self._some(language, "notice", chance.choice((0, 1, 2) if layout == "full" else (0, 1)))
        lines += self._some("en", phrase.section, language != "en" and chance.random() < 0.15)
        for neutral in self._some(language, "neutral", chance.choice((0, 0, 1, 2))):
            lines.insert(chance.choice((0, len(lines), len(lines))), neutral)
        message = (
            f"<h1>{phrase.title}</h1>" if chance.random() < (0.8 if layout == "full" else 0.5) else ""
        ) + _paragraphs(lines)
        if chance.random() < _ASKS_FOR_INPUT.get(kind, 0.05 if layout == "bare" else 0.25):
            message += "<form>" + '<input name="q">' * chance.randint(1, 4) + "</form>"
        if layout == "bare":
            return message
        if layout == "long":
            paragraphs = self._story(language, chance.randint(4, 20))
            # A list or a timetable says nearly the same again and again.
            entries = _paragraphs(self._ordinary(language, chance.randint(1, 4))) * chance.randint(10, 60)
            return message + chance.choice((paragraphs, entries))
        if layout == "styled":
            return (
                self._trimmings(kind, chance.choice((0, 0, 1, 2, 5, 10)), chance.choice((0, 1, 1, 2, 5, 10)))
                + self._asides(language, chance.random() < 0.2)
                + message
                + self._menu(language, chance.choice((0, 0, 1, 2, 4, 8, 15)), "")
                + self._asides(language, chance.choice((0, 0, 1, 2, 4)))
            )
        if chance.random() < (0.85 if phrase.section == "article" else 0.3 * (kind is PageKind.CONTENT)):
            quoted = self._some(language, "notice", phrase.section == "article" and chance.random() < 0.4)
            message += (
                self._story(language, 1) + _paragraphs(quoted) + self._story(language, chance.randint(2, 15))
            )
        elif kind is PageKind.NOTICE and chance.random() < 0.25:
            message += self._story(language, chance.randint(1, 3))
        return self._full_page(language, message, kind, site)

    def _full_page(self, language: str, message: str, kind: PageKind, site: str) -> str:
        chance, ordinary = self._chance, kind is PageKind.CONTENT
        home = f"http://{site}" if chance.random() < (0.05 if kind is PageKind.NOTICE else 0.3) else ""
        return (
            self._trimmings(PageKind.CONTENT, chance.randint(0, 25), chance.randint(0, 30))
            + self._menu(language, int(5 * (80 if ordinary else 50) ** chance.random()), home)
            + self._asides(language, chance.choice((0, 0, 1, 3, 6)))
            + message
            + self._asides(language, int((120 if ordinary else 35) ** chance.random()))
        )

    def _trimmings(self, kind: PageKind, scripts: int, pictures: int) -> str:
        """Scripts and pictures, some of them named for what the page is."""
        chance = self._chance
        names = [
            self.address(kind if chance.random() < 0.35 else PageKind.CONTENT)
            if chance.random() < 0.6
            else draw_name(chance)
            for _ in range(scripts + pictures)
        ]
        return "".join(
            f'<script src="{name}"></script>' if number < scripts else f'<img src="{name}">'
            for number, name in enumerate(names)
        )

    def _menu(self, language: str, count: int, home: str) -> str:
        words = "; ".join(self._some(language, "menu", 1)).split("; ")
        return "".join(
            f'<a href="{home}/{number}">{self._chance.choice(words)}</a>' for number in range(count)
        )

    def _asides(self, language: str, count: int) -> str:
        """Adverts, footers and teasers, some of them under a heading."""
        return "".join(
            f"<h2>{escape(line[:30])}</h2>" if self._chance.random() < 0.25 else _paragraphs([line])
            for line in self._ordinary(language, count)
        )

    def _scrap(self, language: str) -> str:
        """A stray word and a number, as in a reference. Any kind of page can have one."""
        section = self._chance.choice([kind for kind in PageKind if kind is not PageKind.NOTICE])
        words = " ".join(self._some(language, section, 1)).split() or [""]
        return _paragraphs([f"{self._chance.choice(words)[:12]} {{number}}"])

    def _story(self, language: str, paragraphs: int) -> str:
        return _paragraphs(
            [" ".join(self._ordinary(language, self._chance.randint(2, 6))) for _ in range(paragraphs)]
        )

    def _ordinary(self, language: str, count: int) -> list[str]:
        written = [*self._some(language, "content", 2), *self._some(language, "neutral", 2)]
        pool = written + self._chance.sample(self._filler, min(len(self._filler), count))
        return self._chance.choices(pool, k=count) if pool else []

    def _some(self, language: str, section: str, count: int) -> list[str]:
        phrases = self._texts[language, section]
        return [phrase.text for phrase in self._chance.sample(phrases, min(count, len(phrases)))]


def _paragraphs(lines: Sequence[str]) -> str:
    return "".join(f"<p>{escape(line, quote=False)}</p>" for line in lines)
