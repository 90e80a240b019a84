"""What a person has chosen or asked stays for as long as it should, and no longer."""

import asyncio
import re

from playwright.async_api import expect

from tests.daemon.page.rig import BROWSER, daemon, enter, go, press, tab, uploaded
from tests.daemon.yard import ADMIN, yard_data

pytestmark = BROWSER


async def test_ask_keeps_its_stream_its_draft_and_its_open_question(chromium, tmp_path, film):
    (lane := tmp_path / "lane.mkv").write_bytes(film.read_bytes())
    async with daemon(await yard_data(tmp_path)) as http, tab(chromium, f"{http.base_url}/#/ask") as page:
        question = page.get_by_label("Question")
        await question.fill("When did the dog appear?")
        await uploaded(http, lane)
        await page.get_by_label("Stream", exact=True).select_option("lane")
        await expect(page).to_have_url(re.compile("stream=lane"))
        await go(page, "Entities")
        await go(page, "Ask")
        await expect(page.get_by_label("Stream", exact=True)).to_have_value("lane")
        await expect(question).to_have_value("When did the dog appear?")

        # The question is lost on its way, so that it is still open at the reload.
        await page.evaluate("() => { WebSocket.prototype.send = () => {} }")
        await question.press("Enter")
        await expect(page.get_by_text("Looking…")).to_be_visible()
        await page.reload()
        await expect(page.locator(".answer")).to_contain_text("0:02")
        await expect(page.locator(".asked-of")).to_have_text("lane")
        await expect(page.locator(".evidence small").first).to_contain_text("lane")


async def test_a_follow_up_after_a_restart_says_that_it_has_nothing_to_follow(chromium, tmp_path):
    data = await yard_data(tmp_path)
    async with daemon(data) as http, tab(chromium, f"{http.base_url}/#/ask") as page:
        await enter(page.get_by_label("Question"), "When did the dog appear?")
        await expect(page.locator(".answer")).to_contain_text("0:02")
        kept = await page.evaluate("({...sessionStorage})")
    async with daemon(data) as http, tab(chromium, f"{http.base_url}/#/ask") as page:
        await expect(page.get_by_label("Question")).to_be_visible()
        await page.evaluate("kept => Object.assign(sessionStorage, kept)", kept)
        await page.reload()
        await enter(page.get_by_label("Question"), "How long did he stay?")
        await expect(page.locator(".answer").nth(1)).to_contain_text("no longer hold")


async def test_a_conversation_ends_with_the_login_in_every_tab(chromium, tmp_path):
    async with (
        daemon(await yard_data(tmp_path), token=ADMIN) as http,
        tab(chromium, address := f"{http.base_url}/", refusals=[401]) as first,
    ):
        await enter(first.get_by_label("Token"), ADMIN)
        await go(first, "Ask")
        async with tab(first.context, address, [401]) as second, tab(first.context, address, [401]) as away:
            for page in (second, away):
                await go(page, "Ask")
                await enter(page.get_by_label("Question"), "When did the dog appear?")
                await expect(page.locator(".answer")).to_contain_text("0:02")
            await away.goto("about:blank")

            await press(first, "Log out")
            await expect(second.get_by_label("Token")).to_be_visible()
            assert await second.evaluate("sessionStorage.length") == 0
            await enter(second.get_by_label("Token"), ADMIN)
            await expect(second.get_by_label("Question")).to_be_visible()
            await away.go_back()
            await expect(away.get_by_label("Question")).to_be_visible()
            await asyncio.gather(*(expect(page.locator(".turn")).to_have_count(0) for page in (second, away)))
