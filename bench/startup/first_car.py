"""A live camera's first car, on a daemon that has just started and is held to one core.

    python -m bench.startup.first_car FOOTAGE [--camera after|before]

The camera is added straight after /readyz, or it runs from before the start, so that its car passes while the models
load. Once the car has passed, each answer over WebSocket and MQTT must be a yes, or "not yet looked at" with its gap.
A yes must come within 60 s of the car, or of /readyz where that is later. The models must be cached.
"""

import argparse
import asyncio
import json
import os
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import aiomqtt
from websockets.asyncio.client import connect

from bench.support.rig import COMMAND, daemon_in, ffmpeg, report
from tests.needs import program
from tests.servers.mediamtx import MediaMtx
from tests.servers.mosquitto import Mosquitto

ROAD = "camera/car-detection.mp4"
CAR_SECONDS, CUT_SECONDS = (4, 8), 12
"""When its first car comes and goes, and a time before its second."""
LEAD_SECONDS, TAIL_SECONDS = 10, 300
"""Of empty road: for the daemon to connect, and for the rest of the run."""
QUESTION = json.dumps({"question": "Has a car come by?"})
YES_SECONDS = 60


def one_car(footage, out):
    padding = f"tpad=start_mode=clone:start_duration={LEAD_SECONDS}:stop_mode=clone:stop_duration={TAIL_SECONDS}"
    coding = ["-c:v", "libx264", "-preset", "ultrafast", "-bf", 0, "-g", 25, "-c:a", "aac"]
    ffmpeg("-t", CUT_SECONDS, "-i", footage / ROAD, "-vf", padding, "-af", "apad", *coding, "-shortest", out)
    return out


async def until_yes(way, ask, since):
    """What went wrong."""
    while True:
        answer = json.loads(await ask())
        seconds = time.time() - since
        print(f"{seconds:5.1f} s  {way:9}  {answer['answer']}", flush=True)
        is_waiting = answer["status"] == "unknown" and any(gap["reason"] == "waiting" for gap in answer["gaps"])
        if not (answer["value"] is True or (is_waiting and "not yet looked at" in answer["answer"])):
            return [f"{way} answered “{answer['answer']}”"]
        if seconds > YES_SECONDS:
            return [f"{way} had no yes in {YES_SECONDS} s"]
        if answer["value"]:
            return []
        await asyncio.sleep(2)


async def ask_both_ways(port, broker_port, since):
    async with (
        connect(f"ws://127.0.0.1:{port}/ws", proxy=None) as socket,
        aiomqtt.Client("127.0.0.1", broker_port) as client,
        asyncio.timeout(2 * YES_SECONDS),
    ):
        await client.subscribe("framelore/answer")

        async def over_websocket():
            await socket.send(QUESTION)
            return await socket.recv()

        async def over_mqtt():
            await client.publish("framelore/ask", QUESTION)
            return (await anext(client.messages)).payload

        both = await asyncio.gather(until_yes("WebSocket", over_websocket, since), until_yes("MQTT", over_mqtt, since))
    return [miss for misses in both for miss in misses]


def measure(folder, film, camera):
    print(f"The camera starts {camera} the daemon is ready.", flush=True)
    held = (program("taskset"), "--cpu-list", str(max(os.sched_getaffinity(0))), *COMMAND)
    with MediaMtx(folder) as server, Mosquitto(folder) as broker:
        streams = {"road": {"url": server.publish(film)}} if camera == "before" else {}
        started = played = time.time()
        with daemon_in(folder, held, streams=streams, mqtt={"url": broker.url}) as daemon:
            daemon.wait_until(lambda: daemon.http.get("/readyz").is_success)
            ready = time.time()
            print(f"Ready after {ready - started:.1f} s.", flush=True)
            if camera == "after":
                url, played = server.publish(film), time.time()
                daemon.add("road", url)
            comes, goes = (played + LEAD_SECONDS + seconds for seconds in CAR_SECONDS)
            time.sleep(max(0, goes - time.time()))
            misses = asyncio.run(ask_both_ways(daemon.http.base_url.port, broker.port, max(comes, ready)))
            daemon.stop()
            if misses:
                print(daemon.log.read_text()[-3000:])
    return [f"with the camera {camera}, {miss}" for miss in misses]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("footage", type=Path)
    parser.add_argument("--camera", choices=["after", "before"], help="only this one of the two runs")
    args, missed = parser.parse_args(), []
    with TemporaryDirectory() as scratch:
        road = one_car(args.footage, Path(scratch, "road.mp4"))
        for when in [args.camera] if args.camera else ["after", "before"]:
            (own := Path(scratch, when)).mkdir()
            missed += measure(own, road, when)
    report(missed)
