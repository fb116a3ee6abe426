"""One probe and the control visit one site."""

import random
from dataclasses import replace
from itertools import pairwise

from blocksight_training.simulate import pages
from blocksight_training.simulate.censor import censor
from blocksight_training.simulate.mishaps import befall
from blocksight_training.simulate.record import EOF, NXDOMAIN, REFUSED, RESET, SERVFAIL, TIMEOUT, Leg, Record
from blocksight_training.simulate.world import Block, Kind, Network, Site, WebServer, public_server

_DEAD_ON_ARRIVAL = {
    Kind.EXPIRED_NAME: ("dns", NXDOMAIN),
    Kind.LAME_DNS: ("dns", SERVFAIL),
    Kind.LOOPBACK: ("tcp", REFUSED),
    Kind.REFUSING: ("tcp", REFUSED),
    Kind.SILENT: ("tcp", TIMEOUT),
}
_MOST_REDIRECTS = 10


def visit(chance: random.Random, network: Network, site: Site, block: Block | None) -> Record:
    control = _browse(chance, site, _server_for_control(site), is_probe=False)
    untouched = _browse(chance, site, _server_for_probe(chance, site, network), is_probe=True)
    record = Record([replace(leg) for leg in untouched], control, untouched)
    if block is not None:
        record.mechanism = censor(record.probe, block, network)
    befall(chance, record, network, site)
    return record


def _server_for_control(site: Site) -> WebServer:
    return WebServer("127.0.0.1", 0) if site.kind is Kind.LOOPBACK else site.server


def _server_for_probe(chance: random.Random, site: Site, network: Network) -> WebServer:
    """A CDN sends each visitor to a server near them: in its own network, in another's, or in the ISP's."""
    if not site.on_cdn and site.kind not in (Kind.REGIONAL, Kind.PARKED):
        return _server_for_control(site)
    draw = chance.random()
    if draw < 0.55:
        return site.server
    if draw < (0.8 if site.on_cdn else 0.85):
        return WebServer(public_server(chance).address, site.server.asn)
    return public_server(chance) if draw < 0.92 or not site.on_cdn else network.own_server


def _browse(chance: random.Random, site: Site, server: WebServer, is_probe: bool) -> list[Leg]:
    headers = pages.signed(site.software)
    route = site.route + site.route[-1:] * _MOST_REDIRECTS * (site.kind is Kind.REDIRECT_LOOP)
    legs = [Leg(url, server, pages.redirect(target, headers, 301)) for url, target in pairwise(route)]
    last = Leg(route[-1], server, pages.site_page(chance, site))
    legs.append(last)
    if site.kind in _DEAD_ON_ARRIVAL:
        layer, failure = _DEAD_ON_ARRIVAL[site.kind]
        # Half of all lame name servers never answer.
        legs[0].fail(layer, TIMEOUT if failure == SERVFAIL and site.size % 2 else failure)
        return legs[:1]
    if site.kind is Kind.HANGS_UP:
        last.fail(last.name_layer, chance.choice((RESET, EOF, TIMEOUT)))
    elif site.kind is Kind.BAD_CERTIFICATE:
        last.fail(
            "tls", chance.choice(("ssl_invalid_certificate", "ssl_invalid_hostname", "ssl_unknown_authority"))
        )
    elif site.kind is Kind.REDIRECT_LOOP:
        last.reply = pages.redirect(last.url, headers)
        last.cut_short("unknown_failure: stopped after too many redirects")
    elif is_probe and site.kind is Kind.BROKEN_REDIRECT:
        last.reply = pages.redirect("http://", headers)
        last.cut_short("http_invalid_redirect_location_host")
    elif is_probe and site.kind is Kind.ORIGIN_ERROR and chance.random() < 0.3:
        last.fail("http", TIMEOUT)
    elif site.kind is Kind.PARKED and chance.random() < 0.2:
        advertiser = Leg(
            f"{chance.choice(('http', 'https'))}://offers.example/", public_server(chance), last.reply
        )
        last.reply = pages.redirect(advertiser.url, pages.signed("nginx"))
        legs.append(advertiser)
    return legs
