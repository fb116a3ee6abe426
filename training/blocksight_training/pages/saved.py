"""Reads labelled pages that somebody saved: JSON Lines, or a folder with a subfolder for each kind."""

import base64
import gzip
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import msgspec
from w3lib.encoding import html_to_unicode

from blocksight.core.errors import InvalidInputError
from blocksight_transformer.pages.markup import Markup, read_markup
from blocksight_transformer.pages.model import PageKind

_KINDS = {
    **{kind.value: kind for kind in PageKind},
    "block": PageKind.NOTICE,
    "article": PageKind.CONTENT,
    "other": PageKind.CONTENT,
}
_PAGE_SUFFIXES = (".html", ".htm", ".xhtml", ".txt", "")
_PERMISSIVE = ("bsd", "apache", "mit", "unlicense", "public domain", "cc0")


@dataclass(frozen=True)
class SavedPage:
    html: str
    kind: PageKind
    family: str
    """Pages of one template share it."""
    status: int | None = None
    licence: str | None = None
    source: str | None = None
    headers: dict[str, str] = field(default_factory=dict)
    is_article: bool = False

    @cached_property
    def markup(self) -> Markup:
        return read_markup(self.html)

    @property
    def may_train(self) -> bool:
        """A page with no stated licence is the user's own."""
        return not self.licence or self.licence.lower().startswith(_PERMISSIVE)


class _Line(msgspec.Struct):
    kind: str
    body: str | None = None
    body_b64: str | None = None
    family: str | None = None
    status: int | None = None
    headers: list[tuple[str, str]] | dict[str, str] | None = None
    licence: str | None = None
    repo: str | None = None


def read_saved_pages(paths: Iterable[Path]) -> list[SavedPage]:
    pages: list[SavedPage] = []
    for path in paths:
        try:
            found = list(_from_folder(path) if path.is_dir() else _from_lines(path))
        except (OSError, EOFError, zlib.error) as error:
            raise InvalidInputError(
                f"Cannot read {path}: {getattr(error, 'strerror', '') or error}."
            ) from None
        if not found:
            raise InvalidInputError(
                f"{path} holds no pages. A folder needs .html files in subfolders such as notice/."
            )
        pages += found
    return pages


def _from_folder(folder: Path) -> Iterator[SavedPage]:
    for path in sorted(folder.glob("*/**/*")):
        parts = path.relative_to(folder).parts
        # A browser saves a page's pictures and scripts beside it, in NAME_files.
        beside = any(part.startswith(".") or part.endswith("_files") for part in parts)
        if path.is_file() and not beside and path.suffix.lower() in _PAGE_SUFFIXES:
            html = html_to_unicode(None, path.read_bytes())[1]
            kind = _kind(parts[0], str(folder / parts[0]))
            yield SavedPage(html, kind, "/".join(parts[:2]), is_article=_plain(parts[0]) == "article")


def _from_lines(path: Path) -> Iterator[SavedPage]:
    if path.suffix.lower() in (".html", ".htm"):
        raise InvalidInputError(
            f"{path} has no kind. Put it in a folder such as pages/notice/, and pass pages/."
        )
    with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as lines:
        for number, text in enumerate(lines, 1):
            if text.strip():
                yield _from_line(text.removeprefix(b"\xef\xbb\xbf"), f"{path.name}, line {number}")


def _from_line(text: bytes, place: str) -> SavedPage:
    try:
        line = msgspec.json.decode(text, type=_Line)
        headers = {name.lower(): value for name, value in dict(line.headers or ()).items()}
        html = line.body
        if line.body_b64 is not None:
            html = html_to_unicode(headers.get("content-type"), base64.b64decode(line.body_b64))[1]
    except ValueError as error:
        raise InvalidInputError(f"{place} is not a labelled page: {error}.") from None
    if html is None:
        raise InvalidInputError(f"{place} has neither body nor body_b64.")
    kind = _kind(line.kind, place)
    family, is_article = line.family or place, _plain(line.kind) == "article"
    return SavedPage(html, kind, family, line.status, line.licence, line.repo, headers, is_article)


def _kind(name: str, place: str) -> PageKind:
    if (kind := _KINDS.get(_plain(name))) is None:
        raise InvalidInputError(
            f"{place}: the kind {name!r:.40} is not one of {', '.join(PageKind)}, article."
        )
    return kind


def _plain(name: str) -> str:
    """`Notices` means `notice`."""
    return name.strip().lower().removesuffix("s")
