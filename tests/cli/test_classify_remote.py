import json

import pytest

from blocksight.core.ports import free_ports
from blocksight_training.simulate import simulate
from support.broker import rabbitmq
from support.commands import parse, run
from support.packing import json_lines, postcan
from support.services import predictor, transformer
from support.workers import worker


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("rows")
    rows = [json.loads(row.document) | {"measurement_uid": None} for row in simulate(450, seed=2)]
    (folder / "a.jsonl").write_bytes(json_lines([*rows[:440], {}, {"test_name": "telegram"}]))
    (folder / "b.tar.gz").write_bytes(postcan(rows[440:]))
    (folder / "b.wrapped").write_bytes(
        json_lines(
            [
                {
                    "test_name": "web_connectivity",
                    "measurement_uid": "api",
                    "raw_measurement": json.dumps(rows[0]),
                }
            ]
        )
    )
    (folder / "c.json").write_bytes(b'{"cut": ')
    return folder


def classify(folder, *flags):
    output, summary = run("classify", folder, *flags, status=1)
    return parse(output), summary.splitlines()[1:]


@pytest.fixture(scope="module")
def expected(folder):
    lines, summary = classify(folder, "--history", "none")
    assert lines[-1] == lines[0] | {"measurement_uid": "api"}
    return lines, summary


def test_a_service_gives_the_same_lines_within_its_limits(folder, expected, tmp_path):
    (tmp_path / "token").write_text("s3cret\n")
    token = ["--token_file", tmp_path / "token"]
    limits = ["--max_rows", 64, "--max_request_bytes", 500_000]
    with predictor(*token) as scorer, transformer(scorer, *token, *limits) as service:
        assert classify(folder, "--server", service.url, *token) == expected
        assert "token" in run("classify", folder, "--server", service.url, status=1)[1]

        row = json.loads(next(simulate(1, seed=2)).document)
        rows = json_lines([row, row | {"padding": "x" * 600_000}, row])
        first, large, last = parse(run("classify", "-", "--server", service.url, *token, stdin=rows)[0])
        assert first == last and first["verdict"] != "error"
        assert large["verdict"] == "error" and "more than the service accepts" in large["reason"]


def test_workers_give_the_same_lines(folder, expected, tmp_path):
    with rabbitmq(tmp_path) as broker, worker(broker.url, tmp_path):
        assert classify(folder, "--broker", broker.url) == expected


def test_an_absent_service_is_named_and_nothing_is_written(folder, tmp_path):
    address = f"127.0.0.1:{free_ports(1)[0]}"
    _, error = run("classify", folder, "--server", f"http://{address}", "-o", tmp_path / "r.csv", status=1)
    assert address in error and not list(tmp_path.iterdir())
