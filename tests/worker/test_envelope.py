import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from blocksight.core.errors import InvalidInputError
from blocksight.worker.broker_url import BrokerUrl
from blocksight.worker.envelope import read_loopback, read_payload
from blocksight.worker.tasks.classify import ClassifyPayload

values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text('a\\",:[]{}\ud800é'),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text('a"{'), inner, max_size=3),
    max_leaves=8,
)


@given(st.lists(values, max_size=4), values, st.sampled_from(["", "\ufeff", " \n"]))
def test_measurements_and_loopback_are_slices_of_the_body(measurements, loopback, start):
    body = (start + json.dumps({"loopback": loopback, "measurements": measurements, "more": 1})).encode()
    request = read_payload(body, ClassifyPayload)
    assert [bytes(raw) for raw in request.measurements] == [json.dumps(row).encode() for row in measurements]
    assert bytes(request.loopback) == bytes(read_loopback(body)) == json.dumps(loopback).encode()


@given(st.binary(max_size=30) | st.text('[]{}",:\\ 1', max_size=30).map(str.encode), st.booleans())
def test_any_bytes_give_a_request_or_a_refusal(junk, inside):
    body = b'{"measurements":[%s],"loopback":%s}' % (junk, junk) if inside else junk
    try:
        loopback = read_payload(body, ClassifyPayload).loopback
    except InvalidInputError:
        loopback = read_loopback(body)
    json.loads(bytes(loopback).decode(errors="replace"))


def test_a_row_nested_too_deep_is_still_one_row():
    deep = b"[" * 50_000 + b"]" * 50_000
    request = read_payload(b'{"measurements": [{}, %s, {}]}' % deep, ClassifyPayload)
    assert [bytes(raw) for raw in request.measurements] == [b"{}", deep, b"{}"]


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        (b"", "not a JSON object"),
        (b'{"measurements": [{}', "not a JSON object"),
        (b'{"measurements": [{},]}', "not a JSON object"),
        (b'{"measurements": []} {}', "not a JSON object"),
        (b'{"measurements": [], "loopback": nope}', "not a JSON object"),
        (b"[]", "Expected `object`"),
        (b"{}", "missing required field `measurements`"),
        (b'{"measurements": {}}', "Expected `array`"),
        (b'{"measurements": [%s0]}' % (b"0," * 10_000), "limit is 10000"),
        (b'{"measurements": [%sNaN]}' % (b"0," * 10_000), "limit is 10000"),
    ],
    ids=lambda value: str(value)[:40],
)
def test_a_refusal_names_its_cause(body, cause):
    with pytest.raises(InvalidInputError, match=cause):
        read_payload(body, ClassifyPayload)


def test_a_broker_url_prints_without_its_password():
    url = BrokerUrl("amqps://me:hunter%2F2@broker.example/%2F?heartbeat=5&ssl_ca_certs=ca.pem")
    assert f"{url} {url!r}" == "amqps://broker.example:5671/%2F amqps://broker.example:5671/%2F"
    options = url.connection_options
    assert (options["password"], options["virtual_host"], options["heartbeat"]) == ("hunter/2", "/", 5)
    assert options["ssl"] == {"cert_reqs": 2, "server_hostname": "broker.example", "ca_certs": "ca.pem"}


@pytest.mark.parametrize(
    "url",
    ["me:hunter2@host", "amqp://me:1/hunter2@host", "amqp://me:hunter2@host:x", "amqp://me:hunter2@host?a=1"],
)
def test_a_malformed_broker_url_is_refused_without_its_text(url):
    with pytest.raises(InvalidInputError, match="amqp") as caught:
        BrokerUrl(url)
    assert "hunter2" not in str(caught.value)
