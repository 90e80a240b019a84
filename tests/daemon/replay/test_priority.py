"""A replay in a running daemon gives way to live streams, and comes to the same memory."""

import asyncio
from dataclasses import replace
from types import SimpleNamespace

import pytest

from framelore.config.settings import load_settings
from framelore.daemon.replay import priority
from framelore.daemon.replay.priority import MAX_WAITS, ReplayPriority
from framelore.daemon.replay.replay import Replay, ReplayRequest
from framelore.daemon.service import open_service
from framelore.ingest.types.observations import KeyFrame, Sighting, Utterance
from framelore.memory.types.records import Caption
from framelore.memory.types.window import Window
from framelore.models.client import Models, Priority
from tests.daemon.page.rig import STAGES, workers, yard
from tests.scripted import ScriptedWorkers


@pytest.fixture(autouse=True)
def no_waiting(monkeypatch):
    monkeypatch.setattr(priority, "WAIT_SECONDS", 0)


async def replayed(data, file, state):
    scripted, asked = workers(), []
    async with open_service(load_settings(data=data, defaults={"stages": STAGES}), scripted) as service:
        service.live["door"] = SimpleNamespace(state=state)
        service = replace(service, load=SimpleNamespace(defers=lambda work: asked.append(work) or True))
        scripted.calls.clear()
        async for _ in Replay(
            service.replay_context(), ReplayRequest(files=[file], start="2026-03-01T08:00:00Z")
        ).run():
            pass
        kinds = (Sighting, KeyFrame, Utterance, Caption)
        memory = [
            [(one.id, one.end, one.text) for one in await service.resources.store.read(k, Window())] for k in kinds
        ]
    return {call.priority for call in scripted.calls}, bool(asked), memory


async def test_a_replay_beside_a_live_stream_comes_last_and_makes_the_same_memory(tmp_path):
    file = yard(tmp_path / "yard.mkv", 8)
    priorities, waited, alone = await replayed(tmp_path / "alone", file, "paused")
    assert Priority.TRACKING in priorities and Priority.REPLAY not in priorities and not waited and all(alone)
    assert await replayed(tmp_path / "beside", file, "live") == ({Priority.REPLAY}, True, alone)


async def test_a_call_waits_while_the_streams_lag_but_not_for_good():
    scripted, lagging = ScriptedWorkers(), True
    models = Models(ReplayPriority(scripted, lambda: True, lambda: lagging))
    call = asyncio.create_task(models.embed_sentences(["one"]))
    for _ in range(MAX_WAITS // 2):
        await asyncio.sleep(0)
    assert not scripted.calls
    lagging = False
    await asyncio.sleep(0)
    assert call.done()
    lagging = True
    await models.embed_sentences(["two"])
    assert len(scripted.calls) == 2
