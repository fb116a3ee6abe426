"""A watcher's results come with its record of incidents, and with what people decided about them."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from blocksight.analysis.incidents import Incident
from blocksight.analysis.incidents.wording import stands, start
from blocksight.analysis.watch.record import open_record, record_path
from blocksight.core.files.sources import Source


class Recorded(NamedTuple):
    incidents: Sequence[Incident] = ()
    complete: bool = False
    """False if the report has rows or labels that the watcher never saw, so the detector must look again."""

    def settle(self, detected: Sequence[Incident]) -> tuple[list[Incident], list[Incident]]:
        """The incidents that stand, and those that were dismissed or withdrawn."""
        overruled = [each for each in self.incidents if not stands(each)]
        if self.complete:
            return [each for each in self.incidents if stands(each)], overruled
        return [each for each in detected if not any(_same(each, other) for other in overruled)], overruled


def read_recorded(sources: Sequence[Source], *, has_labels: bool) -> Recorded:
    """Stored results lie in the folder `results` of the state folder."""
    folders = {Path(source.path).absolute().parent for source in sources}
    states = {
        folder.parent
        for folder in folders
        if folder.name == "results" and record_path(folder.parent).is_file()
    }
    incidents: list[Incident] = []
    for state in sorted(states):
        with open_record(state) as record:
            incidents += record.incidents()
    own = len(states) == 1 and all(folder.is_relative_to(*states) for folder in folders)
    return Recorded(incidents, own and not has_labels)


def _same(one: Incident, other: Incident) -> bool:
    return (one.country, one.site, one.kind) == (other.country, other.site, other.kind) and (
        start(one) <= other.evidence.last_blocked.time and start(other) <= one.evidence.last_blocked.time
    )
