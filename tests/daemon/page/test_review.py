"""Review in a browser."""

from playwright.async_api import expect

from framelore.config.settings import load_settings
from framelore.memory.store.store import Store
from tests.daemon.http.routes.test_incidents import WEEK
from tests.daemon.page.rig import BROWSER, MARKUP, daemon, plays, press, tab
from tests.daemon.yard import yard_data
from tests.query.street import START, watched

pytestmark = BROWSER


async def test_the_page_opens_on_review_where_a_clip_that_was_played_is_seen_in_every_tab(chromium, tmp_path):
    async with daemon(await yard_data(tmp_path)) as http, tab(chromium, f"{http.base_url}/") as page:
        await expect(page).to_have_title("Review · framelore")
        card = page.locator(".incident")
        await expect(card).to_contain_text("A red dog came from the left")
        await expect(card.locator("img")).to_have_js_property("naturalWidth", 320)
        async with tab(page.context, f"{http.base_url}/") as other:
            await expect(other.locator(".incident.new")).to_have_count(1)
            await card.get_by_role("button", name="Play A dog").click()
            await plays(page)
            await expect(other.locator(".incident.seen")).to_have_count(1)
        await press(card, "Mark as not seen")
        await expect(page.locator(".incident.new")).to_have_count(1)
        await press(card, "Save the clip")
        await expect(page.get_by_role("dialog")).to_be_visible()
        await page.keyboard.press("Escape")
        await http.patch("/api/entities/dog_a", json={"name": MARKUP})
        await expect(card).to_contain_text(f"{MARKUP} came from the left")


async def test_a_week_on_a_phone_has_the_unusual_first_and_filters_that_outlast_a_reload(chromium, tmp_path):
    async with Store(tmp_path, load_settings()) as store:
        await store.put([*WEEK, *watched(-4 * 3600, -2 * 3600, gap="offline")])
    phone = {"viewport": {"width": 360, "height": 740}, "timezone_id": "UTC", "locale": "en-GB", "refusals": [404]}
    async with daemon(tmp_path, clock=lambda: START) as http, tab(chromium, f"{http.base_url}/", **phone) as page:
        times = page.locator(".incident h3")
        await expect(times).to_have_text(["07:30", "02:14", "07:10", *["07:00"] * 7])
        await expect(page.locator(".day h2").first).to_contain_text("2 March")
        await expect(page.locator(".reason")).to_contain_text(["Animals came around this hour on none of 6", "People"])
        await expect(page.locator(".unwatched")).to_have_text("Not watched in the last day: cam for 2 h 00 min.")
        assert await page.evaluate("document.documentElement.scrollWidth") <= 360
        await press(page, "Unusual")
        await page.get_by_label("Kind").select_option(label="People")
        await page.reload()
        await expect(times).to_have_text(["02:14"])
        await page.get_by_label("Day").fill("2026-03-01")
        await press(page, "Clear the filters")
        await press(page, "Not seen")
        await press(page, "Mark all as seen")
        await expect(page.get_by_role("heading", name="Nothing new")).to_be_visible()
