import signal
import traceback
from contextlib import closing, suppress

import pytest
import redis

from blocksight.core.errors import InvalidInputError
from blocksight_transformer.history import HistoryError, open_history, redis_store
from blocksight_transformer.history.store import RETENTION_SECONDS
from support.observations import observation, observations
from support.polling import wait_until
from support.valkey import PASSWORD, valkey


@pytest.fixture
def server(tmp_path):
    with valkey(tmp_path) as running:
        yield running


@pytest.fixture
def history(server):
    with closing(open_history(server.url)) as opened:
        yield opened


def works(history):
    with suppress(HistoryError):
        return history.exchange([observation(1), observation(2)])[1, 0] == 1


def failure_of(history):
    with pytest.raises(HistoryError) as caught:
        history.exchange([observation(1)])
    return "".join(traceback.format_exception(caught.value))


def test_every_key_expires(server, history):
    history.exchange([observation(day) for day in range(1, 6)])
    client = server.client()
    lifetimes = [client.ttl(key) for key in client.scan_iter()]
    assert len(lifetimes) == 6
    assert all(RETENTION_SECONDS - 600 < lifetime <= RETENTION_SECONDS for lifetime in lifetimes)


def test_a_batch_is_one_round_trip(history, monkeypatch):
    sends = []
    send = redis.Connection.send_packed_command
    monkeypatch.setattr(redis.Connection, "send_packed_command", lambda *args: sends.append(send(*args)))
    history.exchange([observation(1 + number % 30, domain=f"{number}.example") for number in range(1200)])
    assert len(sends) == 1


def test_it_starts_without_its_server_and_finds_it(server):
    server.kill()
    with closing(open_history(server.url.replace("redis", "valkey", 1))) as history:
        failure = failure_of(history)
        assert f"127.0.0.1:{server.port}" in failure and PASSWORD not in failure
        server.start()
        wait_until(lambda: works(history), "history to recover")


def test_a_restart_between_batches_fails_none(server, history):
    assert works(history)
    server.kill()
    server.start()
    assert works(history)


def test_a_hung_server_is_waited_for_once_then_skipped(server, monkeypatch):
    monkeypatch.setattr(redis_store, "REST_SECONDS", 3)
    client, history = server.client(), open_history(server.url.partition("?")[0])
    wait_until(lambda: works(history), "history to work")
    connections = client.info()["total_connections_received"]
    server.process.send_signal(signal.SIGSTOP)
    for _ in range(20):
        with pytest.raises(HistoryError, match="Timeout"):
            history.exchange([observation(1)])
    server.process.send_signal(signal.SIGCONT)
    wait_until(lambda: works(history), "history to recover")
    assert client.info()["total_connections_received"] - connections < 5
    history.close()


def test_a_full_server_fails_the_whole_batch(server, history):
    server.client().config_set("maxmemory", 1)
    with pytest.raises(HistoryError, match="memory"):
        history.exchange(observations(3, 1))
    assert server.client().dbsize() == 0


def test_a_wrong_password_is_not_repeated(server):
    with closing(open_history(server.url.replace(PASSWORD, "wr0ng"))) as history:
        failure = failure_of(history)
    assert "password" in failure and "wr0ng" not in failure


def test_a_newer_format_is_refused_and_never_written_to(server, history):
    server.client().set("blocksight:history:format", 2)
    with pytest.raises(InvalidInputError, match=r"format 2.*upgrade"):
        open_history(server.url)
    assert "format 2" in failure_of(history)
    assert server.client().dbsize() == 1


@pytest.mark.parametrize(
    "store",
    [
        "",
        "postgres://me:hunter2@127.0.0.1/x",
        "redis:/:hunter2@127.0.0.1",
        "redis://:hunter2@127.0.0.1:port",
        "redis://:hunter2@127.0.0.1:1/first",
        "redis://:hunter2@127.0.0.1:1?colour=red",
        "redis://me:12/hunter2@127.0.0.1",
        "redis://me:12#hunter2@127.0.0.1",
        "redis://:hunter2@[",
    ],
)
def test_a_malformed_store_is_refused_without_its_text(store):
    with pytest.raises(InvalidInputError, match="redis://") as caught:
        open_history(store)
    assert "hunter2" not in "".join(traceback.format_exception(caught.value))
