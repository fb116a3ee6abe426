import json

import pytest

from blocksight_training.simulate import simulate
from blocksight_transformer.examination import examine
from blocksight_transformer.observation import Observation


@pytest.fixture(scope="module")
def rows():
    return list(simulate(8000, seed=1))


def test_the_seed_decides_everything():
    assert list(simulate(50, 1)) == list(simulate(50, 1)) != list(simulate(50, 2))


def test_it_covers_generations_countries_and_weeks_in_time_order(rows):
    documents = [json.loads(row.document) for row in rows]
    times = [document["measurement_start_time"] for document in documents]
    assert times == sorted(times)
    assert len({time[:10] for time in times}) == 56
    assert len({document["probe_cc"] for document in documents}) == 10
    assert {document["test_version"][:3] for document in documents} == {"0.1", "0.4", "0.5"}


def test_the_serving_extractor_reads_every_row_and_finds_every_mechanism(rows):
    observations = [examine(row.document) for row in rows]
    assert all(isinstance(observation, Observation) for observation in observations)
    recognised = {
        row.mechanism
        for row, observation in zip(rows, observations, strict=True)
        if row.censored and observation.finding.mechanism == row.mechanism
    }
    assert recognised >= {
        *("dns.nxdomain", "dns.bogon", "dns.forged", "tcp.timeout", "tcp.refused"),
        *("tls.reset", "tls.timeout", "tls.certificate"),
        *("http.reset", "http.timeout", "http.blockpage", "http.throttling"),
    }
    clean = {
        observation.finding.verdict
        for row, observation in zip(rows, observations, strict=True)
        if not row.censored
    }
    assert clean == {"ok", "down", "blocked", "unknown"}, "clean rows must include look-alikes of blocking"
