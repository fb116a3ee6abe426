"""The path a browser on the probe's network would have taken, hop by hop, and where it stopped.

Version 0.5 also fetches through addresses that the system resolver never gave. A browser could not, so the
path stops where the system's own addresses fail, whatever was fetched afterwards.
"""

from blocksight.core.hosts import Url, parse_url
from blocksight_transformer.evidence.failures import FailureKind
from blocksight_transformer.evidence.lookup import Resolvers
from blocksight_transformer.evidence.path import REDIRECTS, Hop, Stop, is_telling, status_of, trace_hop
from blocksight_transformer.measurement import Fetch, NetworkKeys

# Probes give up after 10 to 20. The bound keeps a crafted record from costing quadratic time.
_MOST_HOPS = 32


def follow_redirects(url: Url, keys: NetworkKeys, resolvers: Resolvers) -> list[Hop]:
    hops: list[Hop] = []
    fetches = _fetch_of_each_hop(keys.requests or [])
    if fetches and not _is_redirect(fetches[0]) and _other_origin(_url_of(fetches[0], url), url):
        # Some legacy probes drop the redirects that led to a failure.
        hops.append(trace_hop(url, keys, resolvers, None, 0))
        hops[0].stop = None
    for fetch in fetches:
        hops.append(trace_hop(_url_of(fetch, url), keys, resolvers, fetch, len(hops)))
        if hops[-1].stop:
            return _with_failed_target(hops)
    if not hops:
        return [trace_hop(url, keys, resolvers, None, 0)]
    last = hops[-1]
    if last.redirects:
        # Version 0.5 records no request for a hop that fails before HTTP.
        target = parse_url(last.headers.get("location") or "http://", last.url)
        if target is None:
            last.stop = Stop("http", FailureKind.BAD_REDIRECT)
        else:
            hops.append(trace_hop(target, keys, resolvers, None, len(hops)))
    return hops


def _with_failed_target(hops: list[Hop]) -> list[Hop]:
    """A hop that answered cannot have failed before HTTP, so that failure was the next hop's."""
    last = hops[-1]
    if last.stop is None or last.stop.layer == "http" or not last.redirects:
        return hops
    target = parse_url(last.headers.get("location") or "http://", last.url)
    if target is not None:
        hops.append(Hop(target, stop=last.stop))
        last.stop = None
    return hops


def _other_origin(one: Url, other: Url) -> bool:
    return one.host != other.host or one.secure != other.secure


def _is_redirect(fetch: Fetch) -> bool:
    return fetch.response is not None and fetch.response.code in REDIRECTS


def _url_of(fetch: Fetch, default: Url) -> Url:
    text = _url_text(fetch)
    return default if not text or text == default.text else parse_url(text) or default


def _how_telling(fetch: Fetch) -> tuple[bool, bool, bool]:
    return status_of(fetch) > 0, not fetch.failure, is_telling(fetch)


def _without_second_opinions(requests: list[Fetch]) -> list[Fetch]:
    """Where the system's own address gave a result, drop the fetches through other resolvers' addresses."""
    own = [each for each in requests if _is_classic(each) and (status_of(each) or is_telling(each))]
    if not own:
        return requests
    redirected = {_url_text(each) for each in own if _is_redirect(each)}
    settled = {_url_text(each) for each in own}
    kept: list[Fetch] = []
    for fetch in reversed(requests):
        url = _url_text(fetch)
        if url in settled and url not in redirected:
            # The path ends here, wherever the other addresses led.
            return [each for each in own if _url_text(each) == url] + kept[::-1]
        if url not in settled or _is_classic(fetch):
            kept.append(fetch)
    return kept[::-1]


def _is_classic(fetch: Fetch) -> bool:
    return "classic" in (fetch.tags or ())


def _url_text(fetch: Fetch) -> str | None:
    return fetch.request.url if fetch.request else None


def _fetch_of_each_hop(requests: list[Fetch]) -> list[Fetch]:
    """The redirects, oldest first, then the most telling of the last hop's attempts."""
    if len(requests) < 2:
        return requests
    chain: list[Fetch] = []
    endings: list[Fetch] = []
    for fetch in _without_second_opinions(requests):
        (chain if _is_redirect(fetch) else endings).append(fetch)
    chain = chain[: -_MOST_HOPS - 1 : -1]
    if not endings:
        return chain
    ending = endings[0] if len(endings) == 1 else max(endings, key=_how_telling)
    # Early 0.5 raced several addresses and cancelled the losers: those did not end the path.
    lost_race = chain and ending.address and not status_of(ending) and not is_telling(ending)
    return chain if lost_race else [*chain, ending]
