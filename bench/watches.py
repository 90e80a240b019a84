"""Watches, live through the daemon: how often each fires, and its latency from when the person shows.

python -m bench.watches FOOTAGE

The targets: one alert for each of six visitors, at a median of under 2 s; one for each of two mentions; none for a dog.
"""

import argparse
import asyncio
import json
import socket
import sys
import time
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import httpx
from websockets.asyncio.client import connect

WATCHES = {"person": "a person appears", "dog": "a dog appears", "banana": "someone says banana"}
WARM_UP = Path(__file__).resolve().parent.parent / "examples" / "sample.mp4"
WARM_UP_SECONDS = 25
"""A daemon that has been running has its models loaded."""
VISITS = "camera/one-by-one-person-detection.mp4"
SHOWS_AT = (6.0, 22.7, 50.2, 74.4, 92.0, 123.4)
"""The first frame with any part of each visitor, mostly the top of a head. Model-labelled."""
TALK = "speech_video/auto_editor_example.mp4"
MENTIONS = 2
"""He announces the word, and says it at 40 s."""
MAX_MEDIAN_SECONDS = 2.0
LAST_ALERT_SECONDS = 3
TIMEOUT_SECONDS = 600


async def collect(url, messages):
    async with connect(url) as connection:
        await connection.send(json.dumps({"type": "subscribe"}))
        async for text in connection:
            messages.append(json.loads(text) | {"received": time.time()})


async def wait_for(http, path):
    while True:
        with suppress(httpx.TransportError):
            if (await http.get(path)).is_success:
                return
        await asyncio.sleep(0.2)


async def pause(http, name, paused=True):
    (await http.patch(f"/api/streams/{name}", json={"paused": paused})).raise_for_status()


async def play(http, messages, name, seconds=TIMEOUT_SECONDS):
    """Play a paused file from its start. Returns when it went live, which is just before its first frame."""

    def entered(state):
        own = (m for m in messages[first:] if (m.get("kind"), m.get("stream"), m.get("text")) == ("state", name, state))
        return next((datetime.fromisoformat(message["time"]).timestamp() for message in own), None)

    first, deadline = len(messages), time.time() + seconds
    await pause(http, name, False)
    while not entered("ended") and time.time() < deadline:
        await asyncio.sleep(0.5)
    await asyncio.sleep(LAST_ALERT_SECONDS)
    await pause(http, name)
    return entered("live")


async def run(port):
    messages = []
    async with httpx.AsyncClient(base_url=f"http://127.0.0.1:{port}", timeout=TIMEOUT_SECONDS) as http:
        await wait_for(http, "/healthz")
        # One stream plays at a time.
        await asyncio.gather(*(pause(http, name) for name in ("warm-up", "talk", "visits")))
        await wait_for(http, "/readyz")
        collecting = asyncio.create_task(collect(f"ws://127.0.0.1:{port}/ws", messages))
        for name, when in WATCHES.items():
            reply = (await http.post("/api/watches", json={"name": name, "when": when})).raise_for_status()
            print(f"{when}: {reply.json()['understood']}", flush=True)
        await play(http, messages, "warm-up", WARM_UP_SECONDS)
        began = {name: await play(http, messages, name) for name in ("talk", "visits")}
        collecting.cancel()
    return began, [message for message in messages if message["type"] == "alert" and message["stream"] in began]


def report(began, alerts):
    def starts(watch, stream):
        own = (a for a in alerts if (a["watch"], a["stream"], a["phase"]) == (watch, stream, "start"))
        return [alert["received"] - began[stream] for alert in own]

    def listed(seconds):
        return ", ".join(f"{second:.2f}" for second in seconds)

    people, bananas = starts("person", "visits"), starts("banana", "talk")
    dogs = starts("dog", "visits") + starts("dog", "talk")
    delays = [min((at - shown for at in people if at >= shown), default=float("inf")) for shown in SHOWS_AT]
    ended = {alert["id"] for alert in alerts if alert["phase"] == "end"}
    unended = {alert["id"] for alert in alerts} - ended
    print(f"a person appears: {len(people)} times (exactly {len(SHOWS_AT)}), after {listed(delays)} s")
    print(f"  median {median(delays):.2f} s (under {MAX_MEDIAN_SECONDS})")
    print(f"a dog appears: {len(dogs)} times (never)")
    print(f"someone says banana: {len(bananas)} times (exactly {MENTIONS}), at {listed(bananas)} s")
    print(f"alerts that never ended: {len(unended)}")
    is_prompt = median(delays) < MAX_MEDIAN_SECONDS
    return len(people) == len(SHOWS_AT) and is_prompt and not dogs and len(bananas) == MENTIONS and not unended


async def main(footage):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    with TemporaryDirectory() as data:
        command = Path(sys.executable).with_name("framelore")
        streams = (f"warm-up={WARM_UP}", f"talk={footage / TALK}", f"visits={footage / VISITS}")
        daemon = await asyncio.create_subprocess_exec(command, "serve", *streams, "--data", data, "--port", str(port))
        try:
            async with asyncio.timeout(TIMEOUT_SECONDS):
                return report(*await run(port))
        finally:
            daemon.terminate()
            await daemon.wait()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("footage", type=Path)
    sys.exit(0 if asyncio.run(main(parser.parse_args().footage)) else "A target was missed.")
