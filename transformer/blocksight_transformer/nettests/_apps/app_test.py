"""The base of the tests that try an app's servers one by one."""

from math import nan
from typing import ClassVar

from blocksight_transformer.evidence.dns import DnsCheck
from blocksight_transformer.evidence.features import evidence_features
from blocksight_transformer.evidence.steps import probe_steps
from blocksight_transformer.fingerprints import Fingerprints
from blocksight_transformer.measurement import NetworkKeys
from blocksight_transformer.nettests import Nettest
from blocksight_transformer.nettests._apps.endpoint import Endpoint, Reach, doubt_connections
from blocksight_transformer.nettests._apps.entries import AppEntries
from blocksight_transformer.nettests._apps.judge import Judgement, judge
from blocksight_transformer.nettests._apps.observation import app_observation
from blocksight_transformer.nettests._apps.services import Service
from blocksight_transformer.observation import HopView, Observation, Step
from blocksight_transformer.pages.model import PageModel


class AppTest(Nettest, gc=False):
    """A subclass sets `app`, and says in `services` which endpoints the app needs."""

    app: ClassVar[str]
    test_keys: NetworkKeys | None = None

    def services(self, entries: AppEntries) -> list[Service]:
        """The first one that is needed leads the reason."""
        raise NotImplementedError

    def judge(self, entries: AppEntries) -> Judgement:
        return judge(self.app, self._checked_services(entries))

    def observe(self, fingerprints: Fingerprints | None, page_model: PageModel | None) -> Observation:
        finding, witness = self.judge(AppEntries(self, self.test_keys, fingerprints, page_model))
        if witness is None:
            return app_observation(self, self.app, finding)
        return app_observation(self, self.app, finding, _features(witness))

    def describe(self) -> list[HopView]:
        views: dict[str, HopView] = {}
        for service in self._checked_services(AppEntries(self, self.test_keys, None, None)):
            for endpoint in service.endpoints:
                views.setdefault(endpoint.name, HopView(endpoint.name, _steps(endpoint, service)))
        return list(views.values())

    def _checked_services(self, entries: AppEntries) -> list[Service]:
        services = self.services(entries)
        every = list({each.name: each for service in services for each in service.endpoints}.values())
        if not any(each.is_forged for each in every):
            return services
        return [
            service._replace(endpoints=[doubt_connections(each, every) for each in service.endpoints])
            for service in services
        ]


def _features(endpoint: Endpoint) -> tuple[float, ...]:
    """As for a site whose control got its page. Endpoints are tried at once, so timings are left out."""
    mismatch = 1.0 if endpoint.layer == "dns" else 0.0 if endpoint.hop.verified else nan
    return evidence_features([endpoint.hop], DnsCheck(mismatch), float(endpoint.works), (nan, nan, nan))


def _steps(endpoint: Endpoint, service: Service) -> list[Step]:
    steps = probe_steps(endpoint.hop)
    outcome = "unclear" if endpoint.reach is Reach.PORTAL else endpoint.reach.name.lower()
    cause = f" ({endpoint.cause})" if endpoint.cause else ""
    reached = [Step(layer, words) for layer, words in steps.items() if words != "not reached"]
    return [*reached, Step("result", f"{service.one}: {outcome}{cause}")]
