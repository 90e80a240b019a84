"""How many streams fit: what each call costs here, times how often the streams of the benchmarks make it."""

import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from framelore.config.settings import Settings
from framelore.config.streams import Stage, StreamSettings
from framelore.daemon.cli.doctor.finding import Finding
from framelore.daemon.cli.doctor.timing import Work

Rates = Mapping[Work, float]

BUSY: Rates = {"detector": 0.45, "image_text": 0.6, "appearance": 0.2, "vision": 0.05, "frame": 30}
"""Trial calls a second. OCR counts as further embeddings, and decoding, tracking and storing as further frames."""
STILL: Rates = {"detector": 0.06, "image_text": 0.05, "appearance": 0.025, "vision": 0.009, "frame": 8}
"""With a visit every two minutes."""
TALK: Rates = {"speech": 0.4}
"""A trial of silence is only encoded, so the words, speakers and chapters count as further trials."""
CALLED_BY: dict[Work, set[Stage]] = {
    "detector": {"sightings"},
    "appearance": {"sightings"},
    "image_text": {"sightings", "key_frames", "captions"},
    "vision": {"captions"},
    "speech": {"speech"},
    "frame": {"sightings", "key_frames", "captions", "screen_text"},
}
USABLE_SHARE = 0.75
"""Of the cores. The rest is for questions, and for what comes at once."""
LEAST_MEMORY_BYTES = 4_500_000_000
USUAL_FPS, LOW_FPS = 5, 3
SMALL_DETECTOR = 384
WORTH_SHARE = 0.05
"""A change that saves less is not named."""


@dataclass(frozen=True)
class _Plan:
    seconds: Mapping[Work, float]
    streams: Sequence[StreamSettings]
    served_captions: bool

    def cores_of(self, stream: StreamSettings, rates: Rates) -> float:
        used = {work for work in rates if CALLED_BY[work] & stream.stages}
        if self.served_captions and not stream.local:
            used -= {"vision"}
        scales: Rates = {"frame": stream.fps / USUAL_FPS}
        return sum(rates[work] * self.seconds.get(work, 0) * scales.get(work, 1) for work in used)

    @property
    def cores(self) -> float:
        """While the costliest is busy, and the others are mostly still."""
        each = [(self.cores_of(one, STILL), self.cores_of(one, BUSY)) for one in self.streams]
        return sum(still for still, _ in each) + max(busy - still for still, busy in each)


def check_capacity(
    settings: Settings, streams: Sequence[str], seconds: Mapping[Work, float], cores: float, memory: int
) -> list[Finding]:
    """`seconds` is the cost of each call that could be timed."""
    findings = []
    if memory < LEAST_MEMORY_BYTES:
        text = f"It has {memory / 1e9:.1f} GB, and all the models take up to {LEAST_MEMORY_BYTES / 1e9:.1f} GB."
        findings.append(Finding("memory", "warning", f"{text} Leave speech or captions out of stages."))
    if "detector" not in seconds:
        return [*findings, Finding("capacity", "warning", "It can't be measured until models.detector loads.")]
    served = any("caption" in endpoint.roles for endpoint in settings.served.by_key().values())
    plan = _Plan(seconds, [settings.stream(name) for name in streams] or [settings.defaults], served)
    usable = USABLE_SHARE * cores
    kinds = {"busy camera": BUSY, "mostly still camera": STILL, "talking stream": TALK}
    costs = {kind: plan.cores_of(settings.defaults, rates) for kind, rates in kinds.items()}
    fits = ", or ".join(_count(int(usable / cost), kind) for kind, cost in costs.items() if cost)
    told = [f"Three quarters of its {_count(cores, 'core')} hold about {fits}."] if fits else []
    if untimed := [f"models.{work}" for work in CALLED_BY if work not in seconds and not (served and work == "vision")]:
        told.append(f"That leaves out {', '.join(untimed)}.")
    whose = f"With one of your {len(streams)} streams busy, they take" if len(streams) > 1 else "One busy camera takes"
    told.append(f"{whose} {plan.cores:.1f} cores.")
    if plan.cores <= usable:
        return [*findings, Finding("capacity", "ok", " ".join(told))]
    return [*findings, Finding("capacity", "warning", " ".join([*told, _advice(plan, settings)]))]


def _advice(plan: _Plan, settings: Settings) -> str:
    silent = [one.model_copy(update={"stages": one.stages - {"captions"}}) for one in plan.streams]
    slower = [one.model_copy(update={"fps": min(one.fps, LOW_FPS)}) for one in plan.streams]
    look = plan.seconds["detector"] * min(SMALL_DETECTOR / settings.models.detector_size, 1) ** 2
    options = {
        "leave captions out of stages": replace(plan, streams=silent),
        f"set fps = {LOW_FPS}": replace(plan, streams=slower),
        f"set models.detector_size = {SMALL_DETECTOR}": replace(plan, seconds={**plan.seconds, "detector": look}),
    }
    savings = sorted(((1 - other.cores / plan.cores, text) for text, other in options.items()), reverse=True)
    steps = [f"{text} (saves {share:.0%})" for share, text in savings if share >= WORTH_SHARE]
    return f"Work will be shed. To keep up, {'; '.join([*steps, 'or pause a stream' if steps else 'pause a stream'])}."


def _count(number: float, noun: str) -> str:
    return f"{number:g} {noun}{'s' * (number != 1)}"


def usable_cores() -> float:
    """Those that this process may run on, or a container's quota."""
    limits = [float(len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1)]
    with suppress(OSError, ValueError):
        quota, period = map(int, Path("/sys/fs/cgroup/cpu.max").read_bytes().split())
        limits.append(quota / period)
    return min(limits)
