"""Which of a live stream's model calls go ahead of those of other streams."""

from framelore.config.streams import StreamSettings
from framelore.ingest.perception import WALL_CLOCK
from framelore.ingest.sight import Sight
from framelore.ingest.tracking.sightings import URGENT_BURST, URGENT_PER_SECOND
from framelore.ingest.types.observations import Sighting
from framelore.models.client import Priority
from tests.ingest.stage import Actor, Stage


def live(*actors):
    """Also gives, for each time that sightings were told, how many calls had been made."""
    stage, told_after = Stage(*actors), []

    def keep(records):
        if any(isinstance(record, Sighting) for record in records):
            told_after.append(len(stage.models.workers.calls))

    stage.sight, stage.keep = Sight("yard", StreamSettings(stages={"sightings"}), stage.models, WALL_CLOCK), keep
    return stage, told_after


def walker(arrives, seconds):
    return Actor("person", [(arrives, 0.1), (arrives + seconds, 0.9)])


async def test_all_that_an_arrival_waits_for_goes_ahead_and_following_it_does_not():
    stage, told_after = live(walker(3, 10))
    await stage.play(0, 3)
    calls, before = stage.models.workers.calls, len(stage.models.workers.calls)
    await stage.play(3, 12)

    assert {call.priority for call in calls[before : told_after[0]]} == {Priority.ARRIVAL}
    assert {call.priority for call in calls[told_after[0] :]} == {Priority.TRACKING}


async def test_endless_arrivals_go_ahead_only_so_often():
    stage, _ = live(*(walker(arrives, 1.2) for arrives in range(1, 40, 2)))
    await stage.play(0, 40)

    looks = [call.priority for call in stage.models.workers.calls if call.method == "detect"]
    assert URGENT_BURST < looks.count(Priority.ARRIVAL) <= URGENT_BURST + 40 * URGENT_PER_SECOND


async def test_nothing_of_a_replay_goes_ahead():
    stage = await Stage(walker(3, 10)).play(0, 12)
    assert Priority.ARRIVAL not in {call.priority for call in stage.models.workers.calls}
