"""Raw measurements of OONI's app tests in invented situations, since few real rows show a block.

They test the rules and serve as examples. The model learns nothing from them.
"""

from datetime import datetime

import msgspec

from blocksight_training.simulate import Simulated
from blocksight_training.simulate.record import TIMEOUT
from support.apps.entries import raw_entries
from support.apps.situations import SITUATIONS

__all__ = ["SITUATIONS", "simulate_app"]


def simulate_app(
    test: str, name: str, time: datetime = datetime(2024, 3, 4, 9), country: str = "XA", asn: int = 64500
) -> Simulated:
    """One measurement of the situation `SITUATIONS[test][name]`."""
    situation = SITUATIONS[test][name]
    keys, short_name = raw_entries(test, situation, asn), test.replace("_", "")
    waited = situation.fault is not None and situation.fault.failure == TIMEOUT
    document = {
        "annotations": {"origin": "blocksight simulator"},
        "data_format_version": "0.2.0",
        "input": None,
        "measurement_start_time": f"{time:%Y-%m-%d %H:%M:%S}",
        "measurement_uid": f"{time:%Y%m%d%H%M%S}.000000_{country}_{short_name}_{asn:016x}",
        "probe_asn": f"AS{asn}",
        "probe_cc": country,
        "report_id": f"{time:%Y%m%dT%H%M%S}Z_{short_name}_{country}_{asn}_n1_simulated",
        "software_name": "blocksight-simulator",
        "test_keys": keys,
        "test_name": test,
        "test_runtime": keys.get("timeout", 60.0) if waited else 1.5,
        "test_version": situation.version,
    }
    return Simulated(msgspec.json.encode(document), bool(situation.mechanism), situation.mechanism)
