"""Each control does what it offers, and nothing that was given is dropped unsaid."""

import asyncio
import re
from types import SimpleNamespace

from playwright.async_api import expect

from tests.daemon.page.rig import BROWSER, daemon, enter, press, reaches, small_camera, tab, uploads, workers
from tests.daemon.running import eventually, serving, states
from tests.daemon.yard import ADMIN, bearer
from tests.ingest.films import H264, film

pytestmark = BROWSER


async def test_sharing_ends_with_the_login(chromium, tmp_path):
    async def shares():
        await enter(page.get_by_label("Token"), ADMIN)
        await expect(page.get_by_role("navigation", name="Views")).to_be_visible()
        await small_camera(page)
        await page.get_by_role("button", name=re.compile("Share (camera|again)")).click()
        await expect(page.locator(".card-head .badge")).to_have_text("Live")

    async def has_ended():
        return await states(http) == {"camera": "ended"}

    async with (
        daemon(tmp_path, token=ADMIN, defaults={"stages": [], "fps": 1}) as http,
        tab(chromium, f"{http.base_url}/#/streams", refusals=[401]) as page,
    ):
        http.headers.update(bearer(ADMIN))
        await shares()
        await press(page, "Log out")
        await press(page.get_by_role("dialog"), "Log out")
        await expect(page.get_by_label("Token")).to_be_visible()
        await eventually(has_ended)

        # A tab that hears nothing of a logout elsewhere is hung up on.
        await page.route_web_socket("**/ws", lambda _: None)
        await shares()
        await page.route("**/api/**", lambda _: None)
        assert (await page.context.request.delete(f"{http.base_url}/api/session")).ok
        await eventually(has_ended)
        await expect(page.get_by_role("button", name="Stop sharing")).to_be_visible()


async def test_of_many_files_each_is_taken_or_stays_with_its_refusal(chromium, tmp_path):
    scripted = workers()

    async def never_ends(call):
        if call.method == "detect" and started:
            await asyncio.Event().wait()
        return await scripted.run(call)

    started, content = False, film(tmp_path / "clip.mp4", 1, *H264, sound=False).read_bytes()
    files = [{"name": f"clip{number}.mp4", "mimeType": "video/mp4", "buffer": content} for number in range(10)]
    files.insert(1, {"name": "notes.mp4", "mimeType": "video/mp4", "buffer": b"no video"})
    async with (
        serving(tmp_path / "data", SimpleNamespace(run=never_ends), defaults={"stages": ["sightings"]}) as http,
        tab(chromium, f"{http.base_url}/#/streams", refusals=[400]) as page,
    ):
        started = True
        await page.get_by_label("Choose a file").set_input_files(files)

        async def all_taken():
            return sum(one["state"] != "receiving" for one in (await uploads(http)).values()) == 10

        await eventually(all_taken)
        await expect(page.locator(".tray")).to_contain_text("more in line")
        await expect(page.locator(".task.halted")).to_contain_text("notesThis is not a whole video or sound file.")
        await press(page, "Cancel notes")
        await expect(page.locator(".task.halted")).to_have_count(0)


async def test_a_damaged_upload_is_told_as_such_and_offers_no_way_on(chromium, tmp_path):
    whole = film(tmp_path / "whole.mkv", 6, *H264, sound=False).read_bytes()
    async with daemon(tmp_path / "data", defaults={"stages": ["key_frames"]}) as http:
        (await http.put("/api/uploads/cut", content=whole[: len(whole) // 2])).raise_for_status()
        assert (await reaches(http, "cut", "failed"))["damaged"]
    async with daemon(tmp_path / "data") as http, tab(chromium, f"{http.base_url}/#/streams") as page:
        await expect(page.locator(".focus .notice")).to_contain_text("Cut off or damaged: it ends at")
        await expect(page.get_by_role("button", name="Continue")).to_have_count(0)
        refusal = await http.post("/api/uploads/cut/replay")
        assert refusal.status_code == 409 and "Upload a whole copy" in refusal.text
