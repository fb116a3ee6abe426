"""What goes wrong, or looks wrong, with no censor involved."""

import random

from blocksight_training.simulate import pages
from blocksight_training.simulate.record import EOF, NXDOMAIN, REFUSED, RESET, SERVFAIL, TIMEOUT, Leg, Record
from blocksight_training.simulate.world import Kind, Network, Site, WebServer, pick, public_server

_LINK_FAULTS = {
    ("dns", SERVFAIL): 14,
    ("dns", TIMEOUT): 8,
    ("dns", NXDOMAIN): 1,
    ("tcp", TIMEOUT): 36,
    ("tcp", REFUSED): 1,
    ("tcp", "network_unreachable"): 10,
    ("name", TIMEOUT): 32,
    ("name", RESET): 1.5,
    ("name", EOF): 1,
    ("name", "unknown_failure: socket is not connected"): 8,
    ("name", "connection_aborted"): 3,
    ("http", "unknown_failure: stream error: stream ID 1; REFUSED_STREAM"): 1,
    ("http", TIMEOUT): 10,
    ("http", RESET): 1,
    ("http", EOF): 1,
    ("body", TIMEOUT): 5,
    ("body", RESET): 0.5,
}
# Old controls waited on a dead site for longer than the probe waited on them.
_SLOW_TO_FAIL = (Kind.SILENT, Kind.LAME_DNS, Kind.HANGS_UP)


def befall(chance: random.Random, record: Record, network: Network, site: Site) -> None:
    link_failed = False
    if not record.mechanism:
        link_failed = chance.random() < network.flakiness
        if link_failed:
            _break_link(chance, record)
        else:
            _oddities(chance, record, network, site)
    lose_control = 0.3 if link_failed else 0.25 if site.kind in _SLOW_TO_FAIL else 0.03
    if chance.random() < lose_control:
        record.control = None
    elif record.control and chance.random() < 0.015 and not record.control[-1].failure:
        # Sites turn data centres away, too.
        record.control[-1].fail("http", chance.choice((TIMEOUT, EOF)))
    record.crashed = chance.random() < 0.004
    record.bodies_removed = chance.random() < 0.04


def _break_link(chance: random.Random, record: Record) -> None:
    layer, failure = pick(chance, _LINK_FAULTS)
    if layer == "body":
        record.probe[-1].cut_short(failure)
        return
    del record.probe[1 if layer == "dns" else chance.randint(1, len(record.probe)) :]
    leg = record.probe[-1]
    layer = leg.name_layer if layer == "name" else layer
    if leg.reached(layer):
        leg.fail(layer, failure)


def _oddities(chance: random.Random, record: Record, network: Network, site: Site) -> None:
    first, last = record.probe[0], record.probe[-1]
    draw = chance.random()
    if site.kind is Kind.EXPIRED_NAME:
        if draw < 0.03 and not first.secure:
            first.layer, first.failure, first.server, first.reply = (
                "",
                None,
                network.own_server,
                pages.search_page(),
            )
        elif draw < 0.12 and record.control:
            # The name has just lapsed, and the control's resolver still remembers it.
            record.control[0].fail("tcp", TIMEOUT)
    elif site.kind is Kind.LAME_DNS:
        if draw < 0.4 and record.control:
            # One name server of several still answers, and the control's resolver found it.
            record.control = [Leg(first.url, site.server, pages.site_page(chance, site))]
    elif last.failure and last.layer != "dns":
        if draw < 0.1 and site.kind is not Kind.LOOPBACK:
            first.server = public_server(chance)
    elif last.failure:
        return
    elif draw < 0.004 and last.secure:
        # A wrong clock, or far more rarely a root that the device lacks.
        last.fail("tls", pick(chance, {"ssl_invalid_certificate": 20, "ssl_unknown_authority": 1}))
    elif draw < 0.004:
        last.reply = pages.gateway_error(chance)
    elif draw < 0.006 and not first.secure:
        del record.probe[1:]
        first.reply = pages.portal(chance)
        if first.host != first.server.address and chance.random() < 0.5:
            first.server = WebServer("10.8.0.1", 0)
    elif draw < 0.012 and first.host != first.server.address:
        # Some VPN clients hand out addresses of their own and relay the true page.
        first.server = WebServer("198.18.0.9", 0)
