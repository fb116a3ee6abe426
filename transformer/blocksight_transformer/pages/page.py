"""The last response on the path: how it arrived, and how far it resembles the control's page."""

from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

from blocksight.core.hosts import Url, is_address, same_site
from blocksight_transformer.evidence.content import Body
from blocksight_transformer.evidence.control import ControlView
from blocksight_transformer.evidence.path import Hop
from blocksight_transformer.measurement import ABSENT
from blocksight_transformer.pages.features import Context
from blocksight_transformer.pages.headers import (
    from_cdn,
    is_anonymous,
    is_relayed,
    is_signed,
    share_rare_header,
)

_STUB = 2_000
_SMALL_BODY = 8_000
_PLACEHOLDER_LENGTH = 32
# Controls cut long titles.
_TITLE_COMPARED = 100


class Detour(NamedTuple):
    """A cleartext redirect off the site. Anyone on the way could have sent it."""

    source: Hop
    target: Url


class Page:
    """Each mark is worked out when first asked for: most pages are settled without their body."""

    def __init__(self, hops: list[Hop], control: ControlView | None, other_address: bool) -> None:
        self.hop = hop = hops[-1]
        self.control = control if control and control.status else None
        self.detour = worst_detour(hops)
        self._site = hops[0].url.host
        self._other_address = other_address
        self._stored = len(hop.response.body) if hop.response else 0
        self._cut = bool(hop.response and hop.response.body_is_truncated)

    @cached_property
    def control_headers(self) -> dict[str, str]:
        return self.control.headers if self.control else {}

    @cached_property
    def body(self) -> Body:
        return Body(self.hop.response.body if self.hop.response else ABSENT, self.content_type)

    @property
    def content_type(self) -> str:
        return self.hop.headers.get("content-type", "").lower()

    @property
    def small(self) -> bool:
        return self._stored < _SMALL_BODY and not self._cut

    @property
    def for_people(self) -> bool:
        """A block page is there to be seen. Bare data servers leave their answers unsigned too."""
        return "html" in self.content_type or not self.content_type.startswith("application/")

    @property
    def body_removed(self) -> bool:
        """Exports drop bodies, or leave a word in their place."""
        if self._stored > 200 or not self.for_people:
            return False
        declared = self.hop.headers.get("content-length")
        # An error may well be empty, unless it declares a length or has lost its headers too.
        if self.hop.status != 200 and self.hop.headers and declared is None:
            return False
        text = self.body.text
        return len(text) < _PLACEHOLDER_LENGTH and "<" not in text and declared != str(len(text))

    @cached_property
    def shares_rare_header(self) -> bool:
        return share_rare_header(self.hop.headers, self.control_headers)

    @property
    def at_the_site(self) -> bool:
        """Whether the answer came from an address that the control knows for the site."""
        return self.detour is None and not self._other_address

    @property
    def from_sites_cdn(self) -> bool:
        """Block pages sit behind CDNs too, so a CDN elsewhere than the site's does not count."""
        return (
            self.detour is None
            and from_cdn(self.hop.headers)
            and (not self._other_address or self.hop.verified or from_cdn(self.control_headers))
        )

    @property
    def bears_sites_marks(self) -> bool:
        """Half the web runs the same few servers, so a Server name is no such mark."""
        return self.shares_rare_header or self.from_sites_cdn or (self.detour is None and self.hop.verified)

    @property
    def may_be_passed_on(self) -> bool:
        """TLS proves only that the CDN answered. A censor between it and the site can plant a notice."""
        return (
            self.control is not None
            and not self._cut
            and self._stored < (0.8 if self.small else 0.25) * self.control.length
            and is_relayed(self.hop.headers)
        )

    @property
    def matches_control(self) -> bool:
        if self.control is None or self.hop.status != self.control.status:
            return False
        # JSON's escapes inflate the stored length, but it spares decoding.
        near = (self._cut or 0.8 * self.control.length <= self._stored) and (
            self._stored <= 1.8 * self.control.length
        )
        if near and (self.shares_rare_header or (not self.small and self.from_sites_cdn)):
            return True
        titles = self.body.title[:_TITLE_COMPARED], self.control.title[:_TITLE_COMPARED]
        if titles[0] == titles[1]:
            return bool(titles[0]) or self._length_ratio > 0.9
        # Controls miss some titles and garble others.
        return not self._cut and self._length_ratio > 0.98

    @property
    def resemblance(self) -> float:
        """From 0 to 1: the mean agreement with the control in status, length, title and header names."""
        if self.control is None:
            return 0.0
        agreements = (
            self.hop.status == self.control.status,
            self._length_ratio,
            _overlap(set(self.body.title.split()), set(self.control.title.split())),
            _overlap(set(self.hop.headers), set(self.control_headers)),
        )
        return sum(agreements) / len(agreements)

    @cached_property
    def context(self) -> Context:
        sender = self.detour.source if self.detour else self.hop
        server = self.hop.headers.get("server", "").lower()
        control = self.control
        return Context(
            self._site,
            self.hop.status,
            detour=self.detour.target.text if self.detour else "",
            unsigned=is_signed(self.control_headers) and not sender.verified and is_anonymous(sender.headers),
            same_server=bool(server) and server == self.control_headers.get("server", "").lower(),
            shares_rare_header=self.shares_rare_header,
            from_cdn=self.from_sites_cdn,
            verified=self.detour is None and self.hop.verified,
            other_address=self._other_address,
            control_has_page=control is not None and control.status == 200 and control.length > _STUB,
        )

    @cached_property
    def _length_ratio(self) -> float:
        theirs = self.control.length if self.control else 0
        ours = self.body.length
        if self._cut and _SMALL_BODY < ours <= theirs:
            return 1.0
        return (min(ours, theirs) + 1) / (max(ours, theirs) + 1)


def worst_detour(hops: list[Hop]) -> Detour | None:
    """A site's move to its other domain must not hide a censor's redirect after it."""
    if len(hops) == 1:
        return None
    site = hops[0].url.host
    detours = [
        Detour(source, target.url)
        for source, target in pairwise(hops)
        if not source.verified
        and not same_site(source.url.host, target.url.host)
        and not same_site(site, target.url.host)
    ]
    if not detours or (hops[-1].verified and same_site(site, hops[-1].url.host)):
        return None
    return max(detours, key=lambda each: (is_address(each.target.host), is_anonymous(each.source.headers)))


def _overlap(ours: set[str], theirs: set[str]) -> float:
    return len(ours & theirs) / len(ours | theirs) if ours or theirs else 1.0
