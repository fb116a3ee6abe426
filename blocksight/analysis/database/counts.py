"""A group's outcomes, with its rate and interval."""

from dataclasses import dataclass

from blocksight.core.interval import wilson

OUTCOMES = ("blocked", "ok", "down", "unknown", "connection_failing", "error")
COUNTS_SQL = ", ".join(f"count(*) FILTER (outcome = '{outcome}')" for outcome in OUTCOMES)
COUNT_COLUMNS = ("measurements", *OUTCOMES, "blocked_share", "share_low", "share_high")


@dataclass(frozen=True, slots=True)
class Counts:
    blocked: int = 0
    ok: int = 0
    down: int = 0
    unknown: int = 0
    connection_failing: int = 0
    error: int = 0

    @property
    def outcomes(self) -> tuple[int, ...]:
        return self.blocked, self.ok, self.down, self.unknown, self.connection_failing, self.error

    @property
    def measurements(self) -> int:
        return sum(self.outcomes)

    @property
    def decided(self) -> int:
        """The denominator. A site that is down for everyone says no more about blocking than `unknown`."""
        return self.blocked + self.ok

    def share(self) -> tuple[float, float, float] | None:
        """The blocked share of the decided rows, and its 95% Wilson interval."""
        if not (rows := self.decided):
            return None
        return self.blocked / rows, *wilson(self.blocked / rows, rows)

    def cells(self) -> tuple[float | None, ...]:
        """In the order of `COUNT_COLUMNS`."""
        share = self.share()
        return (
            self.measurements,
            *self.outcomes,
            *([round(each, 4) for each in share] if share else [None] * 3),
        )
