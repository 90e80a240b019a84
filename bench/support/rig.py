"""What the benchmarks of live streams share: the daemon as a process of its own, and what its cameras show."""

import json
import os
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

import httpx
import psutil
from prometheus_client.parser import text_string_to_metric_families

from bench.support.scenes import ROOM
from tests.needs import free_port

COMMAND = (Path(sys.executable).with_name("framelore"),)
SIZE, FPS = (640, 360), 10
TIMEOUT_SECONDS = 900
"""Seconds for the daemon to get ready. A first start converts its models."""
CATCH_UP_SECONDS = 40


@dataclass
class Daemon:
    process: psutil.Popen
    http: httpx.Client
    data: Path
    log: Path

    def wait_until(self, check):
        deadline = time.monotonic() + TIMEOUT_SECONDS
        while self.process.poll() is None and time.monotonic() < deadline:
            with suppress(httpx.TransportError):
                if check():
                    return
            time.sleep(0.5)
        raise SystemExit(f"The daemon did not get ready:\n{self.log.read_text()[-2000:]}")

    def warm_up(self, *models):
        """Until it is ready and has used those models, and has had a while to work off what waited for them."""
        self.wait_until(lambda: self.http.get("/readyz").is_success)
        for model in models:
            self.wait_until(lambda own=model: total(self.metrics(), "framelore_model_seconds_count", model=own))
        deadline = time.monotonic() + CATCH_UP_SECONDS
        self.wait_until(lambda: time.monotonic() > deadline or self.keeps_up())

    def keeps_up(self):
        metrics = self.metrics()
        return all(lag < 2 for stage in ("sight", "hearing", "key_frames") for lag in lags(metrics, stage).values())

    def ask(self, question, **fields):
        return self.http.post("/api/ask", json={"question": question, **fields}).json()

    def add(self, name, url, **settings):
        self.http.post("/api/streams", json={"name": name, "url": url, **settings}).raise_for_status()

    def rows(self, path, **params):
        rows, cursor = [], 0
        while cursor is not None:
            page = self.http.get(path, params=params | {"cursor": cursor}).raise_for_status().json()
            rows, cursor = rows + page["items"], page["next"]
        return rows

    def metrics(self):
        """Each metric's name gives its samples."""
        found = {}
        for family in text_string_to_metric_families(self.http.get("/metrics").text):
            for sample in family.samples:
                found.setdefault(sample.name, []).append(sample)
        return found

    def stop(self):
        self.process.terminate()
        return self.process.wait(120)


@contextmanager
def daemon_in(folder, command=COMMAND, env=None, **settings):
    """Start `serve` with these top-level settings. It does not wait."""
    port, data, log = free_port(), folder / "data", folder / "serve.log"
    (config := folder / "framelore.toml").write_text("".join(_toml(settings)))
    arguments = [*command, "serve", "-c", config, "--port", str(port), "--data", data]
    with log.open("w") as output:
        process = psutil.Popen(arguments, stdout=output, stderr=output, env=os.environ | (env or {}))
    try:
        with httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=300, trust_env=False) as http:
            yield Daemon(process, http, data, log)
    finally:
        if process.poll() is None:
            process.kill()
        process.wait()


def _toml(table, prefix=""):
    for key, value in table.items():
        if isinstance(value, dict):
            yield from _toml(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key} = {json.dumps(value)}\n"


def ffmpeg(*arguments):
    subprocess.run(["ffmpeg", "-nostdin", "-v", "error", "-y", *map(str, arguments)], check=True)


def busy_camera(footage, out):
    """Six people, one after another, with a key frame every 2 s."""
    coding = ["-c:v", "libx264", "-preset", "superfast", "-bf", 0, "-g", 2 * FPS, "-sc_threshold", 0]
    ffmpeg("-i", footage / ROOM, "-an", "-s", "x".join(map(str, SIZE)), "-r", FPS, *coding, out)
    return out


def with_sound(video, sound, out, seconds):
    """The video, with that sound, followed by silence."""
    inputs = ["-i", video, "-i", sound, "-map", "0:v", "-map", "1:a"]
    ffmpeg(*inputs, "-c:v", "copy", "-af", "apad", "-c:a", "aac", "-ar", 16000, "-ac", 1, "-t", seconds, out)
    return out


def turned(film, start):
    """The same loop, begun at the key frame at that second."""
    if not start:
        return film
    out, playlist = film.with_stem(f"{film.stem}-{start}"), film.with_suffix(".txt")
    playlist.write_text(f"file {film.name}\ninpoint {start}\nfile {film.name}\noutpoint {start}\n")
    ffmpeg("-f", "concat", "-i", playlist, "-c", "copy", out)
    return out


def total(metrics, name, **labels):
    return sum(one.value for one in metrics.get(name, ()) if labels.items() <= one.labels.items())


def lags(metrics, stage):
    """By stream."""
    samples = metrics.get("framelore_stream_lag_seconds", ())
    return {one.labels["stream"]: one.value for one in samples if one.labels["stage"] == stage}


def timestamp(text):
    return datetime.fromisoformat(text).timestamp()


def report(misses):
    """The exit of a benchmark."""
    sys.exit("Missed: " + "; ".join(misses) + "." if misses else 0)
