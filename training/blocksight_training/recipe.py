"""Every choice that shapes a trained model. The defaults make the bundled one."""

from dataclasses import dataclass

from blocksight.core.errors import InvalidInputError

SIMULATED_ROWS = 60_000

# 1: a higher value never lowers the score. -1: it never raises it. A missing value is free of both.
# dns_nxdomain is not here: a forged answer (0) is worse than a lookup that merely failed (0.5).
MONOTONE = {
    "dns_resolver_mismatch": 1,
    "tcp_connect_failed": 1,
    "tls_cert_invalid": 1,
    "body_similarity_score": -1,
    # This is the time-out itself when no attempt got through.
    "rtt_percentile_50": 1,
    "domain_block_rate_30d": 1,
}
UNUSED = ("probe_asn_seen_before", "country_block_rate_7d")
"""They would judge a row by where it is from: guilty in one country, and innocent in another."""

LEARNING_RATE = 0.3
MIN_CHILD_WEIGHT = 1.0
MIN_SPLIT_GAIN = 6.0
"""Without it, trees split on the noise in round trips, and a plain block's score wanders with latency."""
L2_PENALTY = 2.0

TIME_OUT_MS = 4000
"""No round trip takes this long, and no probe gives up sooner."""

CALIBRATION_FOLDS = 3
CALIBRATION_SLOPES = (0.5, 1.25)
"""Classes that barely overlap would otherwise push every probability to 0 or 1."""

OWN_ROW_WEIGHT = 5.0
"""How many simulated rows a user's labelled row counts for, when both are used."""


@dataclass(frozen=True)
class Recipe:
    seed: int = 0
    trees: int = 60
    depth: int = 5
    base_rate: float = 0.05
    """The share of censored measurements among which the probabilities are calibrated."""
    threshold: float = 0.5
    """The probability from which `label` is 1."""

    def __post_init__(self) -> None:
        for name, share in (("base rate", self.base_rate), ("threshold", self.threshold)):
            if not 0.0001 <= share <= 0.9999:
                raise InvalidInputError(f"The {name} must be between 0.0001 and 0.9999, not {share}.")
        for name, count, least, most in (
            ("seed", self.seed, 0, 2**32 - 1),
            ("number of trees", self.trees, 5, 5000),
            ("depth", self.depth, 1, 12),
        ):
            if not least <= count <= most:
                raise InvalidInputError(f"The {name} must be between {least} and {most}, not {count}.")
