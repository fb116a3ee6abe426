"""The probe's own verdict: the baseline to beat. Only an evaluation reads it, never a feature."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import msgspec

from blocksight.core.result import Verdict

_LAYERS = {"dns": "dns", "tcp_ip": "tcp", "http-diff": "http", "http-failure": "http"}


class LayeredVerdict(NamedTuple):
    """A verdict, whoever gave it."""

    verdict: Verdict
    layer: str = ""


class _Measurement(msgspec.Struct):
    test_name: str | None = None
    test_keys: dict[str, msgspec.Raw] | None = None


_DECODER = msgspec.json.Decoder(_Measurement)


def probe_call(document: bytes) -> LayeredVerdict:
    try:
        measurement = _DECODER.decode(document)
        keys = measurement.test_keys or {}
        # Conclusions are short, and the lists of raw entries are not worth decoding.
        said = {
            name.replace("-", "_"): msgspec.json.decode(raw) for name, raw in keys.items() if len(raw) < 1000
        }
    except (ValueError, RecursionError):
        return LayeredVerdict("unknown")
    return _web_call(said) if measurement.test_name in ("web_connectivity", None) else _app_call(said)


def _web_call(said: Mapping[str, Any]) -> LayeredVerdict:
    blocking = said.get("blocking")
    if blocking is False or blocking == "false":
        return LayeredVerdict("down" if said.get("accessible") is False else "ok")
    if blocking is True or (isinstance(blocking, str) and blocking):
        return LayeredVerdict("blocked", _LAYERS.get(str(blocking), ""))
    return LayeredVerdict("unknown")


def _app_call(said: Mapping[str, Any]) -> LayeredVerdict:
    """The probe shows an app as blocked if any one of its checks fails."""
    failed = [value is True for name, value in said.items() if name.endswith("_blocking")]
    failed += [value == "blocked" for name, value in said.items() if name.endswith("_status")]
    # Tor's check of each kind of target fails if none of them answers.
    kinds = [name.removesuffix("_total") for name, total in said.items() if name.endswith("_total") and total]
    failed += [not said.get(f"{kind}_accessible") for kind in kinds]
    if not failed and (said.get("failure") or said.get("bootstrap_time") or said.get("success") is not None):
        failed.append(bool(said.get("failure")) or said.get("success") is False)
    return LayeredVerdict("unknown" if not failed else "blocked" if any(failed) else "ok")
