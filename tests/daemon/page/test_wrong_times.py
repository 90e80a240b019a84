"""A time on the page is the time of what stands beside it."""

import asyncio
import time
from datetime import datetime
from types import SimpleNamespace

from playwright.async_api import expect

from framelore.daemon.connect import connect
from framelore.memory.store.store import Store
from framelore.memory.types.records import Episode
from tests.daemon.page.rig import BROWSER, STAGES, daemon, go, press, small_camera, tab, uploads, workers
from tests.daemon.replay.test_cards import replay, settings_in
from tests.daemon.running import eventually, serving
from tests.daemon.streams.test_events import T, sight
from tests.daemon.streams.webrtc.rig import row
from tests.daemon.yard import yard_data
from tests.ingest.films import H264
from tests.ingest.films import film as make_film
from tests.ingest.types.test_crossings import walk

pytestmark = BROWSER


async def test_all_streams_lead_to_a_recording_of_another_day(chromium, tmp_path):
    data = await yard_data(tmp_path)
    async with connect(settings_in(tmp_path, STAGES), workers=workers()) as client:
        await replay(client, make_film(tmp_path / "20200301T080000Z.mkv", 2, *H264, sound=False), name="old")
    async with daemon(data) as http, tab(chromium, f"{http.base_url}/", timezone_id="UTC", locale="en-GB") as page:
        await go(page, "Timeline")
        await page.get_by_role("link", name="old · 1 Mar 2020").click()
        await expect(page.locator(".entries")).to_contain_text("1 Mar 2020, 08:00")


async def test_a_cancelled_replay_says_how_far_it_was_watched(chromium, tmp_path, film):
    scripted = workers()

    async def stall_midway(call):
        if call.method == "detect" and (await uploads(http))["yard"]["progress"] > 0.55:
            await asyncio.Event().wait()
        return await scripted.run(call)

    async def midway():
        return (await uploads(http))["yard"]["progress"] > 0.55

    async with (
        serving(tmp_path, SimpleNamespace(run=stall_midway), defaults={"stages": STAGES}) as http,
        tab(chromium, f"{http.base_url}/#/streams") as page,
    ):
        await page.get_by_label("Choose a file").set_input_files(film)
        await expect(page.get_by_role("progressbar")).to_be_visible()
        await eventually(lambda: uploads(http))
        await eventually(midway)
        await press(page, "Cancel yard")
        await press(page.get_by_role("dialog"), "Delete")
        await expect(page.locator(".card-head .badge")).to_have_text("Partly watched")
        for view in ("Streams", "Timeline"):
            await go(page, view)
            await expect(page.locator("#view")).to_contain_text("yard has been watched only up to 0:1")


async def test_a_removed_cameras_last_picture_is_its_last(chromium, tmp_path):
    def seconds(text):
        return datetime.fromisoformat(text).timestamp()

    async def has_run():
        found = await row(http, "camera")
        return found["start"] and seconds(found["end"]) - seconds(found["start"]) > 5

    async with (
        daemon(tmp_path, defaults={"stages": ["key_frames"], "fps": 1, "max_side": 160}) as http,
        tab(chromium, f"{http.base_url}/#/streams") as page,
    ):
        await small_camera(page)
        await press(page, "Share camera")
        await expect(page.locator(".card-head .badge")).to_have_text("Live")
        await eventually(has_run)
        await press(page, "Remove")
        await press(page.get_by_role("dialog"), "Remove")
        await expect(page.locator(".card-head .badge")).to_have_text("Ended")
        removed = time.time()
        # The newest frame stands for a moment in any case.
        await asyncio.sleep(2)
        shown = (await http.get("/api/streams/camera/view")).json()["time"]
        # The recording may have gone further than the analysis, which gives the stream its end.
        assert seconds((await row(http, "camera"))["end"]) - 1.5 < seconds(shown) < removed + 1


async def test_an_entry_has_its_arrivals_time_and_gets_a_date_once_that_was_yesterday(chromium, tmp_path):
    episode = Episode(
        id="visit", stream="yard", start=T, end=T + 60, known_at=T + 60, title="A visit", arrivals={"person": 1},
        text="person_a appears. Unconfirmed caption: A room with a sink.",
    )  # fmt: skip
    poster, visitor = walk((0.1, 0.5), start=T, end=T + 60, scenery=True), walk((0.5, 0.4), (0.5, 0.8), start=T + 30)
    async with Store(tmp_path / "data", settings_in(tmp_path, STAGES)) as store:
        await store.put([sight(T, T + 60, "fixed", live=True), episode, poster, visitor])
    async with (
        daemon(tmp_path / "data", clock=lambda: T + 100) as http,
        tab(chromium, f"{http.base_url}/#/timeline", timezone_id="UTC", locale="en-GB") as page,
    ):
        shown = page.locator("li.episode > .time")
        await page.clock.set_system_time(T + 100)
        await expect(shown).to_have_text("08:00:30")
        await expect(page.locator("li.episode p")).to_have_text("person_a appears.")
        await page.clock.set_system_time(T + 86_400)
        await expect(shown).to_have_text("15 Jan, 08:00:30")
