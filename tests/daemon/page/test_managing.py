"""The page does the whole job: forgetting, editing, lines, models, undoing, and masking an upload."""

import re

from playwright.async_api import expect

from framelore.config.settings import load_settings
from framelore.ingest.types.images import from_jpeg
from framelore.memory.store.store import Store
from tests.daemon.page.rig import BROWSER, SPOKEN, daemon, enter, go, press, reaches, stored, tab, toasted, uploads
from tests.daemon.running import eventually
from tests.daemon.streams.test_registry import NOWHERE, PASSWORD
from tests.daemon.streams.webrtc.rig import row
from tests.daemon.yard import yard_data
from tests.memory.stored import watched
from tests.memory.story import STREAM, T0, visit

pytestmark = BROWSER


async def drag(page, start, end):
    """Between two fractions of the picture."""
    box = await page.locator(".sketch").bounding_box()
    for (x, y), then in ((start, page.mouse.down), (end, page.mouse.up)):
        await page.mouse.move(box["x"] + x * box["width"], box["y"] + y * box["height"], steps=2)
        await then()


async def zones_view(page):
    await go(page, "Watches")
    await page.get_by_role("link", name="Zones and states").click()
    await expect(page.locator(".frame")).to_be_visible()


async def arrivals(http):
    return [round(one["offset"]) for one in await stored(http, "kind=sighting")]


async def test_a_time_an_entity_and_a_stream_are_forgotten_as_previewed(chromium, tmp_path):
    async with daemon(await yard_data(tmp_path)) as http, tab(chromium, f"{http.base_url}/#/streams", [404]) as page:
        box, confirm = page.get_by_role("dialog").last, page.get_by_role("button", name="Forget for good")
        await press(page, "Forget…")
        await box.get_by_label("Until").fill("soon")
        await expect(box.locator(".forgotten")).to_contain_text("such as 1:30")
        await expect(confirm).to_be_disabled()
        await box.get_by_label("Until").fill("0:09")
        await expect(box.locator(".forgotten")).to_contain_text(re.compile("0:00 – 0:09.*1 sighting.*1 spoken passage"))
        await expect(box.locator(".forgotten")).to_contain_text("Your own file is not changed")
        assert await arrivals(http) == [2, 12]
        await confirm.click()
        await toasted(page, "Forgotten.")
        await expect(page.get_by_role("log", name="Transcript")).not_to_contain_text(SPOKEN)
        assert await arrivals(http) == [12]

        await go(page, "Entities")
        await page.locator("#view .entity").first.click()
        await press(page, "Forget…")
        await expect(box.locator(".stretches li")).to_have_text([re.compile(r"0:(09|10) – 0:19")])
        await confirm.click()
        await expect(page.get_by_text("Nobody and nothing has been seen yet")).to_be_visible()
        await expect(page.get_by_role("dialog")).to_have_count(0)

        await http.patch("/api/streams/yard", json={"title": "Anna's party"})
        await go(page, "Streams")
        await press(page, "Forget…")
        await box.get_by_label("What").select_option("Everything")
        await expect(box.locator(".forgotten")).to_contain_text("Anna's party goes altogether.")
        await confirm.click()
        await expect(page.get_by_text("Give your video a memory")).to_be_visible()
        await expect(page.get_by_role("dialog")).to_have_count(0)
        assert "Anna" not in (tmp_path / "data/streams.json").read_text()


async def test_a_stream_gets_any_name_and_a_new_address_and_no_term_of_ours_shows(chromium, tmp_path):
    async with (
        daemon(await yard_data(tmp_path)) as http,
        tab(chromium, f"{http.base_url}/#/streams", [400, 409]) as page,
    ):
        box, head = page.get_by_role("dialog"), page.locator(".focus .card-head").first
        await press(page, "Add stream")
        await box.get_by_label("URL").fill(NOWHERE)
        await enter(box.get_by_label("Name"), "Yard")
        await expect(box.get_by_role("alert").first).to_contain_text("There is already a recording named yard")
        await box.get_by_label("URL").fill("/home/me/a.mp4")
        await enter(box.get_by_label("Name"), "Входная дверь")
        await expect(box.get_by_role("alert").first).to_have_text(
            re.compile(r"^Give a network address[^`]*uploaded\.$")
        )
        await enter(box.get_by_label("URL"), "rtsp://127.0.0.1:99999/door")
        await expect(head).to_contain_text("Входная дверь")
        await expect(page.locator(".focus .notice.bad")).to_contain_text("is being tried again")
        assert "streams.vkhodnaya-dver.url" in (await row(http, "vkhodnaya-dver"))["error"]
        assert not re.search(r"(?i)streams\.|vkhodnaya", await page.locator("#view").inner_text())

        await press(page, "Edit")
        await box.get_by_label("Name").fill("Front door")
        await enter(box.get_by_label("New URL"), NOWHERE)
        await expect(head).to_contain_text("Front door")
        await expect(page.locator(".focus .notice.bad")).to_contain_text("The connection was refused")
        assert PASSWORD not in await page.content()

        await http.post("/api/forget", json={"streams": ["yard"], "since": 8, "until": 11, "confirm": True})
        await page.goto(f"{http.base_url}/#/ask?stream=yard")
        # Or the page would hear of the forgetting later, and drop the conversation.
        await page.reload()
        await enter(page.get_by_label("Question"), "When did the dog appear?")
        await expect(page.locator(".reply .notice")).to_contain_text(
            "Nothing was seen on yard for 3 s from 0:08: it was"
        )
        await press(page, "Answers come from the built-in models")
        await expect(box).to_contain_text("detr-resnet-50")


async def test_the_model_that_answers_is_named_unless_the_stream_is_kept_local(chromium, tmp_path):
    served = {"url": "http://127.0.0.1:9/v1", "model": "org/large-1", "api_key": PASSWORD, "roles": ["answer"]}
    flags = {"served": served, "streams": {"private": {"local": True}}}
    async with daemon(await yard_data(tmp_path), **flags) as http, tab(chromium, f"{http.base_url}/#/ask") as page:
        await press(page, "Answers come from large-1 on a server")
        await expect(page.locator(".models dd").first).to_have_text("large-1 on a server")
        await expect(page.locator(".models dd").nth(2)).to_have_text("the built-in models")
        *_, answer = (await http.get("/api/models?stream=private")).json()["roles"]
        assert (answer["role"], answer["where"], answer["kept_local"]) == ("answer", "built in", True)
        assert PASSWORD not in (await http.get("/api/models")).text


async def test_a_line_counts_the_way_its_arrow_points_and_a_zone_needs_an_area(chromium, tmp_path):
    async with daemon(await yard_data(tmp_path)) as http, tab(chromium, f"{http.base_url}/", [400, 409]) as page:
        await zones_view(page)
        await press(page, "Draw a line")
        await drag(page, (0.4, 0.1), (0.4, 0.95))
        await press(page, "Swap sides")
        await page.get_by_label("One way is").fill("to the shed")
        await enter(page.get_by_label("Line name"), "Garden gate")
        await expect(page.get_by_role("heading", name="Garden gate")).to_be_visible()
        # The dog walks to the right.
        ahead, behind = [await page.locator(".way", has_text=name).bounding_box() for name in ("to the shed", "out")]
        assert ahead["x"] > behind["x"] + behind["width"]
        counts = (await http.get("/api/crossings")).json()["items"]
        assert {one["direction"]: one["count"] for one in counts} == {"to the shed": 2, "out": 0}

        await press(page, "Draw a zone")
        await expect(page.locator(".editor")).to_contain_text("Feet count")
        await drag(page, (0.1, 0.5), (0.9, 0.5))
        await enter(page.get_by_label("Zone name"), "lawn")
        await expect(page.locator(".editor").get_by_role("alert")).to_contain_text("A zone needs an area")
        for name in ("lawn", "Lawn"):
            await press(page, "Start again")
            await drag(page, (0.1, 0.5), (0.9, 0.9))
            await enter(page.get_by_label("Zone name"), name)
            if name == "lawn":
                await press(page, "Draw a zone")
        await expect(page.locator(".editor").get_by_role("alert")).to_have_text("There is already a zone named lawn.")


async def test_a_zone_that_is_drawn_elsewhere_loses_its_states_as_the_editor_says(chromium, tmp_path):
    async with daemon(await yard_data(tmp_path)) as http, tab(chromium, f"{http.base_url}/") as page:
        await http.patch(
            "/api/streams/yard", json={"zones": {"gate": [[0.1, 0.3], [0.5, 0.3], [0.5, 0.9], [0.1, 0.9]]}}
        )
        for state, at in (("clear", 0), ("blocked", 3)):
            await http.post("/api/states", json={"stream": "yard", "zone": "gate", "state": state, "at": [at]})
        assert await stored(http, "kind=state")
        await zones_view(page)
        await expect(page.locator(".examples li")).to_have_count(2)
        await press(page, "Change gate")
        await expect(page.locator(".editor")).to_contain_text("the states that it was taught are dropped")
        await press(page, "Start again")
        await drag(page, (0.6, 0.1), (0.9, 0.4))
        await press(page, "Save zone")
        await toasted(page, "Saved the zone.")
        await expect(page.locator(".examples li")).to_have_count(0)
        assert await stored(http, "kind=state") == []


async def test_a_merge_offers_only_the_same_kind_and_says_why_it_is_refused(chromium, tmp_path):
    cast = [one for n, name in enumerate(("person_a", "person_b", "tv_a")) for one in visit(name, 10 * n, 10 * n + 5)]
    async with Store(tmp_path / "data", load_settings(data=tmp_path / "data")) as store:
        await store.put([watched(T0, T0 + 60, stream=STREAM), *cast])
    async with daemon(tmp_path / "data") as http, tab(chromium, f"{http.base_url}/#/entities", [400]) as page:
        await page.locator("#view .entity", has_text="person_a").click()
        await press(page, "Merge with another…")
        offered = page.get_by_role("dialog").last.locator(".entity")
        await expect(offered).to_have_text(["person_b"])
        assert "different kinds" in (await http.post("/api/entities/person_a/merge", json={"into": "tv_a"})).text
        # Another tab is quicker.
        await http.post("/api/entities/person_b/merge", json={"into": "person_a"})
        await offered.click()
        await press(page, "Merge")
        await toasted(page, "already one entity")


async def test_a_second_tab_deletes_the_mask_that_it_meant_or_none(chromium, tmp_path):
    masks = [[[x, 0], [x + 0.2, 0], [x, 0.2]] for x in (0, 0.25, 0.5)]
    async with daemon(await yard_data(tmp_path)) as http, tab(chromium, f"{http.base_url}/") as page:
        await http.patch("/api/streams/yard", json={"masks": masks})
        await zones_view(page)
        await press(page, "Delete Mask 2")
        await http.patch("/api/streams/yard", json={"masks": masks[1:]})
        await press(page, "Delete")
        await toasted(page, "Deleted the mask.")
        assert (await row(http, "yard"))["masks"] == masks[2:]

        await press(page, "Delete Mask 1")
        await http.patch("/api/streams/yard", json={"masks": masks[:1]})
        await press(page, "Delete")
        await toasted(page, "changed or deleted elsewhere")
        stale = await http.patch("/api/streams/yard", json={"masks": [], "before": {"masks": masks[2:]}})
        assert stale.status_code == 409 and (await row(http, "yard"))["masks"] == masks[:1]


async def test_corrections_are_undone_from_the_entity_and_from_their_list(chromium, tmp_path):
    async with daemon(await yard_data(tmp_path)) as http, tab(chromium, f"{http.base_url}/#/entities", [404]) as page:
        cards, entity = page.locator("#view .entity"), page.locator("dialog.entity-box").first
        await cards.click()
        await enter(entity.get_by_label("Name"), "Rex")
        await press(entity, "Undo: Named dog_a “Rex”")
        await expect(cards).to_have_text(["dog_adog · seen twice"])
        for time in ("0:02", "0:12"):
            await entity.get_by_label(f"Choose the sighting at {time}").check()
        await press(entity, "Mark as wrong")
        await press(page.locator("dialog.narrow"), "Mark as wrong")
        await expect(cards).to_have_count(0)

        await page.get_by_role("link", name="Corrections").click()
        for left in (2, 1):
            await expect(page.locator(".corrections li")).to_have_count(left)
            await press(page, "Undo: Marked as no dog")
        await expect(page.get_by_text("Nothing has been corrected")).to_be_visible()
        await page.get_by_role("link", name="Gallery").click()
        await expect(cards).to_have_text(["dog_adog · seen twice"])


async def test_an_upload_is_masked_before_anything_sees_it_and_is_watched_again(chromium, tmp_path, film):
    async with daemon(tmp_path / "data") as http, tab(chromium, f"{http.base_url}/") as page:
        await page.get_by_label("Let me mask parts of it first").check()
        file = {"name": "Мой двор.mkv", "mimeType": "video/x-matroska", "buffer": film.read_bytes()}
        await page.get_by_label("Choose a file").set_input_files(file)
        await page.get_by_role("link", name="Draw masks").click()
        await expect(page.locator(".frame")).to_be_visible()
        await expect(page.locator(".card-head")).to_contain_text("Мой двор")
        await expect(page.get_by_label("Time", exact=True)).to_have_attribute("max", re.compile("19|20"))
        await press(page, "Draw a mask")
        await drag(page, (0.01, 0.2), (0.99, 0.95))
        await press(page, "Save mask")
        await expect(page.get_by_role("heading", name="Mask 1")).to_be_visible()
        [name] = await uploads(http)
        assert (await row(http, name))["start"] is None
        await press(page, "Start watching")
        await reaches(http, name, "done")
        assert await arrivals(http) == []
        [scene] = await stored(http, "kind=scene&limit=1")
        assert from_jpeg((await http.get(scene["frame"])).content)[50:160, 10:310].max() < 40

        start = (await row(http, name))["start"]
        await http.post("/api/forget", json={"streams": [name], "since": 0, "until": 9, "confirm": True})
        await http.patch(f"/api/streams/{name}", json={"masks": []})
        await page.reload()
        await press(page, "Watch again")
        await press(page.get_by_role("dialog"), "Watch again")
        await eventually(lambda: arrivals(http))
        await reaches(http, name, "done")
        assert await arrivals(http) == [12] and await stored(http, "kind=speech") == []
        assert {"title": "Мой двор", "start": start}.items() <= (await row(http, name)).items()
        assert "no sight: forgotten" in [gap["text"] for gap in await stored(http, "kind=gap")]
