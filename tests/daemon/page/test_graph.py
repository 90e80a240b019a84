"""The graph is drawn where it has room, and listed on a phone."""

import re

from playwright.async_api import expect

from tests.daemon.page.rig import BROWSER, MARKUP, daemon, tab
from tests.daemon.yard import yard_data

pytestmark = BROWSER

PHONE, DESK = {"width": 360, "height": 740}, {"width": 1280, "height": 800}


async def crowded(route):
    """The yard's own graph, in which the dog has forty relations more."""
    graph = await (await route.fetch()).json()
    dog = next(node for node in graph["nodes"] if node["tracked"])
    for name in [MARKUP, "long" * 40, *(f"thing {number}" for number in range(38))]:
        graph["nodes"].append({"id": name, "name": name, "tracked": False, "frame": None})
        graph["edges"].append({"subject": dog["id"], "relation": "sniffs", "object": name, "count": 2})
    await route.fulfill(json=graph)


async def test_a_phone_gets_every_relation_in_readable_type_and_a_wide_window_the_drawing(chromium, tmp_path):
    async with (
        daemon(await yard_data(tmp_path)) as http,
        tab(chromium, f"{http.base_url}/#/entities", viewport=PHONE, has_touch=True) as page,
    ):
        await page.route(re.compile("api/graph"), crowded)
        await page.get_by_role("link", name="Graph").tap()
        dog = page.locator(".relations > li", has=page.locator("img"))
        sniffed = dog.get_by_role("listitem").filter(has_text="sniffs")
        await expect(sniffed).to_have_count(40)
        await expect(sniffed.first).to_have_text(f"sniffs {MARKUP} ×2")
        await expect(sniffed.first).to_be_in_viewport()
        assert await sniffed.first.evaluate("row => parseFloat(getComputedStyle(row).fontSize)") >= 14
        for box in [await link.bounding_box() for link in await sniffed.get_by_role("button").all()]:
            assert box["height"] >= 24 and box["x"] + box["width"] <= PHONE["width"]
        assert not await page.evaluate("performance.getEntriesByType('resource').some(one => /vendor/.test(one.name))")

        await dog.get_by_role("button", name="dog_a").tap()
        await expect(page.locator("dialog.entity-box")).to_contain_text("dog_a")
        await page.keyboard.press("Escape")

        await page.set_viewport_size(DESK)
        await expect(page.locator(".graph canvas").first).to_be_visible()
        await expect(dog).to_be_hidden()
        await page.set_viewport_size(PHONE)
        await expect(dog).to_be_visible()
        await expect(page.locator(".graph")).to_have_count(0)
