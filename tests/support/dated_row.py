import json

from blocksight_transformer.example import EXAMPLE_MEASUREMENT


def dated_row(**fields):
    """The example measurement, with the fields that history needs."""
    known = {
        "report_id": "report",
        "measurement_start_time": "2024-01-01 12:00:00",
        "probe_cc": "IT",
        "probe_asn": "AS64496",
    }
    return json.dumps({**json.loads(EXAMPLE_MEASUREMENT), **known, **fields}).encode()
