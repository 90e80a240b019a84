"""Twelve live cameras on one machine, with real models: two busy, one speaking and nine mostly still.

    python -m bench.many_streams FOOTAGE [--seconds 600]

It fails unless every visit of the 10 minutes is counted once, in under 4.5 GB, with no gap and no packet lost, with
95% of sightings told within 3 s and 95% of answers within 0.5 s.

They are RTSP streams of 640×360 at 10 frames a second, published by stream copy. A still one has a visit of 3 s every
two minutes. A sighting's lag is from its start to the event that tells of it. `compute` is asked about all streams
every few seconds. Measuring begins once the models are loaded, which takes about a minute more.
"""

import argparse
import itertools
import json
import threading
import time
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import av
import numpy as np
from websockets.sync.client import connect

from bench.support.meter import Cost, Meter
from bench.support.rig import FPS, SIZE, busy_camera, daemon_in, report, timestamp, turned, with_sound
from bench.support.scenes import VISIT_SECONDS, still_camera
from tests.servers.mediamtx import MediaMtx

MAX_LAG_SECONDS, MAX_ANSWER_SECONDS, MAX_GIGABYTES = 3, 0.5, 4.5
BUSY_VISITS = ((6, 20), (24, 44), (51, 69), (75, 87), (93, 119), (123, 136))
"""Seconds of that footage, model-labelled."""
SECOND_BUSY_FROM = 72
"""The second busy camera shows the same loop from this second, at which the room is empty."""
LOOP_SECONDS, LECTURE_SECONDS = 120, 202
STILL_CAMERAS = 9
SLACK_SECONDS = 2.5
"""How far the middle of a sighting may lie outside its visit."""
ASK_EVERY_SECONDS = 4
QUESTIONS = ("How many times did a person come?", "Has anyone been seen in the last minute?", "Did a car come?")


@dataclass(frozen=True)
class Camera:
    file: Path
    visits: tuple[tuple[float, float], ...] = ()

    @property
    def loop(self):
        with av.open(self.file) as container:
            return container.duration / av.time_base

    def visits_between(self, published, since, until):
        """By the clock, those that lie wholly within that time."""
        starts = np.arange(published, until, self.loop)
        visits = [(start + arrives, start + leaves) for start in starts for arrives, leaves in self.visits]
        return [visit for visit in visits if since <= visit[0] and visit[1] <= until]


@dataclass(frozen=True)
class Outcome:
    cost: Cost
    lag: float
    """Of sightings, at the 95th percentile."""
    answer_seconds: float
    """At the 95th percentile."""
    counted: int
    visits: int
    misses: list[str]


def make_cameras(footage, folder):
    quiet = still_camera(footage, folder / "quiet.mp4", LECTURE_SECONDS, SIZE, FPS, [])
    lecture = with_sound(quiet, footage / "audio/lewin_physics_lecture.webm", folder / "speaking.mp4", LECTURE_SECONDS)
    busy = Camera(busy_camera(footage, folder / "busy.mp4"), BUSY_VISITS)
    later = tuple(tuple((time - SECOND_BUSY_FROM) % busy.loop for time in visit) for visit in BUSY_VISITS)
    cameras = {"busy": busy, "busy2": Camera(turned(busy.file, SECOND_BUSY_FROM), later), "speaking": Camera(lecture)}
    for number in range(STILL_CAMERAS):
        start = 8 + 12 * number
        file = still_camera(footage, folder / f"still{number}.mp4", LOOP_SECONDS, SIZE, FPS, [start])
        cameras[file.stem] = Camera(file, ((start, start + VISIT_SECONDS),))
    return cameras


@contextmanager
def arrivals(daemon):
    """Fills a list with the start of each sighting of a person, and its lag."""
    told = []

    def listen():
        for event in map(json.loads, socket):
            if (event.get("kind"), event.get("phase"), event.get("label")) == ("sighting", "start", "person"):
                told.append((start := timestamp(event["time"]), time.time() - start))

    with connect(f"ws://127.0.0.1:{daemon.http.base_url.port}/ws", proxy=None, ping_interval=None) as socket:
        socket.send('{"type": "subscribe"}')
        threading.Thread(target=listen, daemon=True).start()
        yield told


def keep_asking(daemon, seconds):
    """How long each answer took, and the answers that were none."""
    began, delays, faults = time.monotonic(), [], set()
    for number, question in zip(range(round(seconds / ASK_EVERY_SECONDS)), itertools.cycle(QUESTIONS)):
        asked = time.monotonic()
        answer = daemon.ask(question, method="compute")
        delays.append(time.monotonic() - asked)
        faults |= {answer["error"]} if answer["status"] == "error" else set()
        time.sleep(max(0, began + (number + 1) * ASK_EVERY_SECONDS - time.monotonic()))
    return delays, faults


def packets_of(path):
    """For each kind of track, the last bytes of each packet, which remuxing leaves as they are."""
    tails = {}
    with av.open(path) as container:
        for packet in container.demux():
            if packet.size:
                tails.setdefault(packet.stream.type, []).append(bytes(packet)[-6:])
    return tails


def breaks_in_clips(film, segment_index):
    """How often a packet in the clips is not followed by the one that follows it in the film, and how many frames."""
    held = [packets_of(segment) for segment in sorted(segment_index.glob("*.ts"))]
    breaks = 0
    for kind, sent in packets_of(film).items():
        # Where the film starts again, FFmpeg leaves out the packet that only primes the sound's decoder.
        follows = {*itertools.pairwise(sent), (sent[-1], sent[0]), (sent[-1], sent[kind == "audio"])}
        recorded = [tail for segment in held for tail in segment.get(kind, ())]
        if kind == "audio":
            # The film's last packet of sound arrives with other bytes, also where FFmpeg itself records the stream.
            pairs, known = itertools.pairwise([None, *recorded]), set(sent)
            recorded = [sent[-1] if before == sent[-2] and tail not in known else tail for before, tail in pairs]
        breaks += sum(pair not in follows for pair in itertools.pairwise(recorded))
    return breaks, sum(len(segment.get("video", ())) for segment in held)


def count_visits(sightings, visits):
    """How many sightings each visit has."""
    middles = [timestamp(one["time"]) + one["duration"] / 2 for one in sightings if one["label"] == "person"]
    return [sum(start - SLACK_SECONDS <= one <= end + SLACK_SECONDS for one in middles) for start, end in visits]


def measure(footage, seconds, folder=None):
    """`folder` is left with the films, the log and the data."""
    with TemporaryDirectory() as scratch, MediaMtx(folder := Path(folder or scratch)) as server:
        cameras, streams, published = make_cameras(footage, folder), {}, {}
        for name, camera in cameras.items():
            streams[name], published[name] = {"url": server.publish(camera.file, name, loop=True)}, time.time()
        with daemon_in(folder, streams=streams) as daemon:
            daemon.warm_up("detector", "appearance", "speech")
            with arrivals(daemon) as told, Meter(daemon.process.pid) as meter:
                since = time.time()
                delays, faults = keep_asking(daemon, seconds)
                until = time.time()
                time.sleep(MAX_LAG_SECONDS)
            rows = daemon.rows("/api/timeline", kind=["sighting", "gap", "speech", "caption"])
            daemon.stop()
        clips = [breaks_in_clips(camera.file, daemon.data / "clips" / name) for name, camera in cameras.items()]
        counts = [
            count
            for name, camera in cameras.items()
            for count in count_visits(
                [row for row in rows if (row["kind"], row["stream"]) == ("sighting", name)],
                camera.visits_between(published[name], since, until),
            )
        ]
    kinds = [row["kind"] for row in rows if timestamp(row["time"]) + row["duration"] > since]
    lag, delay = (
        np.percentile([lag for start, lag in told if start >= since] or [np.nan], 95),
        np.percentile(delays, 95),
    )
    breaks, cost = sum(breaks for breaks, _ in clips), meter.cost
    print(
        f"{cost.cpu / cost.wall:.2f} cores, {cost.gigabytes:.2f} GB; {counts.count(1)} of {len(counts)} visits counted "
        f"once; sightings lag {np.median([lag for _, lag in told]):.1f} s at the median and {lag:.1f} s at the 95th "
        f"percentile; compute takes {np.median(delays):.2f} s and {delay:.2f} s, at most {max(delays):.2f} s; "
        f"{breaks} breaks in {sum(frames for _, frames in clips)} recorded frames; {kinds.count('gap')} gaps, "
        f"{kinds.count('speech')} utterances, {kinds.count('caption')} captions"
    )
    missed = {
        f"the clips have {breaks} breaks": breaks,
        "the clips are too short": any(frames < FPS * (until - since) for _, frames in clips),
        f"{counts.count(0)} visits were not counted": 0 in counts,
        "a visit was counted twice": max(counts, default=0) > 1,
        "the senses have gaps": "gap" in kinds,
        "no speech was heard": "speech" not in kinds,
        f"sightings lag {lag:.1f} s": not lag < MAX_LAG_SECONDS,
        f"compute takes {delay:.2f} s": delay >= MAX_ANSWER_SECONDS,
        f"it takes {cost.gigabytes:.2f} GB": cost.gigabytes >= MAX_GIGABYTES,
    }
    return Outcome(cost, float(lag), float(delay), counts.count(1), len(counts), [*filter(missed.get, missed), *faults])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("footage", type=Path)
    parser.add_argument("--seconds", type=float, default=600)
    parser.add_argument("--folder", type=Path, help="an empty folder, in which the log and the data are left")
    report(measure(**vars(parser.parse_args())).misses)
