"""No alert stays open for ever, and no watch dies of a fault."""

import sqlite3
import time
from datetime import datetime

from framelore.config.settings import load_settings
from framelore.config.watches import WatchSettings
from framelore.daemon import sentries, watches
from framelore.daemon.client import connect
from framelore.daemon.patrol import Place, StoredWatches
from framelore.daemon.service import Service
from framelore.query.watches.turns import Memo, Occurrence
from tests.daemon.carriers import Hook, until
from tests.daemon.running import eventually, serving, states
from tests.ingest.films import H264, film
from tests.scripted import ScriptedWorkers


def news(folder):
    (folder / "a.srt").write_text("1\n00:00:00,200 --> 00:00:00,800\nEvacuate!\n")
    return {"news": {"url": str(film(folder / "a.mp4", 1, *H264)), "stages": ["speech"]}}


async def test_what_was_open_ends_at_the_start_after_its_watch_or_stream_has_gone(tmp_path, real_workers):
    fire, data, now = WatchSettings(exact="fire"), tmp_path / "data", time.time()
    lost = WatchSettings(exact="fire", streams=["shed"])
    was = dict.fromkeys(["deleted/news", "disabled/news", "changed/news", "removed/news", "kept/shed"], fire)
    places = {
        key: Place(watch=watch, memo=Memo(since=now, held=now, open=Occurrence(id=key, start=now, text="Fire.")))
        for key, watch in (was | {"refused/shed": lost}).items()
    }
    async with connect(load_settings(data=data), create=True, workers=ScriptedWorkers()):
        (data / watches.FILE_NAME).write_text(StoredWatches(added={"removed": fire}, places=places).model_dump_json())
    async with connect(load_settings(data=data), workers=ScriptedWorkers()) as client:
        await client.request("DELETE", "/api/watches/removed")
    defined = {"kept": fire, "refused": lost, "changed": {"exact": "flood"}}
    defined["disabled"] = {"exact": "fire", "enabled": False}
    async with Hook() as hook:
        flags = {"streams": news(tmp_path), "watches": defined, "alerts": {"webhooks": {"a": {"url": hook.url}}}}
        async with serving(data, real_workers, until="/healthz", **flags):
            await until(lambda: len(hook.taken) >= len(places))
            await until(lambda: "Fire." not in (data / watches.FILE_NAME).read_text())
    assert sorted((told["id"], told["phase"]) for told in hook.taken) == sorted((key, "end") for key in places)


async def test_a_watch_that_is_understood_late_still_checks_a_stream_that_ended(tmp_path, real_workers, monkeypatch):
    understand = watches.understand

    async def failing(*_):
        raise sqlite3.OperationalError("disk I/O error")

    monkeypatch.setattr(watches, "understand", failing)
    monkeypatch.setattr(watches, "UNDERSTAND_AGAIN_SECONDS", 0)
    async with Hook() as hook:
        flags = {"watches": {"alarm": {"exact": "evacuate"}}, "alerts": {"webhooks": {"a": {"url": hook.url}}}}
        async with serving(tmp_path / "data", real_workers, until="/healthz", streams=news(tmp_path), **flags) as http:

            async def has_ended():
                return await states(http) == {"news": "ended"}

            await eventually(has_ended)
            assert (await http.get("/api/watches")).json()["items"][0]["error"] == "disk I/O error"
            monkeypatch.setattr(watches, "understand", understand)
            await until(lambda: hook.taken[1:])
    assert [told["phase"] for told in hook.taken] == ["start", "end"]


async def test_a_scheduled_question_that_fails_is_asked_again(sample_data, real_workers, monkeypatch):
    ask, faults, ahead = Service.ask, [sqlite3.OperationalError("database is locked")], 0

    async def flaky(*arguments, **options):
        if faults:
            raise faults.pop()
        return await ask(*arguments, **options)

    monkeypatch.setattr(Service, "ask", flaky)
    monkeypatch.setattr(sentries, "ASK_AGAIN_SECONDS", 0)
    schedule = datetime.fromtimestamp(time.time() + 12 * 3600).strftime("%H:%M")
    async with Hook() as hook:
        flags = {"clock": lambda: time.time() + ahead, "alerts": {"webhooks": {"a": {"url": hook.url}}}}
        cats = {"ask": "How many cats have there been?", "schedule": schedule}
        async with serving(sample_data, real_workers, watches={"cats": cats}, **flags):
            ahead = 86400
            await until(lambda: hook.taken)
    assert not faults and hook.taken[0]["text"].startswith("One cat")
