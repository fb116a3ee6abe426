"""Observations made directly, for tests of history."""

from itertools import count

from blocksight.core.result import Subject
from blocksight_transformer.observation import Finding, Observation
from blocksight_transformer.rules import Decider, Rule

_numbers = count(1)


def observation(day, verdict="ok", *, cc="IT", asn="AS1", domain="a.example", time=None, failure=None):
    """A new row on that day of March 2016, unless `time` says otherwise."""
    subject = Subject(
        measurement_start_time=f"2016-03-{day:02} 12:00:00" if time is None else time,
        probe_cc=cc,
        probe_asn=asn,
        domain=domain,
    )
    identity = (next(_numbers) * 0x9E3779B97F4A7C15 % 2**64).to_bytes(8)
    rule = Rule(id="test", verdict=verdict, decider=Decider.MODEL, sentence="")
    return Observation(subject, identity, (), Finding(rule, "", failure))


def observations(rows, *arguments, **keywords):
    return [observation(*arguments, **keywords) for _ in range(rows)]
