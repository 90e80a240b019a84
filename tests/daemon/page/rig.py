"""A yard in which a red block is a dog, a daemon whose scripted models see it so, and a browser that notes faults."""

import asyncio
import os
import re
from contextlib import asynccontextmanager, closing, suppress

import numpy as np
import pytest
from playwright.async_api import Browser, async_playwright, expect

from framelore.models.skills import Box, Detection, Parse, Reply, Span, Token
from tests.daemon.running import eventually, serving
from tests.daemon.streams.webrtc.rig import CHROMIUM_FLAGS
from tests.ingest.films import H264, ffmpeg
from tests.ingest.stage import LABELS, Stage, axis
from tests.needs import PATIENCE, program

MARKUP = "<img src=x onerror=alert(1)>"
SPOKEN = f"The parcel is at the gate {MARKUP}"
# No film here has sound, so its speech is its subtitles.
STAGES = ["speech", "sightings", "key_frames", "captions", "episodes"]
PATIENCE_MS = 1000 * float(os.environ.get("TEST_PATIENCE", PATIENCE))
BROWSER = [pytest.mark.real, pytest.mark.usefixtures("only_loopback"), pytest.mark.asyncio(loop_scope="session")]
"""The marks of a test that takes the `chromium` fixture. All run on one event loop, so that one browser serves them."""
NOTE_TOASTS = """window.shownToasts = new Set();
new MutationObserver(() => {
  for (const one of document.querySelectorAll(".toast")) if (one.checkVisibility()) shownToasts.add(one.innerText);
}).observe(document, {childList: true, subtree: true});"""
# Each word's tag and its relation to the verb, or to the noun that follows. Any other word is a noun.
GRAMMAR = {
    **dict.fromkeys(["a", "the"], ("DET", "DT", "det")),
    **dict.fromkeys(["is", "was"], ("AUX", "VBZ", "ROOT")),
    **dict.fromkeys(["appear", "appears"], ("VERB", "VB", "ROOT")),
    **dict.fromkeys(["in", "at"], ("ADP", "IN", "prep")),
    "did": ("AUX", "VBD", "aux"),
    "when": ("SCONJ", "WRB", "advmod"),
    "there": ("PRON", "EX", "expl"),
    "?": ("PUNCT", ".", "punct"),
}


def parse(text):
    words = list(re.finditer(r"\w+|\S", text))
    tags = [GRAMMAR.get(word[0].lower(), ("NOUN", "NN", "nsubj")) for word in words]
    root = next((index for index, tag in enumerate(tags) if tag[2] == "ROOT"), 0)
    tokens = []
    for index, (word, (pos, tag, dep)) in enumerate(zip(words, tags, strict=True)):
        head = min(index + 1, len(words) - 1) if dep == "det" and index != root else root
        lemma = "be" if pos == "AUX" else word[0].lower().removesuffix("s")
        dep = "ROOT" if index == root else dep
        stop = pos not in ("NOUN", "VERB")
        tokens.append(Token(index, word[0], lemma, pos, tag, dep, head, "", word.start(), 0, stop))
    return Parse(text, tuple(tokens), tuple(range(one.index, one.index + 1) for one in tokens if one.pos == "NOUN"))


def red_block(image):
    """Its box, or None."""
    rows, columns = np.nonzero((image[..., 0] > 200) & (image[..., 1] < 60) & (image[..., 2] < 60))
    height, width = image.shape[:2]
    if len(rows) < 50:
        return None
    return Box(columns.min() / width, rows.min() / height, columns.max() / width, rows.max() / height)


def workers(label="dog"):
    def look(image):
        vector = np.append(image.mean(axis=(0, 1)) - 100, 1).astype(np.float32)
        return vector / np.linalg.norm(vector)

    return Stage(
        looks_like=label,
        detect=lambda image: [Detection(label, 0.99, box)] if (box := red_block(image)) else [],
        embed_phrases=lambda phrases: np.stack([axis(next((x for x in LABELS if x in p), "chair")) for p in phrases]),
        embed_appearance=lambda images: np.stack([look(image) for image in images]),
        parse=lambda texts: [parse(text) for text in texts],
        describe=lambda *_: f"A dog is in a yard {MARKUP}.",
        chance_of_yes=lambda *_: 0.99,
        rerank=lambda _, passages: [0.9] * len(passages),
        reason=lambda *_: Reply("", 0.0),
        read=lambda _, passages: [Span("", 0, 0, -20)] * len(passages),
    ).models.workers


def yard(path, seconds=20):
    """The dog crosses from 2 to 7 s of every ten. A subtitle at 3 s says SPOKEN."""
    cues = path.with_name("cues.vtt")
    cues.write_text(f"WEBVTT\n\n00:03.000 --> 00:05.000\n{SPOKEN.replace('<', '&amp;lt;').replace('>', '&amp;gt;')}\n")
    ground = "testsrc2=s=320x180:r=10:d=0.1,hue=s=0,loop=-1:1"
    walk = "overlay=x='20+40*(mod(t,10)-2)':y=70:enable='between(mod(t,10),2,7)'"
    inputs = ["-f", "lavfi", "-i", ground, "-f", "lavfi", "-i", "color=red:s=60x70:r=10", "-i", cues]
    ffmpeg(*inputs, "-filter_complex", walk, "-map", "2", "-t", seconds, *H264, "-c:s", "ass", path)
    return path


def endless_yard(path):
    """A live file that outlasts a slow test. It has no subtitles."""
    ffmpeg("-stream_loop", 2 * PATIENCE // 10, "-i", yard(path.with_name("once.mkv"), 10), "-sn", "-c", "copy", path)
    return path


def daemon(data, **flags):
    return serving(data, workers(), **{"defaults": {"stages": STAGES}, **flags})


async def uploads(http):
    return {item["name"]: item for item in (await http.get("/api/uploads")).json()["items"]}


async def reaches(http, name, state):
    async def reached():
        return found if (found := (await uploads(http))[name])["state"] == state else None

    return await eventually(reached)


async def uploaded(http, path):
    (await http.put(f"/api/uploads/{path.stem}", content=path.read_bytes())).raise_for_status()
    await reaches(http, path.stem, "done")


@asynccontextmanager
async def browser():
    expect.set_options(timeout=PATIENCE_MS)
    async with async_playwright() as playwright:
        chromium = await playwright.chromium.launch(executable_path=program("chromium"), args=CHROMIUM_FLAGS)
        try:
            yield chromium
        finally:
            await chromium.close()


@asynccontextmanager
async def tab(chromium, address, refusals=(), **options):
    """Fails on an error in the console, other than for these statuses, and on a request outside that address.

    Given a page's `context` for `chromium`, it is a second tab beside that page.
    """
    context = await chromium.new_context(**options) if isinstance(chromium, Browser) else chromium
    page = await context.new_page()
    page.set_default_timeout(PATIENCE_MS)
    await page.add_init_script(NOTE_TOASTS)
    faults = []
    root = address.partition("#")[0]
    own = (root, root.replace("http", "ws", 1), "data:", "blob:")

    def logged(message):
        if message.type == "error" and not any(f"status of {status}" in message.text for status in refusals):
            faults.append(f"{message.text} {message.location['url']}")

    page.on("console", logged)
    page.on("pageerror", lambda error: faults.append(error.stack))
    page.on("dialog", lambda dialog: faults.append(dialog.message))
    for kind in ("request", "websocket"):
        page.on(kind, lambda request: request.url.startswith(own) or faults.append(request.url))
    try:
        await page.goto(address)
        yield page
    finally:
        await asyncio.shield((page if context is chromium else context).close())
        assert not faults, faults


async def go(page, view):
    await page.get_by_role("navigation", name="Views").get_by_role("link", name=view).press("Enter")
    await expect(page).to_have_title(f"{view} · framelore")


async def press(within, name):
    await within.get_by_role("button", name=name, exact=True).last.click()


async def enter(field, text):
    await field.fill(text)
    await field.press("Enter")


async def toasted(page, text):
    """A toast goes by itself, and on a busy machine it may come and go between two looks."""
    await eventually(lambda: page.evaluate("text => [...shownToasts].some(one => one.includes(text))", text))


async def small_camera(page):
    # A full-size picture would take a core to encode.
    await page.evaluate(
        """() => { const open = navigator.mediaDevices.getUserMedia.bind(navigator.mediaDevices);
        navigator.mediaDevices.getUserMedia = asked => open({...asked, video: {width: 320, frameRate: 5}}) }"""
    )


async def stored(http, query):
    return (await http.get(f"/api/timeline?{query}")).json()["items"]


async def plays(page):
    """Waits for pictures to move, closes the player, and returns the clip's title."""
    player = page.locator("dialog.player")
    await player.locator("video").evaluate(
        """video => new Promise((played, failed) => {
            video.onerror = () => failed(new Error(video.error.message));
            setInterval(() => video.currentTime > 0.5 && video.webkitDecodedFrameCount > 3 && played(), 50);
        })"""
    )
    title = await player.get_by_role("heading").inner_text()
    await page.keyboard.press("Escape")
    return title


@asynccontextmanager
async def behind_proxy(http, prefix):
    """The address of a reverse proxy that takes the prefix off, and tells the daemon nothing of it."""
    line = re.compile(rb"^([A-Z]+ )" + prefix.encode())

    async def carry(reader, writer):
        with suppress(ConnectionError), closing(writer):
            while chunk := await reader.read(1 << 16):
                writer.write(line.sub(rb"\1", chunk))
                await writer.drain()

    async def serve(reader, writer):
        answers, asks = await asyncio.open_connection("127.0.0.1", http.base_url.port)
        await asyncio.gather(carry(reader, asks), carry(answers, writer))

    with closing(await asyncio.start_server(serve, "127.0.0.1", 0)) as proxy:
        yield f"http://127.0.0.1:{proxy.sockets[0].getsockname()[1]}{prefix}/"
