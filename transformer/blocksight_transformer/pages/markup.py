"""Takes from a page's HTML what the page model reads: its words, its addresses and its shape."""

import re
from typing import NamedTuple

import frostwork

# Notices are short, but some inline a large picture ahead of their words.
MOST_CHARACTERS = 512 * 1024
# A stray end tag makes a parser search all the open elements.
MOST_TAGS = 3_000

_FIRST_TAGS = re.compile(rf"(?:[^<]*+<){{{MOST_TAGS}}}")
_FEW_LINKS = 8
_FULL_PROSE = 600
_MENU_LINKS = 20
_NODE_READ = 4_000
_SCRIPT_READ = 4_000
_SCRIPTED_MOVE = re.compile(
    r"""(?:location(?:\.href)?\s{0,3}=|location\.(?:replace|assign)\(|\)\.src\s{0,3}=)\s{0,3}["']([^"']{1,300})"""
)
_REFRESH_TARGET = re.compile(r"""url\s{0,3}=\s{0,3}["']?([^"']{1,300})""", re.IGNORECASE)

# This parser builds no tree. One that does can be made to take 170 MB by 8 KB of misnested tags.
_FIELDS = (
    frostwork.Page()
    .field("title", "title::text")
    .field_all("headings", "h1 ::text, h2 ::text, h3 ::text")
    .field_all("texts", "*:not(script):not(style):not(title):not(option):not(iframe):not(noframes)::text")
    .field_all("link_texts", "a ::text")
    .field_all("links", "a::attr(href)")
    .field_all("frames", "iframe::attr(src), frame::attr(src)")
    .field_all("refreshes", "meta[http-equiv=refresh i]::attr(content)")
    .field_all("code", "script::text")
    .field_all("scripts", "script::attr(src)")
    .field_all("pictures", "img::attr(src)")
    .field_all("captions", "img::attr(alt), meta[name=description i]::attr(content)")
    .field_all("styles", "link::attr(href)")
    .field_all("forms", "form::attr(action)")
    .field_all("inputs", "input:not([type=hidden i])::attr(name)")
    .field_all("names", "div::attr(id), div::attr(class), body::attr(class)")
)


class Markup(NamedTuple):
    title: str
    headings: list[str]
    prose: list[str]
    """The visible text outside menus, node by node."""
    links: list[str]
    frames: list[str]
    moves: list[str]
    """Where a refresh or a script sends the browser."""
    pictures: list[str]
    scripts: int
    inputs: int
    labels: list[str]
    """What the page's author named its pictures, files, fields and boxes."""

    @property
    def has_menu(self) -> bool:
        return len(self.links) >= _MENU_LINKS

    @property
    def is_full_page(self) -> bool:
        return sum(map(len, self.prose)) >= _FULL_PROSE or self.has_menu


def read_markup(html: str) -> Markup:
    first_tags = _FIRST_TAGS.match(html, 0, MOST_CHARACTERS)
    found = _FIELDS.extract(html[: first_tags.end() - 1 if first_tags else MOST_CHARACTERS]).to_dict()
    # Many links are a menu. A few are part of what the page says.
    in_links = set(found["link_texts"]) if len(found["links"]) > _FEW_LINKS else set()
    texts = filter(str.strip, found["texts"])
    code = " ".join(found["code"])[:_SCRIPT_READ]
    refreshes = _REFRESH_TARGET.findall(" '".join(found["refreshes"][:3]))
    named = ("captions", "pictures", "forms", "inputs", "scripts", "styles", "names")
    return Markup(
        title=found["title"] or "",
        headings=[words for text in found["headings"] if (words := text.strip())],
        prose=[" ".join(text.lstrip()[:_NODE_READ].split()) for text in texts if text not in in_links],
        links=found["links"],
        frames=found["frames"],
        moves=refreshes + _SCRIPTED_MOVE.findall(code),
        pictures=found["pictures"],
        scripts=len(found["scripts"]) + len(found["code"]),
        inputs=len(found["inputs"]),
        labels=[
            label[-60:] for field in named for label in found[field][:6] if not label.startswith("data:")
        ],
    )
