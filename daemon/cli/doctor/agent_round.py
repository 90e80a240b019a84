"""Whether the model that answers can be the agent: it must fetch one picture from a made-up memory, and cite it."""

import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NoReturn

import numpy as np

from framelore.config.errors import FrameloreError
from framelore.config.served import EndpointSettings
from framelore.config.settings import Settings
from framelore.daemon.cli.doctor.finding import Finding
from framelore.daemon.core.links import link_to
from framelore.ingest.buffer.footage import Footage
from framelore.ingest.types.images import to_jpeg
from framelore.ingest.types.observations import Coverage, KeyFrame, Picture, Record, Utterance
from framelore.memory.store.store import Store
from framelore.memory.types.window import Window
from framelore.models.client import Call, ModelError, Models, Workers
from framelore.models.served.circuit_breaker import REPLY_SHARE
from framelore.models.served.router import ModelServers
from framelore.models.skills import Word
from framelore.query.agent.exhibits import Exhibits
from framelore.query.agent.loop import run_agent
from framelore.query.agent.verdicts import asked_of
from framelore.query.types.context import Asking, Resources
from framelore.query.types.messages import Question, Step

STREAM, START, END = "test", 1_800_000_000.0, 1_800_000_004.0
COLOUR = "green"
LEAST_CONTEXT = 4096
"""Tokens. The instructions and the reply take nearly half of it."""
STRONGER = "Serve a stronger model for the role answer."


class _NoWorkers:
    """The check loads no embedded model, whichever tool is called."""

    async def run(self, call: Call[Any]) -> NoReturn:
        raise ModelError("This tool is not at hand. Use another.")


async def check_agent(key: str, endpoint: EndpointSettings, settings: Settings, workers: Workers | None) -> Finding:
    """`workers` run an endpoint that sets `transformers`."""
    check, steps = f"{key} agent", list[Step]()
    if endpoint.context_tokens < LEAST_CONTEXT:
        advice = f"Raise it to {LEAST_CONTEXT} or more, here and on the server."
        return Finding(check, "failed", f"context_tokens leaves the agent too little room for evidence. {advice}")
    tool, sense = ("frames", "picture") if endpoint.images else ("transcript", "transcript")
    async with _made_up(settings, workers or _NoWorkers()) as resources:
        question = Question(question=f"What colour is the circle? Call the tool {tool} to find out.")
        window, extents = Window((STREAM,), START, END, END), await resources.store.extents()
        asking = Asking(resources, window, extents, on_step=steps.append, question=question)
        exhibits, began = Exhibits(asking, "agent"), time.monotonic()
        exhibits.add({**asked_of(asking), "streams": [STREAM]})
        try:
            result = await run_agent(asking, exhibits, {})
        except FrameloreError as error:
            advice = "It must reply in JSON, without thinking aloud: switch that off through extra."
            cause = str(error).removeprefix(f"{key}: ").rstrip(".")
            return Finding(check, "failed", f"It broke off: {cause}. {advice * ('repl' in cause)}".rstrip())
    seconds, allowed = time.monotonic() - began, settings.answers.deadline(by_model=True)
    if endpoint.images and not asking.frames_seen and any(f"Calling {tool}" in step.text for step in steps):
        advice = "Check that image_tokens fits in context_tokens, or serve a stronger model."
        return Finding(check, "failed", f"It called {tool}, and got no picture to see. {advice}")
    if not any(step.text.startswith("Calling") for step in steps):
        return Finding(check, "failed", f"It called no tool, though it was told to. {STRONGER}")
    if not (result and result.known and result.citations):
        return Finding(check, "failed", f"It called a tool, but gave no answer that cites the {sense}. {STRONGER}")
    if COLOUR not in result.text.lower():
        advice = "Check that the model has vision." if endpoint.images else STRONGER
        return Finding(check, "failed", f"It cited the {sense}, but did not find the {COLOUR} circle in it. {advice}")
    done = f"It called a tool, read the {sense} and cited it, in {seconds:.1f} s."
    if seconds > allowed * REPLY_SHARE / 2:
        advice = f"Raise answers.deadline_seconds from {allowed:g}, or serve a faster model."
        return Finding(check, "warning", f"{done} Real questions are larger, and may run out of time. {advice}")
    return Finding(check, "ok", done)


@asynccontextmanager
async def _made_up(settings: Settings, workers: Workers) -> AsyncIterator[Resources]:
    """Without the streams' settings, which may keep all local, and without a fallback, which would hide the cause."""
    served = settings.served.model_copy(update={"fallback": False, "daily_tokens": None})
    own = Settings(served=served, timezone=settings.timezone)
    with TemporaryDirectory() as name:
        folder = Path(name)
        async with Store(folder / "data", own) as store, ModelServers(own, workers, folder / "tokens.json") as servers:
            sees = getattr(servers.limits("answer", [STREAM]), "images", 0)
            await store.put(_seen() if sees else _heard())
            yield Resources(own, store, Footage(folder / "clips", own.stream), Models(_NoWorkers()), servers, link_to)


def _seen() -> list[Record]:
    rows, columns = np.ogrid[-180:180, -240:240]
    image = np.where((np.hypot(rows, columns) < 120)[..., None], (20, 170, 40), (210, 30, 30)).astype(np.uint8)
    when: dict[str, Any] = {"stream": STREAM, "start": START, "end": END}
    return [
        Coverage(id="coverage.test", sense="sight", **when),
        Picture(id="picture.test", jpeg=to_jpeg(image), **when),
        KeyFrame(id="keyframe.test", reason="first", picture="picture.test", **when),
    ]


def _heard() -> list[Record]:
    text = f"The circle is {COLOUR}."
    words = tuple(Word(f" {word}", START + n, START + n + 1) for n, word in enumerate(text.split()))
    when: dict[str, Any] = {"stream": STREAM, "start": START, "end": END}
    return [
        Coverage(id="coverage.test", sense="hearing", **when),
        Utterance(id="utterance.test", text=text, words=words, language="en", **when),
    ]
