"""read → evidence → features → score → verdict: the one path for every transport, and for training."""

import logging
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from blocksight.core.result import Result
from blocksight.core.runner import Runner, Scores
from blocksight.core.schema import (
    EVIDENCE_FEATURES,
    FEATURE_NAMES,
    MOSTLY_BLOCKED,
    SITE_RATE_FEATURE,
    STATUS_FEATURE,
    Document,
    FeatureMatrix,
    Tensors,
    to_tensors,
)
from blocksight_transformer.examination import examine_all
from blocksight_transformer.fingerprints import Fingerprints
from blocksight_transformer.history import History, HistoryError
from blocksight_transformer.history.features import is_unsettled
from blocksight_transformer.observation import Observation, Row
from blocksight_transformer.pages.model import PageModel, page_model_version
from blocksight_transformer.rules import pages
from blocksight_transformer.verdict import Decision, decide

logger = logging.getLogger(__name__)

_STATUS_COLUMN = FEATURE_NAMES.index(STATUS_FEATURE)
_SITE_RATE_COLUMN = FEATURE_NAMES.index(SITE_RATE_FEATURE)
_RATE_COLUMNS = slice(FEATURE_NAMES.index("country_block_rate_7d"), None)
_HISTORY_COLUMNS = slice(len(EVIDENCE_FEATURES), None)


@dataclass(frozen=True)
class Batch:
    """Rows with their features. An unreadable row has a line too, so that positions never shift."""

    rows: Sequence[Row]
    features: FeatureMatrix
    readable: NDArray[np.bool_]
    history_failed: bool

    @property
    def tensors(self) -> Tensors:
        """What the model sees. A failed row has a block rate only if that speaks for a block.

        So no model meets a clean past beside a new block, whatever it was trained to make of one.
        """
        features = self.features.copy()
        rates = features[:, _RATE_COLUMNS]
        least = np.fromiter(map(_least_rate_shown, self.rows), np.float32, len(self.rows))
        rates[rates < least[:, np.newaxis]] = np.nan
        return to_tensors(features)


@dataclass(frozen=True)
class Classified:
    """A batch's results, beside its scores with -1 and [0, 0] for `error` rows."""

    results: list[Result]
    scores: Scores


class Pipeline:
    """Holds no state of its own, so threads can share it. A caller with a remote runner calls the stages."""

    def __init__(
        self,
        history: History | None = None,
        fingerprints: Fingerprints | None = None,
        page_model: PageModel | None = None,
    ) -> None:
        self.history = history
        self.fingerprints = fingerprints
        self.page_model = page_model

    def classify(self, documents: Iterable[Document], runner: Runner) -> list[Result]:
        batch = self.featurize(self.examine(documents))
        return self.conclude(batch, runner.run(batch.tensors)).results if batch.rows else []

    def examine(self, documents: Iterable[Document], describe: bool = False) -> list[Row]:
        """The costly stage. It has no side effect, so it can run in any process."""
        return examine_all(documents, self.fingerprints, describe, self.page_model)

    def featurize(self, rows: Sequence[Row]) -> Batch:
        """Record the rows in history, and join their evidence with the history of earlier days."""
        readable = np.fromiter((isinstance(row, Observation) for row in rows), np.bool_, len(rows))
        observations = [row for row in rows if isinstance(row, Observation)]
        features = np.full((len(rows), len(FEATURE_NAMES)), np.nan, np.float32)
        features[:, _STATUS_COLUMN] = 0
        history_failed = False
        if observations:
            features[readable, : len(EVIDENCE_FEATURES)] = [row.features for row in observations]
            if self.history is not None:
                try:
                    features[readable, _HISTORY_COLUMNS] = self.history.exchange(observations)
                    rows = _with_precedents(self.history, rows, features)
                except HistoryError as error:
                    logger.warning("Scoring %d rows without history: %s", len(observations), error)
                    features[:, _HISTORY_COLUMNS] = np.nan
                    history_failed = True
        return Batch(rows, features, readable, history_failed)

    def conclude(self, batch: Batch, scores: Scores) -> Classified:
        decisions = [
            decide(row.finding, label, probability, row.precedent)
            if isinstance(row, Observation)
            else Decision("error", "", row.cause, -1, 0.0, "rule")
            for row, label, probability in zip(
                batch.rows, scores.label.tolist(), scores.probabilities[:, 1].tolist(), strict=True
            )
        ]
        results = [
            self._result(row, decision, scores.model_version)
            for row, decision in zip(batch.rows, decisions, strict=True)
        ]
        return Classified(results, _scores_of(decisions, scores, batch.readable))

    def _result(self, row: Row, decision: Decision, model_version: str) -> Result:
        subject = row.subject
        finding = row.finding if isinstance(row, Observation) else None
        evidence = None if decision.verdict == "ok" else finding
        return Result(
            report_id=subject.report_id,
            measurement_uid=subject.measurement_uid,
            input=subject.input,
            domain=subject.domain,
            measurement_start_time=subject.measurement_start_time,
            probe_cc=subject.probe_cc,
            probe_asn=subject.probe_asn,
            verdict=decision.verdict,
            probability=round(decision.probability, 7),
            mechanism=decision.mechanism,
            reason=decision.reason,
            http_status=int(row.features[_STATUS_COLUMN]) if isinstance(row, Observation) else 0,
            model_version=model_version,
            fingerprints_version=self.fingerprints.version if self.fingerprints else None,
            test_name=subject.test_name,
            probe_network_name=subject.probe_network_name,
            resolver_asn=subject.resolver_asn,
            rule=row.finding.rule.id if isinstance(row, Observation) else row.rule,
            decided_by=decision.decided_by,
            run_id=subject.run_id,
            extent=finding.extent if finding and decision.verdict == "blocked" else None,
            address=evidence.address if evidence else None,
            certificate_issuer=evidence.certificate_issuer if evidence else None,
            redirect_host=evidence.redirect_host if evidence else None,
            page_template=evidence.page_template if evidence else None,
            fingerprint=evidence.fingerprint if evidence else None,
            page_model_version=page_model_version(self.page_model),
            failure=str(evidence.mechanism) or None if evidence else None,
            probe_key=subject.probe_key,
        )


def _with_precedents(history: History, rows: Sequence[Row], features: FeatureMatrix) -> list[Row]:
    """Hand the model each unsettled row whose site stands blocked, with the rate of its last tested days."""
    unsettled = {
        position: row
        for position in np.flatnonzero(features[:, _SITE_RATE_COLUMN] > 0).tolist()
        if isinstance(row := rows[position], Observation) and is_unsettled(row.finding)
    }
    heeded = list(rows)
    precedents = history.precedents(list(unsettled.values()))
    for (position, row), precedent in zip(unsettled.items(), precedents, strict=True):
        if precedent:
            # The month's rate would drown a block that is a week old.
            features[position, _SITE_RATE_COLUMN] = precedent.share
            finding = replace(row.finding, rule=pages.SUSPECT) if row.finding.may_be_notice else row.finding
            heeded[position] = replace(row, finding=finding, precedent=precedent.words)
    return heeded


def _least_rate_shown(row: Row) -> float:
    if not isinstance(row, Observation) or row.finding.probability is not None:
        return 0
    return np.inf if is_unsettled(row.finding) and not row.precedent else MOSTLY_BLOCKED


def _scores_of(decisions: list[Decision], scores: Scores, readable: NDArray[np.bool_]) -> Scores:
    """The model's scores, but for the rows whose decision has another label or probability."""
    blocked = np.array([decision.probability for decision in decisions], np.float32)
    clear = np.where(blocked == scores.probabilities[:, 1], scores.probabilities[:, 0], 1 - blocked)
    labels = np.array([decision.label for decision in decisions], np.int64)
    return Scores(labels, np.stack([np.where(readable, clear, 0), blocked], axis=1), scores.model_version)
