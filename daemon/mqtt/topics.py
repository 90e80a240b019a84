"""The names of MQTT topics, and what the retained ones say."""

import json
import re
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

UNKNOWN = "unknown"

Retained = dict[str, str | None]
"""Payloads by topic. None marks a topic that is filled elsewhere, and must be cleared with the rest."""


@dataclass(frozen=True)
class ZoneView:
    taught: Sequence[str]
    state: str | None


@dataclass(frozen=True)
class LineView:
    line: str
    direction: str
    labels: dict[str, int]
    since: datetime


@dataclass(frozen=True)
class StreamView:
    name: str
    state: str
    counts: dict[str, int]
    zones: dict[str, ZoneView]
    lines: Sequence[LineView]
    motion: str | None
    """`ON`, `OFF` or unknown. None where the stream tracks nothing."""
    title: str | None = None


@dataclass(frozen=True)
class WatchView:
    name: str
    enabled: bool
    active: Sequence[str]
    understood: str | None
    error: str | None
    scheduled: bool
    title: str | None = None


@dataclass(frozen=True)
class ModeView:
    mode: str | None
    names: Sequence[str]


def slug(text: str) -> str:
    """One level of a topic, as Home Assistant allows it. Different texts stay different."""
    plain = re.sub(r"[^A-Za-z0-9_-]", "_", text)
    return plain if plain == text else f"{plain}-{zlib.crc32(text.encode()):08x}"


class Topics:
    def __init__(self, prefix: str) -> None:
        self.prefix = prefix
        self.ask = f"{prefix}/ask"
        self.answer = f"{prefix}/answer"
        self.status = f"{prefix}/status"
        self.mode = f"{prefix}/mode"
        self.set_mode = f"{prefix}/mode/set"

    def stream(self, name: str, leaf: str) -> str:
        return f"{self.prefix}/streams/{name}/{leaf}"

    def count(self, stream: str, label: str) -> str:
        level = re.sub(r"[%/+#\x00-\x1f\x7f-\x9f]", lambda odd: f"%{ord(odd[0]):02X}", label)
        return self.stream(stream, f"present/{level}")

    def zone(self, stream: str, zone: str) -> str:
        return self.stream(stream, f"zones/{slug(zone)}")

    def line(self, stream: str, view: LineView) -> str:
        return self.stream(stream, f"lines/{slug(view.line)}/{slug(view.direction)}")

    def watch(self, name: str, leaf: str) -> str:
        return f"{self.prefix}/watches/{name}/{leaf}"

    def alert(self, watch: str) -> str:
        return f"{self.prefix}/alerts/{watch}"

    def image(self, watch: str) -> str:
        return f"{self.alert(watch)}/image"

    def picture(self, slot: int) -> str:
        return f"{self.prefix}/pictures/{slot}"

    def is_reserved(self, topic: str) -> bool:
        """Whether a message there would pass for a question, a command, an alert or a state."""
        branches = tuple(f"{self.prefix}/{branch}/" for branch in ("streams", "watches", "alerts", "pictures"))
        return topic in (self.ask, self.status, self.mode, self.set_mode) or topic.startswith(branches)

    def states(self, streams: Sequence[StreamView], watches: Sequence[WatchView], mode: ModeView) -> Retained:
        states: Retained = {self.mode: mode.mode or UNKNOWN}
        for stream in streams:
            states[self.stream(stream.name, "state")] = stream.state
            for label, count in stream.counts.items():
                states[self.count(stream.name, label)] = str(count)
            for name, zone in stream.zones.items():
                states[self.zone(stream.name, name)] = zone.state or UNKNOWN
            for line in stream.lines:
                counted = {"count": sum(line.labels.values()), "labels": line.labels, "since": line.since.isoformat()}
                states[self.line(stream.name, line)] = json.dumps(counted)
            if stream.motion:
                states[self.stream(stream.name, "motion")] = stream.motion
        for watch in watches:
            state = {"enabled": watch.enabled, "active": sorted(watch.active), "understood": watch.understood}
            states[self.watch(watch.name, "state")] = json.dumps(state | {"error": watch.error})
            states[self.image(watch.name)] = None
        return states
