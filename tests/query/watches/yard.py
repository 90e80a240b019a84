"""A scripted memory with zones, taught states and a taught name, and watches over it."""

from contextlib import asynccontextmanager

from framelore.config.settings import Settings
from framelore.config.watches import WatchSettings
from framelore.daemon.core.links import link_to
from framelore.ingest.buffer.footage import Footage
from framelore.ingest.types.observations import record_id
from framelore.memory.states.history import ZoneExample
from framelore.memory.store.store import Store
from framelore.memory.types.window import Window
from framelore.query.types.conditions import Condition
from framelore.query.types.context import Resources
from framelore.query.types.query import Subject
from framelore.query.watches.backtest import backtest
from framelore.query.watches.evaluator import WatchEvaluator
from framelore.query.watches.transitions import WatchProgress
from tests.query.street import LABELS, START
from tests.scripted import ScriptedServed, scripted_models

RIGHT_HALF = ((0.5, 0), (1, 0), (1, 1), (0.5, 1))
ZONES = dict.fromkeys(("driveway", "garage", "front_gate", "bins"), RIGHT_HALF)
STREAMS = {"cam": {"zones": ZONES}, "back-door": {}}


def taught(zone, *states):
    when = {"stream": "cam", "start": START, "end": START, "known_at": START}
    return [
        ZoneExample(id=record_id(ZoneExample, "cam", START, f"{zone}{n}"), zone=zone, state=state, **when)
        for n, state in enumerate(states)
    ]


@asynccontextmanager
async def yard(folder, *records, workers=None, script=None, served=None, footage=None, **settings):
    settings = Settings(**{"timezone": "UTC", "streams": STREAMS} | settings)
    models = scripted_models(workers, labels=lambda: [*LABELS, "bottle"], **script or {})
    async with Store(folder / "data", settings) as store:
        await store.put([record for some in records for record in some])
        footage = footage or Footage(folder / "clips", settings.stream)
        yield Resources(settings, store, footage, models, served or ScriptedServed(), link_to)


def watch_for(kind, *labels, zone=None, subject=None, **fields):
    """A condition, with no words to be read."""
    subjects = [Subject(noun=one, labels=[one], zone=zone, **subject or {}) for one in labels]
    return Condition(kind=kind, subjects=subjects, zone=None if labels else zone, **fields)


def moments(turns):
    """The start and end of each occurrence, in seconds. An open one ends in None."""
    ends = {turn.id: round(turn.time - START) for turn in turns if turn.phase == "end"}
    assert [turn.phase for turn in turns] == (["start", "end"] * len(turns))[: len(turns)]
    return [(round(turn.time - START), ends.get(turn.id)) for turn in turns if turn.phase == "start"]


async def follow(resources, condition, until, *, since=0, step=1, restarts=(), **watch):
    """Check as the daemon does. Each check reads the memory as it was at its time."""

    def evaluator(progress):
        saved = WatchProgress.model_validate_json(progress.model_dump_json())
        return WatchEvaluator("w", WatchSettings(when="…", **watch), condition, "cam", resources, saved)

    turns, current = [], evaluator(WatchProgress(since=START + since))
    for second in [*range(since, until, step), until]:
        if second in restarts:
            current = evaluator(current.progress)
        turns += await current.check(START + second)
        assert current.active == (len(turns) % 2 == 1)
    return turns


async def occurrences(resources, condition, until, *, since=0, step=2, **watch):
    """The same when followed live, with a restart now and then, and when rehearsed."""
    live = await follow(resources, condition, until, since=since, step=step, **watch)
    restarts = range(since, until, 7 * step)
    restarted = await follow(resources, condition, until, since=since, step=step, restarts=restarts, **watch)
    window = Window(("cam",), START + since, START + until)
    rehearsed = await backtest("w", WatchSettings(when="…", **watch), condition, resources, window)
    for others in (restarted, rehearsed):
        assert moments(others) == moments(live)
        assert [turn.id for turn in others] == [turn.id for turn in live]
    return moments(live)
