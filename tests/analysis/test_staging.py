"""However results are handed over, every field reaches the database."""

import gzip
from pathlib import Path

import pandas
import pytest

import blocksight
from blocksight.analysis.database import open_results
from blocksight.api.report import result_sources
from support.results import result, save
from support.spreadsheet import read_rows, save_as

RELEASED = Path(__file__).parents[1] / "released"
NEW_FIELDS = {
    "run_id": "0123456789012345",
    "probe_key": "12e4567890123456",
    "failure": "tls.certificate",
    "rule": "tls.certificate",
    "extent": "partial",
    "address": "10.10.34.35",
    "certificate_issuer": "=Filter CA, Inc.",
    "redirect_host": "stop.example",
    "page_template": "t0123",
    "fingerprint": "ooni.ir_1",
    "page_model_version": "0042",
}


def gzipped(results, folder):
    (folder / "r.gz").write_bytes(gzip.compress(save(folder / "r.jsonl", results).read_bytes()))
    return folder / "r.gz"


FORMS = {
    "parquet": lambda results, folder: save(folder / "r.parquet", results),
    "csv": lambda results, folder: save(folder / "r.csv", results),
    "jsonl": lambda results, folder: save(folder / "r.jsonl", results),
    "gzip": gzipped,
    "spreadsheet": lambda results, folder: save_as(
        "german", read_rows(save(folder / "r.csv", results)), folder / "copy.csv"
    ),
    "objects": lambda results, folder: results,
    "dataframe": lambda results, folder: blocksight.to_dataframe(results),
}


def new_fields(results):
    with result_sources(results) as sources, open_results(sources) as database:
        return database.rows(f"SELECT {', '.join(NEW_FIELDS)} FROM stored ORDER BY id")


@pytest.mark.parametrize("form", FORMS)
def test_the_evidence_fields_arrive(tmp_path, form):
    results = [result("a.example", "blocked", 14, **NEW_FIELDS), result("b.example", "ok", 14)]
    assert new_fields(FORMS[form](results, tmp_path)) == [(*NEW_FIELDS.values(),), (None,) * len(NEW_FIELDS)]


def test_older_results_have_them_empty():
    older = [RELEASED / f"results.{suffix}" for suffix in ("parquet", "csv", "jsonl")]
    empty_columns = pandas.read_csv(older[1]).assign(**dict.fromkeys(NEW_FIELDS, float("nan")))
    assert set(new_fields(older)) == set(new_fields(empty_columns)) == {(None,) * len(NEW_FIELDS)}
