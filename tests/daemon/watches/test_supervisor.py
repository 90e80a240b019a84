"""No alert stays open for ever, and no watch dies of a fault."""

import sqlite3
import time
from contextlib import asynccontextmanager
from datetime import datetime

import pytest
from pydantic import SecretStr

from framelore.config.settings import load_settings
from framelore.config.watches import WatchSettings
from framelore.daemon import lifecycle
from framelore.daemon.connect import connect
from framelore.daemon.core.questions import Questions
from framelore.daemon.streams import stream as live
from framelore.daemon.watches import meanings, registry, scheduler, tasks
from framelore.daemon.watches.supervisor import SavedProgress, StoredWatches
from framelore.ingest.capture.live import play_live
from framelore.query.watches.transitions import Occurrence, WatchProgress
from tests.daemon.alerts.carriers import Hook, until
from tests.daemon.page.rig import workers
from tests.daemon.running import eventually, serving, states
from tests.ingest.films import H264, film
from tests.needs import free_port
from tests.scripted import ScriptedWorkers


def news(folder):
    (folder / "a.srt").write_text("1\n00:00:00,200 --> 00:00:00,800\nEvacuate!\n")
    return {"news": {"url": str(film(folder / "a.mp4", 1, *H264)), "stages": ["speech"]}}


async def test_what_was_open_ends_at_the_start_after_its_watch_or_stream_has_gone(tmp_path, real_workers):
    fire, data, now = WatchSettings(exact="fire"), tmp_path / "data", time.time()
    lost = WatchSettings(exact="fire", streams=["shed"])
    was = dict.fromkeys(["deleted/news", "disabled/news", "changed/news", "removed/news", "kept/shed"], fire)
    places = {
        key: SavedProgress(
            watch=watch, memo=WatchProgress(since=now, held=now, open=Occurrence(id=key, start=now, text="Fire."))
        )
        for key, watch in (was | {"refused/shed": lost}).items()
    }
    async with connect(load_settings(data=data), create=True, workers=ScriptedWorkers()):
        (data / registry.FILE_NAME).write_text(StoredWatches(added={"removed": fire}, places=places).model_dump_json())
    async with connect(load_settings(data=data), workers=ScriptedWorkers()) as client:
        await client.request("DELETE", "/api/watches/removed")
    defined = {"kept": fire, "refused": lost, "changed": {"exact": "flood"}}
    defined["disabled"] = {"exact": "fire", "enabled": False}
    async with Hook() as hook:
        flags = {"streams": news(tmp_path), "watches": defined, "alerts": {"webhooks": {"a": {"url": hook.url}}}}
        async with serving(data, real_workers, until="/healthz", **flags):
            await until(lambda: len(hook.taken) >= len(places))
            await until(lambda: "Fire." not in (data / registry.FILE_NAME).read_text())
    assert sorted((told["id"], told["phase"]) for told in hook.taken) == sorted((key, "end") for key in places)


async def test_a_watch_that_is_understood_late_still_checks_a_stream_that_ended(tmp_path, real_workers, monkeypatch):
    understand = meanings.understand

    async def failing(*_):
        raise sqlite3.OperationalError("disk I/O error")

    monkeypatch.setattr(meanings, "understand", failing)
    monkeypatch.setattr(meanings, "REPARSE_SECONDS", 0)
    async with Hook() as hook:
        flags = {"watches": {"alarm": {"exact": "evacuate"}}, "alerts": {"webhooks": {"a": {"url": hook.url}}}}
        async with serving(tmp_path / "data", real_workers, until="/healthz", streams=news(tmp_path), **flags) as http:

            async def has_ended():
                return await states(http) == {"news": "ended"}

            await eventually(has_ended)
            assert (await http.get("/api/watches")).json()["items"][0]["error"] == "disk I/O error"
            monkeypatch.setattr(meanings, "understand", understand)
            await until(lambda: hook.taken[1:])
    assert [told["phase"] for told in hook.taken] == ["start", "end"]


async def test_a_scheduled_question_that_fails_is_asked_again(sample_data, real_workers, monkeypatch):
    ask, faults, ahead = Questions.ask, [sqlite3.OperationalError("database is locked")], 0

    async def flaky(*arguments, **options):
        if faults:
            raise faults.pop()
        return await ask(*arguments, **options)

    monkeypatch.setattr(Questions, "ask", flaky)
    monkeypatch.setattr(scheduler, "RETRY_SECONDS", 0)
    schedule = datetime.fromtimestamp(time.time() + 12 * 3600).strftime("%H:%M")
    async with Hook() as hook:
        flags = {"clock": lambda: time.time() + ahead, "alerts": {"webhooks": {"a": {"url": hook.url}}}}
        cats = {"ask": "How many cats have there been?", "schedule": schedule}
        async with serving(sample_data, real_workers, watches={"cats": cats}, **flags):
            ahead = 86400
            await until(lambda: hook.taken)
    assert not faults and hook.taken[0]["text"].startswith("One cat")


@asynccontextmanager
async def alarmed(data, watch="evacuate", **flags):
    async with serving(data, workers(), watches={"alarm": {"exact": watch}}, **flags) as http:
        yield http


async def alerts_once_checked(http, checked):
    await until(lambda: checked)
    checked.clear()
    return (await http.get("/api/alerts")).json()["items"]


@pytest.fixture
def checked(monkeypatch):
    """Not empty once a watch task has checked and told all of a stream that ended."""
    done, run = [], tasks.WatchTask._run

    async def noted(watch_task):
        await run(watch_task)
        done.append(watch_task)

    monkeypatch.setattr(tasks.WatchTask, "_run", noted)
    return done


async def test_what_is_recorded_while_the_daemon_starts_fires_and_only_once(tmp_path, monkeypatch, checked):
    data, streams, ahead, open_service = tmp_path / "data", news(tmp_path), 0, lifecycle.open_service

    @asynccontextmanager
    async def slow(*arguments, **options):
        nonlocal ahead
        await until(lambda: options["footage"].segment_index("news").end)
        ahead += 5
        async with open_service(*arguments, **options) as service:
            yield service

    def clock():
        return time.time() + ahead

    with monkeypatch.context() as patch:
        patch.setattr(lifecycle, "open_service", slow)
        async with alarmed(data, streams=streams, clock=clock) as http:
            [first] = await alerts_once_checked(http, checked)
    (tmp_path / "a.srt").unlink()
    # A changed watch has no place to go on from.
    for watch in ("evacuate", "evacuate OR fire"):
        async with alarmed(data, watch, streams=streams, clock=clock) as http:
            assert [told["id"] for told in await alerts_once_checked(http, checked)] == [first["id"]]


async def test_the_opening_of_an_added_stream_fires_though_it_is_dated_back(tmp_path, monkeypatch, checked):
    file = news(tmp_path)["news"]["url"]

    def behind(name, settings, footage, not_before, clock, *rest):
        own = settings.model_copy(update={"url": SecretStr(file)})
        return play_live(name, own, footage, not_before, lambda: clock() - 20, *rest)

    monkeypatch.setattr(live, "play_live", behind)
    async with alarmed(tmp_path / "data") as http:
        stream = {"name": "news", "url": f"rtsp://127.0.0.1:{free_port()}/news", "stages": ["speech"]}
        (await http.post("/api/streams", json=stream)).raise_for_status()
        assert len(await alerts_once_checked(http, checked)) == 1
