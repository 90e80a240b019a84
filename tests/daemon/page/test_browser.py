"""Chromium uses the page as people do. Each journey has a daemon of its own, and they run side by side."""

import asyncio
import re
import time

import numpy as np
import pytest
from playwright.async_api import expect

from framelore.config.retention import DAY_SECONDS
from framelore.daemon.connect import connect
from framelore.ingest.types.images import to_jpeg
from framelore.ingest.types.observations import Picture
from framelore.memory.store.store import Store
from tests.daemon.page.rig import (
    BROWSER,
    MARKUP,
    SPOKEN,
    STAGES,
    behind_proxy,
    daemon,
    enter,
    go,
    plays,
    press,
    small_camera,
    stored,
    tab,
    uploaded,
    workers,
    yard,
)
from tests.daemon.replay.test_cards import replay, settings_in
from tests.daemon.running import eventually
from tests.daemon.streams.test_events import T, activity, sight
from tests.daemon.streams.webrtc.rig import reaches, row
from tests.ingest.types.test_crossings import GATE, walk
from tests.servers.mediamtx import MediaMtx

pytestmark = BROWSER

VIEWS = ("Review", "Streams", "Ask", "Timeline", "Entities", "Watches")


async def asks(page):
    await go(page, "Ask")
    await enter(page.get_by_label("Question"), "When did the dog appear?")
    await expect(page.locator(".answer")).to_contain_text("0:02")
    await page.get_by_text("How I found this").click()
    await expect(page.locator(".steps li").last).to_contain_text("The dog arrived")
    async with page.expect_request(re.compile("api/clips")) as clip:
        await page.locator(".evidence").nth(1).press("Enter")
    assert await plays(page) == "yard · 0:12"
    await enter(page.get_by_label("Question"), "Did anyone say parcel?")
    await expect(page.locator(".evidence q")).to_have_text(SPOKEN)
    await enter(page.get_by_label("Question"), MARKUP)
    await expect(page.locator(".answer")).to_have_count(3)
    await page.reload()
    await expect(page.locator(".question").last).to_have_text(MARKUP)
    return float(re.search(r"start=([\d.]+)", (await clip.value).url)[1])


async def browses(page):
    await go(page, "Timeline")
    await expect(page.locator(".entries")).to_contain_text(SPOKEN)
    await expect(page.locator(".legend")).to_contain_text("2 arrivals · 2 s of speech")
    await page.keyboard.press("/")
    await page.keyboard.type("parcel\n")
    await expect(page.locator(".evidence q").first).to_have_text(SPOKEN)


async def corrects(page):
    cards, entity = page.locator("#view .entity"), page.locator("dialog.entity-box").first
    await go(page, "Entities")
    await cards.click()
    await enter(entity.get_by_label("Name"), MARKUP)
    await expect(entity.locator(".facts")).to_contain_text(f"{MARKUP} appears")
    await entity.get_by_label("Choose the sighting at 0:12").check()
    await press(entity, "Split off")
    await expect(cards).to_have_text([f"{MARKUP}dog · seen once", "dog_bdog · seen once"])
    await expect(entity.locator(".sightings li")).to_have_count(1)
    await press(entity, "Merge with another…")
    await press(page, "dog_b")
    await press(page, "Merge")
    await expect(cards).to_have_text([f"{MARKUP}dog · seen twice"])
    await entity.get_by_label("Choose the sighting at 0:12").check()
    await press(entity, "Mark as wrong")
    await press(page.locator("dialog.narrow"), "Mark as wrong")
    await expect(cards).to_have_text([f"{MARKUP}dog · seen once"])
    await press(entity, "Close")

    assert not await page.evaluate("performance.getEntriesByType('resource').some(one => /vendor/.test(one.name))")
    await page.get_by_role("link", name="Graph").click()
    await expect(page.locator(".graph canvas").first).to_be_visible()
    await page.get_by_text("As a list").click()
    await expect(page.locator(".relations")).to_contain_text(MARKUP)


async def draws(page, http):
    await go(page, "Watches")
    await page.get_by_role("link", name="Zones and states").click()
    await expect(page.locator(".frame")).to_be_visible()
    await press(page, "Draw a zone")
    size = await page.locator(".sketch").bounding_box()
    corners = [[0.1, 0.3], [0.5, 0.3], [0.5, 0.9], [0.1, 0.9]]
    for x, y in corners:
        await page.locator(".sketch").click(position={"x": x * size["width"], "y": y * size["height"]})
    await enter(page.get_by_label("Zone name"), "gate")
    await expect(page.locator(".zone-name")).to_have_text("gate")
    assert (await row(http, "yard"))["zones"] == {"gate": [pytest.approx(corner, abs=0.01) for corner in corners]}

    await enter(page.get_by_label("In this picture, gate is"), "clear")
    await expect(page.locator(".shape")).to_contain_text("Teach a second state")
    await page.get_by_label("Time", exact=True).fill("3")
    await expect(page.locator(".stage")).not_to_have_attribute("aria-busy", "true")
    await enter(page.get_by_label("In this picture, gate is"), "blocked")
    await expect(page.locator(".examples li")).to_have_count(2)
    taught = (await http.get("/api/states")).json()["items"][0]["states"]
    assert {state: round(examples[0]["offset"]) for state, examples in taught.items()} == {"clear": 0, "blocked": 3}

    # It is renamed and redrawn at once, and keeps what it was taught.
    await press(page, "Change gate")
    await press(page, "Add a corner")
    await enter(page.get_by_label("Zone name"), "entry")
    await expect(page.locator(".zone-name")).to_have_text("entry")
    await expect(page.locator(".examples li")).to_have_count(2)
    assert [one["zone"] for one in (await http.get("/api/states")).json()["items"]] == ["entry"]

    await page.get_by_role("button", name="Draw a mask").press("Enter")
    for key in ("Enter", "Shift+ArrowLeft", "ArrowUp"):
        await page.keyboard.press(key)
    # This request stays unanswered, so leaving the view cancels it, which is no fault.
    await page.route(re.compile("api/states"), lambda _: None)
    await page.get_by_role("button", name="Save mask").press("Enter")
    await expect(page.get_by_role("heading", name="Mask 1")).to_be_visible()
    assert (await row(http, "yard"))["masks"] == [[[0.25, 0.29], [0.7, 0.3], [0.7, 0.7], [0.3, 0.7]]]


async def schedules(page, http):
    async def saved():
        return [(one["schedule"], one["enabled"]) for one in (await http.get("/api/watches")).json()["items"]]

    await page.get_by_role("link", name="Watches and alerts").press("Enter")
    await page.get_by_label("Kind").select_option("A question is due")
    await page.get_by_role("textbox", name="Question").fill(MARKUP)
    await enter(page.get_by_role("textbox", name="Schedule"), "8am")
    await expect(page.locator(".watch h3")).to_have_text(MARKUP)
    await page.get_by_role("switch").uncheck()
    await expect(page.locator(".watch .badge")).to_have_text("Off")
    await page.get_by_role("button", name="Change").click()
    await enter(page.get_by_role("dialog").get_by_role("textbox", name="Schedule"), "9:30")
    await expect(page.locator(".watch")).to_contain_text("09:30")
    assert await saved() == [("9:30", False)]
    await page.get_by_role("button", name="Delete").click()
    await press(page, "Delete")
    await expect(page.get_by_text("No watches yet")).to_be_visible()


async def a_recording_behind_a_proxy(chromium, folder, film):
    async with daemon(folder) as http, behind_proxy(http, "/lore") as address, tab(chromium, address) as page:
        await page.get_by_label("Choose a file").set_input_files(film)
        await expect(page.get_by_role("log", name="Transcript")).to_contain_text(SPOKEN)
        await expect(page.get_by_role("progressbar")).to_have_count(0)
        clip_start = await asks(page)
        sighting = (await stored(http, "kind=sighting"))[1]
        assert f"start={clip_start:.3f}" in sighting["clip"]
        await browses(page)
        await corrects(page)
        await go(page, "Streams")
        await page.get_by_label("Time", exact=True).fill("4")
        await expect(page.locator(".box")).to_have_text(MARKUP)
        await draws(page, http)
        await schedules(page, http)


async def a_camera_by_its_url(chromium, folder, film):
    with MediaMtx(folder.parent) as server:
        await asyncio.to_thread(server.publish, film, loop=True, codecs=("-c", "copy", "-sn"))
        async with daemon(folder) as http, tab(chromium, f"{http.base_url}/", refusals=[400]) as page:
            await enter(page.get_by_label("URL"), str(film))
            await expect(page.get_by_role("alert").filter(has_text="give a network address")).to_be_visible()
            await page.get_by_label("URL").fill(server.url())
            await enter(page.get_by_label("Name"), "door")
            await expect(page.locator(".card-head .badge")).to_have_text("Live")
            await expect(page.locator(".lags")).to_contain_text(re.compile(r"sight [\d.]+ s"))
            await expect(page.locator(".box").first).to_contain_text("dog_")

            await go(page, "Watches")
            await page.get_by_label("Tell me when").fill("there is a dog")
            await press(page, "Try on the past")
            await expect(page.locator(".trial")).to_contain_text("It would have fired")
            await press(page, "Save watch")
            await expect(page.locator(".watch")).to_contain_text("Fires when a dog")
            await expect(page.locator("a.toast").last).to_contain_text(re.compile("there is a dog.*A red dog "))
            await page.get_by_role("region", name="What fired").get_by_role("button").last.click()
            assert (await plays(page)).startswith("door")

            await asyncio.to_thread(server.stop)
            await go(page, "Streams")
            await expect(page.locator(".focus .notice")).to_contain_text("The connection was refused")
            await press(page, "Pause")
            await reaches(http, "door", "paused")
            await eventually(lambda: stored(http, "kind=gap"))
            await go(page, "Timeline")
            await expect(page.locator(".gap .notice", has_text="Nothing was seen for").first).to_be_visible()


async def this_browsers_camera(chromium, folder, film):
    defaults = {"stages": ["sightings"], "fps": 1, "max_side": 320}
    async with daemon(folder, defaults=defaults) as http, tab(chromium, f"{http.base_url}/") as page:
        await small_camera(page)
        async with page.expect_response(re.compile("whip/camera$")) as first:
            await press(page, "Share camera")
        await expect(page.locator(".frame > img")).to_have_js_property("naturalWidth", 320)

        # The daemon hangs up, and the page publishes again.
        async with page.expect_response(re.compile("whip/camera$")) as again:
            (await http.delete((await first.value).headers["location"])).raise_for_status()
        assert (await again.value).status == 201
        await reaches(http, "camera", "live")
        await press(page, "Stop sharing")
        await expect(page.locator(".card-head .badge")).to_have_text("Ended")
        await expect(page.get_by_role("button", name="Share again")).to_be_visible()


async def a_reader_on_a_phone(chromium, folder, film):
    phone = {"viewport": {"width": 360, "height": 740}, "color_scheme": "dark", "has_touch": True}
    locks = {"token": "the admin's token", "read_token": "the reader's token"}
    async with daemon(folder, streams={"news": {"url": str(film)}}, **locks) as http:
        http.headers["Authorization"] = f"Bearer {locks['token']}"
        await uploaded(http, film)
        (await http.post("/api/watches", json={"name": "parcel", "exact": "parcel"})).raise_for_status()

        async with tab(chromium, f"{http.base_url}/", refusals=[401], **phone) as page:
            await enter(page.get_by_label("Token"), "a wrong one")
            await expect(page.get_by_role("alert")).not_to_be_empty()
            await enter(page.get_by_label("Token"), locks["read_token"])
            await expect(page.get_by_text("Read-only")).to_be_visible()
            await eventually(lambda: stored(http, "stream=news&kind=speech"))
            await go(page, "Streams")
            await expect(page.get_by_role("log", name="Transcript")).to_contain_text(SPOKEN)
            for view in VIEWS:
                await go(page, view)
                await expect(page.locator(".waiting")).to_have_count(0)
                await expect(page.get_by_role("button", name=re.compile("Add|Save|Delete|Pause"))).to_have_count(0)
                assert await page.evaluate("document.documentElement.scrollWidth") <= 360, view
            await expect(page.locator(".watch")).to_contain_text("parcel")
            await go(page, "Ask")
            await enter(page.get_by_label("Question"), "Did anyone say parcel?")
            await page.locator(".evidence").first.tap()
            await plays(page)
            await press(page, "Log out")
            await expect(page.get_by_label("Token")).to_be_visible()


async def a_card_that_has_come_of_age(chromium, folder, _):
    for hour, seconds in (("08", 10), ("18", 9)):
        (folder / hour).mkdir(parents=True)
        await asyncio.to_thread(yard, folder / hour / f"20260301T{hour}0000Z.mkv", seconds)
    async with connect(settings_in(folder, STAGES), create=True, workers=workers()) as client:
        await replay(client, *folder.glob("*/*.mkv"), name="door")
    aged = {"clock": lambda: time.time() + 3 * DAY_SECONDS, "defaults": {"stages": [], "memory": {"max_days": 1}}}
    async with (
        daemon(folder / "data", **aged) as http,
        tab(chromium, f"{http.base_url}/#/streams", timezone_id="UTC", locale="en-GB") as page,
    ):
        warning = page.locator(".notice").filter(has_text="A deletion by age waits on door")
        await expect(warning).to_contain_text("Its old memory will be deleted at")
        await press(warning, "Keep everything")
        await expect(warning).to_have_count(0)
        assert (await row(http, "door"))["kept"]
        await go(page, "Timeline")
        await expect(page.get_by_label("Day", exact=True)).to_have_value("2026-03-01")
        await expect(page.locator(".entries")).to_contain_text("1 Mar, 18:00")


async def a_gate_and_a_parcel(chromium, folder, _):
    settings = settings_in(folder, STAGES)
    courier, poster = walk((0.5, 0.4), (0.5, 0.8), start=T + 30), walk((0.1, 0.5), start=T, end=T + 60, scenery=True)
    left = activity("left", T + 31, T + 38, sightings=(courier.id,))
    picture = Picture(id=left.picture, stream="yard", start=T + 38, end=T + 38, jpeg=to_jpeg(np.zeros((9, 9, 3), "u1")))
    async with Store(folder / "data", settings) as store:
        await store.put([sight(T, T + 20, "moving"), sight(T + 20, T + 60, "fixed"), courier, poster, picture, left])
    async with (
        daemon(folder / "data", streams={"yard": {"lines": GATE}}, clock=lambda: T + 100) as http,
        tab(chromium, f"{http.base_url}/") as page,
    ):
        await go(page, "Timeline")
        await expect(page.locator(".crossings tbody tr").first).to_contain_text("gatein1person ×1")
        await expect(page.locator("li.activity")).to_contain_text("Something leftthere: person")
        await expect(page.locator("li.gap")).to_contain_text("could not be seen for 20 s: the camera moved")
        await page.get_by_label("List each one").check()
        await expect(page.locator("li.crossing")).to_contain_text("person crossed gate (in)")


JOURNEYS = (
    a_gate_and_a_parcel,
    a_recording_behind_a_proxy,
    a_camera_by_its_url,
    this_browsers_camera,
    a_reader_on_a_phone,
    a_card_that_has_come_of_age,
)


async def test_the_page_takes_people_from_the_first_run_to_an_alert(chromium, tmp_path, film):
    async with asyncio.TaskGroup() as group:
        for journey in JOURNEYS:
            group.create_task(journey(chromium, tmp_path / journey.__name__, film))
