"""The probe's raw entries, with each generation's habits."""

import base64
import random
from enum import Enum
from typing import Any

from blocksight_training.simulate.record import EOF, NXDOMAIN, RESET, TIMEOUT, Leg
from blocksight_training.simulate.world import Network

Entry = dict[str, Any]

_WAIT_SECONDS = (5, 10, 15, 30)
_LEGACY_RETRIES = 3
_LEGACY_FAILURES = {
    RESET: "response_never_received",
    EOF: "response_never_received",
    "ssl_unknown_authority": "ssl_error: certificate verify failed",
}
_UNROUTABLE = "2001:db8::1"


class Generation(Enum):
    LEGACY = "0.1.0"
    V4 = "0.4.3"
    V5 = "0.5.28"


class Entries:
    def __init__(
        self, chance: random.Random, generation: Generation, network: Network, bodies_removed: bool
    ) -> None:
        self._chance = chance
        self._generation = generation
        self._network = network
        self._bodies_removed = bodies_removed
        # Test networks and some exports zero every timing.
        self._timed = generation is not Generation.LEGACY and chance.random() < 0.85
        self._now = 0.0
        self._dns_failure: str | None = None
        self._lists: dict[str, list[Entry]] = {
            name: [] for name in ("queries", "tcp_connect", "tls_handshakes", "network_events", "requests")
        }

    @property
    def runtime(self) -> float:
        return round(self._now, 6)

    def test_keys(self) -> dict[str, Any]:
        keys: dict[str, Any] = {name: entries or None for name, entries in self._lists.items()}
        keys["requests"] = self._lists["requests"][::-1] or None
        keys["dns_experiment_failure"] = self._dns_failure
        return keys

    def add_hop(self, leg: Leg, depth: int) -> None:
        if self._generation is Generation.V5:
            self._add_query(leg, "getaddrinfo", ["classic", f"depth={depth}"])
            # It does not connect to loopback, and records a request only once connected.
            if not leg.server.address.startswith("127."):
                self._add_connection(leg, ["classic", f"depth={depth}"])
                if leg.reached("http"):
                    self._add_request(leg, ["classic", f"depth={depth}"])
            return
        if depth == 0:
            self._add_query(leg, "system", None)
            self._add_connection(leg, None)
        if self._generation is Generation.LEGACY:
            for _ in range(_LEGACY_RETRIES if leg.reply is None else 1):
                self._add_request(leg, None)
        elif depth or leg.layer != "dns":
            self._add_request(leg, None)

    def add_second_opinion(self, leg: Leg, by_system: Leg) -> None:
        """Version 0.5 asks other resolvers, and fetches through their answer if the system's fails."""
        self._add_query(leg, "doh", ["depth=0"])
        if by_system.layer != "dns" and by_system.server == leg.server:
            return
        self._add_connection(leg, ["depth=0"])
        if by_system.reply is None and leg.reached("http"):
            self._add_request(leg, ["depth=0"])

    def _add(self, name: str, entry: Entry, failure: str | None, tags: list[str] | None) -> None:
        start = self._now
        trip = self._network.rtt * self._chance.lognormvariate(0, 0.6)
        self._now += self._chance.choice(_WAIT_SECONDS) if failure == TIMEOUT else trip
        if self._timed:
            begun = name == "requests" and self._generation is Generation.V4
            entry["t"] = round(start if begun else self._now, 6)
            if self._generation is Generation.V5:
                entry["t0"] = round(start, 6)
        if tags:
            entry["tags"] = tags
        self._lists[name].append(entry)

    def _add_query(self, leg: Leg, engine: str, tags: list[str] | None) -> None:
        if leg.host == leg.server.address:
            return
        failure = leg.failure_at("dns")
        if failure and self._generation is Generation.LEGACY:
            self._dns_failure = "dns_name_error" if failure == NXDOMAIN else failure
            return
        answers: list[Entry] = [] if failure else [{"answer_type": "A", "ipv4": leg.server.address}]
        if answers and self._generation is not Generation.LEGACY and leg.server.asn:
            answers[0]["asn"] = leg.server.asn
        if answers and self._has_unroutable_ipv6(leg):
            answers.append({"answer_type": "AAAA", "ipv6": _UNROUTABLE})
        query = {"engine": engine, "hostname": leg.host, "answers": answers or None, "failure": failure}
        self._add("queries", query, failure, tags)

    def _has_unroutable_ipv6(self, leg: Leg) -> bool:
        return self._network.broken_ipv6 and leg.server.asn % 3 == 1

    def _add_connection(self, leg: Leg, tags: list[str] | None) -> None:
        if not leg.reached("tcp"):
            return
        attempts = {leg.server.address: leg.failure_at("tcp")}
        if self._has_unroutable_ipv6(leg):
            attempts[_UNROUTABLE] = "host_unreachable"
        for address, failure in attempts.items():
            status = {"success": not failure, "failure": failure}
            self._add("tcp_connect", {"ip": address, "port": _port(leg), "status": status}, failure, tags)
        if not leg.secure or not leg.reached("tls") or self._generation is Generation.LEGACY:
            return
        failure = leg.failure_at("tls")
        if self._generation is Generation.V4:
            self._add("network_events", {"operation": "write", "failure": None}, None, None)
            self._add("network_events", {"operation": "read", "failure": failure}, failure, None)
        handshake = {"server_name": leg.host, "failure": failure, **self._endpoint(leg)}
        self._add("tls_handshakes", handshake, failure, tags)

    def _add_request(self, leg: Leg, tags: list[str] | None) -> None:
        failure = leg.failure
        if failure and self._generation is Generation.LEGACY:
            failure = "dns_lookup_error" if leg.layer == "dns" else _LEGACY_FAILURES.get(failure, failure)
        request = {"request": {"url": leg.url}, "response": self._response(leg), "failure": failure}
        self._add("requests", {**request, **self._endpoint(leg)}, failure, tags)

    def _endpoint(self, leg: Leg) -> Entry:
        return {"address": f"{leg.server.address}:{_port(leg)}"} if self._generation is Generation.V5 else {}

    def _response(self, leg: Leg) -> Entry | None:
        reply = leg.reply
        if reply is None:
            return None if self._generation is Generation.LEGACY else {"code": 0, "body": ""}
        body: str | Entry | None = None if self._bodies_removed else "" if leg.failure else reply.body
        if isinstance(body, str) and not body.isascii() and self._chance.random() < 0.5:
            body = {"format": "base64", "data": base64.b64encode(body.encode()).decode().rstrip("=")}
        return {
            "code": reply.status,
            "headers": reply.headers,
            "body": body,
            "body_is_truncated": reply.truncated,
        }


def _port(leg: Leg) -> int:
    return 443 if leg.secure else 80
