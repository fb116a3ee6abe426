"""The table of rules, and the docs' tables that are written from it."""

import pickle
import runpy
from pathlib import Path

import pytest

from blocksight.core.mechanisms import Mechanism
from blocksight_transformer.rules import Decider, Rule, rule_table

TABLES = runpy.run_path(str(Path(__file__).parents[2] / "docs" / "rule_tables.py"))
RULES = [rule for rules in rule_table().values() for rule in rules]


def test_each_id_has_one_record():
    assert len({rule.id for rule in RULES}) == len(RULES) > 50


@pytest.mark.parametrize("page", TABLES["PAGES"], ids=lambda page: page.name)
def test_the_docs_tables_are_current(page):
    text = page.read_text("utf-8")
    assert TABLES["with_tables"](text) == text, "Run: python docs/rule_tables.py"


def test_the_docs_list_every_rule():
    manual = "".join(page.read_text("utf-8") for page in TABLES["PAGES"])
    assert [rule.id for rule in RULES if f"`{rule.id}`" not in manual] == []


def test_a_fixed_probability_is_on_the_side_of_its_verdict():
    fixed = [rule for rule in RULES if rule.probability is not None]
    assert all((rule.probability > 0.5) == (rule.verdict == "blocked") for rule in fixed)


@pytest.mark.parametrize(("decider", "probability"), [(Decider.RULE, None), (Decider.MODEL, 0.9)])
def test_a_record_has_a_probability_exactly_when_it_can_decide(decider, probability):
    with pytest.raises(ValueError, match="must have a probability"):
        Rule(id="a.b", verdict="blocked", decider=decider, probability=probability, sentence="")


def test_records_cross_between_processes():
    assert pickle.loads(pickle.dumps(RULES)) == RULES


def test_a_mechanism_knows_its_traits():
    forgeries = {"dns.bogon", "dns.sinkhole", "dns.forged", "tls.certificate", "http.blockpage"}
    assert {each for each in Mechanism if each.is_forgery} == forgeries
    assert Mechanism.named("tls.timeout").is_silence
    assert Mechanism.named("quic.labelled") is None
    assert Mechanism.at("tcp", "closed") is Mechanism.TCP_FAILURE
    assert len({each.meaning for each in Mechanism}) == len(Mechanism)
