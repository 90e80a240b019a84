"""Setting the mode and saving footage, in Chromium."""

import re
from pathlib import Path

from playwright.async_api import expect

from tests.daemon.archives.test_archives import unpacked
from tests.daemon.page.rig import BROWSER, SPOKEN, daemon, enter, go, press, tab, toasted
from tests.daemon.replay.test_cards import memory, replay
from tests.daemon.yard import ADMIN, READER, TOKENS, bearer, yard_data
from tests.ingest.films import H264, film

pytestmark = BROWSER


async def downloaded(page):
    async with page.expect_download() as begun:
        await press(page.locator("dialog:not(.player)"), "Save")
    download = await begun.value
    manifest, _ = unpacked(Path(await download.path()).read_bytes())
    assert download.suggested_filename == f"{manifest['name']}.zip"
    return manifest


async def test_the_admin_sets_the_mode_and_a_reader_sees_it(chromium, tmp_path):
    async with daemon(tmp_path / "data", **TOKENS) as http:
        address, phone = f"{http.base_url}/", {"width": 360, "height": 700}
        async with tab(chromium, address, [409], extra_http_headers=bearer(ADMIN), viewport=phone) as page:
            await press(page, "Mode: not set")
            await expect(page.get_by_text("so every watch may fire")).to_be_visible()
            await page.get_by_text("Add a mode").click()
            await page.get_by_label("Counts as").select_option("away")
            await enter(page.get_by_role("dialog").get_by_label("Name"), "A long trip to the other side of Ísland")
            await page.get_by_role("button", name=re.compile("^A long trip")).click()
            await press(page, "Mode: a long trip to the other side of ísland")
            assert await page.evaluate("document.documentElement.scrollWidth") <= phone["width"]
            await page.get_by_role("button", name=re.compile("^Remove")).click()
            await toasted(page, "Set another one first")
            await press(page, "Away")
            await expect(page.get_by_role("button", name="Mode: away")).to_be_visible()
        async with tab(chromium, address, extra_http_headers=bearer(READER)) as page:
            await press(page, "Mode: away")
            await expect(page.get_by_role("button", name="Home")).to_be_disabled()
            (await http.put("/api/mode", json={"mode": "night"}, headers=bearer(ADMIN))).raise_for_status()
            await expect(page.get_by_role("button", pressed=True)).to_contain_text("Night")


async def test_a_search_and_a_range_are_saved(chromium, tmp_path):
    async with daemon(await yard_data(tmp_path)) as http, tab(chromium, f"{http.base_url}/", [404]) as page:
        await go(page, "Timeline")
        await page.get_by_label("Exact words").check()
        await enter(page.get_by_role("searchbox"), "parcel")
        await press(page, "Save clips")
        await expect(page.get_by_text("of footage, for 1 result.")).to_be_visible()
        assert [hit["text"] for hit in (await downloaded(page))["hits"]] == [SPOKEN]

        await page.locator("button.evidence").click()
        await press(page.locator("dialog.player"), "Save")
        await page.get_by_label("From").fill("1:00")
        await expect(page.get_by_text("The end must be later")).to_be_visible()
        await page.get_by_label("To", exact=True).fill("1:10")
        await expect(page.get_by_text("There is no footage of that time")).to_be_visible()
        for label, value in (("From", "0:08"), ("To", "15"), ("Lead-in (seconds)", "2")):
            await page.get_by_label(label, exact=True).fill(value)
        (saved,) = (await downloaded(page))["files"]
        assert (saved["name"], round(saved["duration"])) == ("yard_0h00m06s.mp4", 9)


async def test_a_clip_that_begins_in_a_gap_has_its_true_time(chromium, tmp_path):
    cards = [film(tmp_path / f"2026-03-01_08-00-{at}.mp4", 3, *H264, "-metadata", f"title={at}") for at in ("00", "50")]
    async with memory(tmp_path) as client:
        await replay(client, *cards, name="card")
    berlin = {"timezone_id": "Europe/Berlin", "locale": "en-GB"}
    async with (
        daemon(tmp_path / "data", timezone="Europe/Berlin") as http,
        tab(chromium, f"{http.base_url}/", **berlin) as page,
    ):
        await go(page, "Timeline")
        await page.evaluate(
            """import("./static/core/player.js").then((player) =>
                void player.play(player.clipFrom("card", "2026-03-01T07:00:30Z")))"""
        )
        player = page.locator("dialog.player")
        await expect(player.get_by_text(re.compile("08:00:50 – .*08:00:53"))).to_be_visible()
        await expect(player.get_by_role("heading")).to_contain_text("08:00:50")
        await expect(player.get_by_text(re.compile("no footage of .*08:00:30"))).to_be_visible()
        await press(player, "Save")
        await expect(page.get_by_text(re.compile("5 s from .*08:00:45 is missing: nothing was rec"))).to_be_visible()
        assert (await downloaded(page))["files"][0]["start"] == "2026-03-01T08:00:50+01:00"
