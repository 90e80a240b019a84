"""An open view keeps up with the memory, with no reload."""

from dataclasses import replace
from unittest.mock import patch

from playwright.async_api import expect

from framelore.daemon import service
from framelore.ingest.types.observations import Utterance
from framelore.memory.store.store import Store
from tests.daemon.page.rig import BROWSER, SPOKEN, STAGES, daemon, enter, go, tab, uploaded
from tests.daemon.replay.test_cards import settings_in
from tests.daemon.streams.test_events import T, sight
from tests.daemon.yard import yard_data

pytestmark = BROWSER


async def test_views_that_were_opened_before_a_replay_fill_in(chromium, tmp_path, film):
    async with (
        daemon(tmp_path) as http,
        tab(chromium, address := f"{http.base_url}/") as streams,
        tab(chromium, address) as asking,
        tab(chromium, address) as timeline,
        tab(chromium, address) as entities,
    ):
        for page, view in ((asking, "Ask"), (timeline, "Timeline"), (entities, "Entities")):
            await go(page, view)
            await expect(page.get_by_text("Nothing has been watched yet")).to_be_visible()
        await go(streams, "Streams")
        await uploaded(http, film)

        await expect(streams.get_by_role("log", name="Transcript")).to_contain_text(SPOKEN)
        await expect(asking.get_by_label("Question")).to_be_visible()
        await expect(timeline.locator(".legend")).to_contain_text("2 arrivals · 2 s of speech")
        await expect(timeline.locator(".ticks span").last).to_have_text("0:20")
        await expect(entities.locator(".entity")).to_contain_text("seen twice")

        # A change from elsewhere shows too, and takes neither the focus nor what is being typed.
        await entities.locator(".entity").click()
        await entities.get_by_label("Name").fill("Rex")
        (await http.patch("/api/entities/dog_a", json={"name": "Bello"})).raise_for_status()
        await expect(entities.locator("#view .entity")).to_contain_text("Bello")
        await expect(entities.get_by_label("Name")).to_have_value("Rex")
        await expect(entities.get_by_label("Name")).to_be_focused()


async def test_words_that_are_stored_after_the_last_picture_reach_the_transcript(chromium, tmp_path):
    said = Utterance(id="last", stream="yard", start=T + 50, end=T + 60, text="Lift off.", words=(), language="en")
    async with Store(tmp_path / "data", settings_in(tmp_path, STAGES)) as store:
        await store.put([replace(sight(T, T + 60, "fixed"), live=False)])
    with patch.object(service, "Resources", wraps=service.Resources) as made:
        async with daemon(tmp_path / "data") as http, tab(chromium, f"{http.base_url}/#/streams") as page:
            transcript = page.get_by_role("log", name="Transcript")
            await expect(transcript).to_have_text("No speech was heard here.")
            await made.call_args.args[1].put([said])
            await expect(transcript).to_contain_text(said.text)


async def test_forgotten_words_leave_every_open_tab(chromium, tmp_path):
    async with (
        daemon(await yard_data(tmp_path)) as http,
        tab(chromium, f"{http.base_url}/") as watching,
        tab(chromium, f"{http.base_url}/") as asking,
        tab(chromium, f"{http.base_url}/") as away,
    ):
        await go(watching, "Streams")
        await watching.get_by_role("button", name=SPOKEN).click()
        await expect(watching.locator("dialog .caption")).to_have_text(SPOKEN)
        for page in (asking, away):
            await go(page, "Ask")
            await enter(page.get_by_label("Question"), "Did anyone say parcel?")
            await expect(page.locator(".evidence q")).to_have_text(SPOKEN)
        await away.goto("about:blank")

        order = {"streams": ["yard"], "since": 2.5, "until": 6, "confirm": True}
        (await http.post("/api/forget", json=order)).raise_for_status()
        await away.go_back()

        for page in (watching, asking, away):
            await expect(page.get_by_role("navigation", name="Views")).to_be_visible()
            await expect(page.locator("body")).not_to_contain_text("at the gate")
            assert "gate" not in await page.evaluate("JSON.stringify({...sessionStorage})")
