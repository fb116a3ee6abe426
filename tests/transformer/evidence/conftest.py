import pytest

from blocksight_predictor.onnx_runner import OnnxRunner
from blocksight_transformer.fingerprints import load_fingerprints
from blocksight_transformer.pipeline import Pipeline

COLUMNS = "name,scope,location_found,pattern_type,pattern,confidence_no_fp,expected_countries\n"
HTTP_FINGERPRINTS = """xa_seal,nat,body,contains,ministry-seal.png,10,XA
xa_portal,isp,header.location,prefix,http://portal.isp.example/,5,XA
xa_case,nat,body,regexp,case no\\. [0-9]+/24,5,XA
appliance,prod,body,contains,Shieldwall 9000,5,
vague,vbw,body,contains,Lighthouse,5,
host_default,fp,body,contains,Hosted by Moorings,5,
"""
DNS_FINGERPRINTS = """xa_sink,nat,dns,full,62.40.50.60,10,XA
xa_alias,isp,dns,full,stop.isp.example,10,XA
"""


@pytest.fixture(scope="session")
def bundled_runner():
    return OnnxRunner()


@pytest.fixture
def fingerprint_folder(tmp_path):
    (tmp_path / "fingerprints_http.csv").write_text(COLUMNS + HTTP_FINGERPRINTS)
    (tmp_path / "fingerprints_dns.csv").write_text(COLUMNS + DNS_FINGERPRINTS)
    return tmp_path


@pytest.fixture
def judge(bundled_runner, fingerprint_folder):
    def classify(document, fingerprints=False, history=None):
        loaded = load_fingerprints(fingerprint_folder if fingerprints else None)
        return Pipeline(history, loaded).classify([document], bundled_runner)[0]

    return classify
