"""The watches and what they fired for, in a browser."""

import json

from playwright.async_api import expect

from tests.daemon.page.rig import BROWSER, MARKUP, daemon, endless_yard, go, plays, press, tab
from tests.daemon.yard import yard_data
from tests.models.served.chat_server import ChatServer, saying

pytestmark = BROWSER


async def test_three_watches_start_with_a_tap_and_none_is_saved_on_a_recording(chromium, tmp_path):
    async with daemon(await yard_data(tmp_path)) as http, tab(chromium, f"{http.base_url}/") as page:
        await go(page, "Watches")
        for label, understood in (
            ("A car stops", "a vehicle stops for 5 seconds"),
            ("Someone lingers, but not passers-by", "a person lingers for 10 seconds"),
            ("A parcel is left or taken", "someone leaves or takes a parcel"),
        ):
            await press(page, label)
            await expect(page.locator(".watch", has_text=understood)).to_be_visible()
            await expect(page.get_by_role("button", name=label, exact=True)).to_have_count(0)
        await expect(page.get_by_text("There is no live stream yet")).to_be_visible()

        await page.locator("select[name=streams]").select_option("yard")
        await expect(page.get_by_role("button", name="Save watch")).to_have_count(0)
        await page.get_by_label("Tell me when").fill("a dog appears")
        await page.keyboard.press("Enter")
        await expect(page.locator(".trial li").first).to_contain_text("A red dog came from the left")
        await expect(page.locator(".trial li img[src*='.box-']")).to_have_count(2)
        for watch in ({"when": "a dog appears", "streams": ["yard"]}, {"when": "a dog appears on yard"}):
            refused = await http.post("/api/watches", json={"name": "dog", **watch})
            assert refused.status_code == 400 and "yard is a recording" in refused.text
        assert len((await http.get("/api/watches")).json()["items"]) == 3


async def test_an_alert_shows_its_boxed_picture_and_follows_its_updates(chromium, tmp_path, nothing_shed):
    streams = {"yard": {"url": str(endless_yard(tmp_path / "yard.mkv")), "stages": ["sightings"]}}
    async with (
        ChatServer(saying(json.dumps({"seen": f"a ball {MARKUP}", "false_alarm": True}))) as server,
        daemon(tmp_path / "data", streams=streams, served={"url": server.url, "roles": ["answer"]}) as http,
        tab(chromium, f"{http.base_url}/#/watches") as page,
    ):
        await page.get_by_label("Tell me when").fill("a dog appears unless I'm home")
        await page.get_by_text("More options").click()
        await page.get_by_label("Name").fill("Пёс во дворе")
        await page.get_by_label("Send updates").check()
        await press(page, "Save watch")
        await expect(page.locator("a.toast").first).to_contain_text("Пёс во дворе")
        first = page.get_by_role("region", name="What fired").get_by_role("listitem").last
        await expect(first).to_contain_text("Пёс во дворе")
        await expect(first.locator("img[src*='.box-']")).to_have_js_property("naturalWidth", 320)
        await expect(first).to_contain_text(f"Probably a false alarm. A ball {MARKUP}")
        await http.put("/api/mode", json={"mode": "home"})
        await expect(page.locator(".watch")).to_contain_text("Quiet in this mode")
        await first.get_by_role("button").click()
        await plays(page)
