"""OONI's web_connectivity test: one URL, fetched by the probe and by a control."""

import hashlib

import msgspec

from blocksight.core.hosts import Url, parse_url
from blocksight.core.result import Subject
from blocksight_transformer.evidence.control import ControlView, usable_control
from blocksight_transformer.evidence.dns import check_dns
from blocksight_transformer.evidence.features import evidence_features
from blocksight_transformer.evidence.lookup import Resolvers
from blocksight_transformer.evidence.own_faults import mark_own_faults
from blocksight_transformer.evidence.path import Hop
from blocksight_transformer.evidence.timing import timing_features
from blocksight_transformer.fingerprints import Fingerprints
from blocksight_transformer.measurement import Control, Measurement, NetworkKeys, UnreadableError
from blocksight_transformer.nettests import Nettest
from blocksight_transformer.nettests.web_connectivity.answer import check_answer, similarity
from blocksight_transformer.nettests.web_connectivity.description import describe_hops
from blocksight_transformer.nettests.web_connectivity.finding import find
from blocksight_transformer.nettests.web_connectivity.redirects import follow_redirects
from blocksight_transformer.nettests.web_connectivity.visit import Visit
from blocksight_transformer.observation import HopView, Observation
from blocksight_transformer.pages.model import PageModel


class WebKeys(NetworkKeys, gc=False):
    """What the probe did, and what the control found. `control_failure` says why there is no control."""

    control: Control | None = None
    control_failure: str | None = None


class WebConnectivity(Nettest, gc=False):
    """One visit to the URL in `input`."""

    test_keys: WebKeys | None = None

    def observe(self, fingerprints: Fingerprints | None, page_model: PageModel | None) -> Observation:
        url, keys = self._url(), self.test_keys or WebKeys()
        resolvers = Resolvers(keys)
        hops, control = self._follow(url, keys, resolvers)
        dns = check_dns(hops, resolvers, control, self.probe_network, fingerprints)
        visit = Visit(hops, resolvers, control, dns, fingerprints)
        page = check_answer(visit, self.probe_cc, page_model)
        timings = timing_features(hops, keys, control, self.test_runtime)
        features = evidence_features(hops, dns, similarity(visit, page), timings)
        subject, finding = self.subject(url.host), find(visit, page)
        identity, content_identity = _identities(self, subject, hops)
        return Observation(subject, identity, features, finding, content_identity=content_identity)

    def describe(self) -> list[HopView]:
        keys = self.test_keys or WebKeys()
        return describe_hops(*self._follow(self._url(), keys, Resolvers(keys)))

    def _follow(self, url: Url, keys: WebKeys, resolvers: Resolvers) -> tuple[list[Hop], ControlView | None]:
        hops = follow_redirects(url, keys, resolvers)
        control = None if keys.control_failure else usable_control(keys.control)
        mark_own_faults(hops, control, self.test_runtime)
        return hops, control

    def _url(self) -> Url:
        if not self.input or not isinstance(self.input, str):
            raise UnreadableError("The document has no input URL, so it is not a measurement.")
        if self.test_keys is None and self.test_name is None:
            raise UnreadableError("The document has no test_keys, so it is not a measurement.")
        text = self.input.strip()
        url = parse_url(text if "://" in text else f"http://{text}")
        if url is None:
            raise UnreadableError("The measurement's input is not an HTTP or HTTPS URL.")
        return url


NETTEST = WebConnectivity


def _identities(measurement: Measurement, subject: Subject, hops: list[Hop]) -> tuple[bytes, bytes]:
    """With and without `report_id`, which a second upload changes. Stores keep both, so neither may change.

    Rows can share input and time and still differ, so what happened is part of them. The uid is not: only
    some copies of a row carry it.
    """
    happened = [
        (
            hop.status,
            hop.stop and f"{hop.stop.layer}.{hop.stop.failure.how}",
            hop.lookup and sorted(hop.lookup.addresses),
        )
        for hop in hops
    ]
    named = (
        measurement.input,
        measurement.measurement_start_time,
        measurement.probe_cc,
        measurement.probe_asn,
        measurement.test_runtime,
    )
    # Cleartext pages with the same status can be the site's or a censor's.
    header_names = [] if hops[-1].verified else sorted(hops[-1].headers)
    device = measurement.test_start_time, subject.probe_key
    return (
        _digest((measurement.report_id, *named), happened, header_names),
        _digest(device, named, happened, header_names),
    )


def _digest(*parts: object) -> bytes:
    return hashlib.blake2b(msgspec.json.encode(parts), digest_size=8).digest()
