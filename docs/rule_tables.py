"""Writes the docs' tables of rules from the records: python docs/rule_tables.py

A page asks for a table with `<!-- rules: web pages -->`, which names modules of the `rules` package,
and a later `<!-- end of rules -->`.
"""

import re
from itertools import groupby
from pathlib import Path

from blocksight_transformer.rules import Decider, Rule, rule_table

PAGES = sorted(Path(__file__).parent.glob("*.md"))
TABLE = re.compile(r"(<!-- rules: ([\w ]+) -->\n).*?(<!-- end of rules -->)", re.DOTALL)
_VERDICTS = ("blocked", "ok", "down", "unknown", "error")


def with_tables(page: str) -> str:
    return TABLE.sub(lambda found: f"{found[1]}{_table(found[2].split())}{found[3]}", page)


def _table(subjects: list[str]) -> str:
    records = rule_table()
    rules = [rule for subject in subjects for rule in records[subject]]
    rules.sort(key=lambda rule: _VERDICTS.index(rule.verdict))
    lines = ["| `rule` | what was found | verdict | decided by |", "|---|---|---|---|"]
    for cells, alike in groupby(rules, _cells):
        ids = ", ".join(f"`{rule.id}`" for rule in alike)
        lines.append(f"| {' | '.join((ids, *cells))} |")
    return "\n".join(lines) + "\n"


def _cells(rule: Rule) -> tuple[str, str, str]:
    decider = rule.decider.name.lower()
    if rule.decider is not Decider.MODEL:
        decider += f" ({rule.probability:g})"
    return rule.sentence, f"`{rule.verdict}`", decider


if __name__ == "__main__":
    for path in PAGES:
        path.write_text(with_tables(path.read_text("utf-8")), "utf-8")
