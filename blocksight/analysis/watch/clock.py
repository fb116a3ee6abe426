"""How far the wall clock says that measurements should have arrived."""

from datetime import UTC, datetime, timedelta

import msgspec

from blocksight.analysis.incidents import Findings
from blocksight.analysis.watch.inputs import Input

# OONI publishes an hour's files in the hour after it.
DELAY = timedelta(hours=2)

_CURRENT = timedelta(days=2)
_REPLAY_PAUSE = timedelta(minutes=1)
_STEP = timedelta(minutes=15)
_STALLED = timedelta(hours=3)
_LAG_KEPT, _LAG_MARGIN = timedelta(days=3), 1.25
_NEVER = datetime.min.replace(tzinfo=UTC)


class WallClock(msgspec.Struct):
    heard_until: datetime | None = None
    """What is missing before this time is not merely late. It never goes back, or outages would flicker."""
    newest: datetime | None = None
    is_current: bool = False
    """The newest measurement was recent when it came. Old files replay by their own times."""
    waits_until: datetime = _NEVER
    lag: timedelta = timedelta(0)
    """How late a folder's files have lately come, as when they are copied once a day."""
    lag_seen: datetime = _NEVER

    def advance(self, source: Input, now: datetime) -> bool:
        """Call it only when all that has arrived is read. Returns whether it moved."""
        target = self._target(source, now)
        if target is None or (self.heard_until and target - self.heard_until < _STEP):
            return False
        reached = source.complete_until(target)
        if reached is None or (self.heard_until and reached - self.heard_until < _STEP):
            return False
        self.heard_until = reached
        return True

    def stalled_since(self, source: Input, now: datetime) -> datetime | None:
        """Set when the input has long been out of reach, or has had no file from any country."""
        target, last = (
            self._target(source, now),
            max(filter(None, [self.heard_until, self.newest]), default=None),
        )
        return (self.newest or last) if target and last and target - last > _STALLED else None

    def notice(self, findings: Findings, now: datetime, last_round: datetime | None) -> None:
        before, newest = self.newest, findings.newest
        if newest is None or (before and newest <= before):
            return
        is_waiting = self.is_current and now >= self.waits_until
        if before and last_round and is_waiting and not _shows_a_gap(findings, before):
            self._learn(min(last_round - before, _CURRENT), now)
        self.newest, self.is_current = newest, now - newest < _CURRENT
        if before and now - newest > DELAY:  # A replay is catching up with the present.
            self.waits_until = now + _REPLAY_PAUSE

    def _learn(self, lag: timedelta, now: datetime) -> None:
        if lag > self.lag or now - self.lag_seen > _LAG_KEPT:
            self.lag, self.lag_seen = lag, now

    def _target(self, source: Input, now: datetime) -> datetime | None:
        if (until := source.selection.until) and until <= now.date():
            return None
        if source.is_live:
            return now - DELAY
        if not self.is_current or now < self.waits_until:
            return None
        return now - max(DELAY, self.lag * _LAG_MARGIN)


def _shows_a_gap(findings: Findings, time: datetime) -> bool:
    """Whether the measurements had really stopped at `time`, and were not just late."""
    ends = [each.ended for each in findings.silences]
    ends += [each.ended for each in findings.incidents if each.shortfall and each.shortfall.whole_country]
    return any(end and end > time for end in ends)
