"""`framelore eval`: replays each video into a memory of its own, freezes it, and puts the questions to it."""

import asyncio
import json
import re
import sys
import time
from collections import defaultdict
from collections.abc import AsyncGenerator, Callable, Sequence
from contextlib import ExitStack, aclosing
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import Any

from tqdm import tqdm

from framelore.config.errors import FrameloreError, InputError
from framelore.config.settings import Settings
from framelore.daemon.cli.trace_printer import TracePrinter
from framelore.daemon.core.output import sanitize, sanitize_lines
from framelore.daemon.replay.replay import Failure, Progress, Replay, ReplayRequest
from framelore.daemon.service import Service, open_service, workers_for
from framelore.ingest.types.observations import Recording, stored_path
from framelore.memory.types.window import Window
from framelore.models.client import Models, Workers
from framelore.query.answerer import Answerer
from framelore.query.evaluation.ablations import Ablation, check_ablations, for_ingest, for_questions
from framelore.query.evaluation.cases import Case
from framelore.query.evaluation.costs import IngestCost, Meter, Unforgiving, warm_up
from framelore.query.evaluation.even_frames import DEFAULT_FRAMES, bare_records, from_even_frames
from framelore.query.evaluation.layouts import load_cases
from framelore.query.evaluation.media import VideoFiles, locate
from framelore.query.evaluation.memories import VideoMemory, describe, folder_name, locked, memory_of, steady
from framelore.query.evaluation.report import as_text, summarise
from framelore.query.evaluation.runs import EvaluationRun, Trace, code_digest
from framelore.query.types.messages import Answer, Method, Question

STREAM = "cam"
START = datetime(2025, 1, 1, 12, tzinfo=UTC)
"""Every video begins then. A file's own date changes when it is copied, and digests are cut by the hour."""
WARM_UP = Question(question="How many people were there?", method="compute")


@dataclass(frozen=True)
class Evaluation:
    """The command's flags."""

    questions: Path
    out: Path
    data: Path | None = None
    videos: Path | None = None
    subtitled: bool = True
    only: str = ""
    skip_missing: bool = False
    method: Method = "auto"
    ablations: Sequence[Ablation] = ()
    frames: int | None = None
    every_route: bool = False
    json: bool = False


async def evaluate(asked: Evaluation, settings: Settings, workers: Workers | None = None) -> int:
    """Print the wrong answers and the report, and return the exit code."""
    printer = TracePrinter(asked.json)
    report = await run_evaluation(asked, settings, workers, printer.show)
    print(json.dumps(report) if asked.json else f"\n{sanitize_lines(as_text(report))}")
    return printer.exit_code


async def run_evaluation(
    asked: Evaluation, settings: Settings, workers: Workers | None, on_trace: Callable[[Trace], None]
) -> dict[str, Any]:
    """The report."""
    _check(asked)
    settings = for_ingest(steady(settings), asked.ablations)
    layout, groups, skipped = await asyncio.to_thread(_gather, asked)
    described = await asyncio.to_thread(_describe, asked, layout, settings)
    switches = [*([] if asked.subtitled else ["no-subtitles"]), *described["ablations"]]
    folder = asked.out / "runs" / folder_name("-".join([asked.questions.stem, asked.method, *switches]), described)
    traces: list[Trace] = []
    with ExitStack() as stack:
        await asyncio.to_thread(stack.enter_context, locked(folder))
        run = await asyncio.to_thread(EvaluationRun, folder, described)
        total, pause = sum(map(len, groups.values())), 0.2 if sys.stderr.isatty() else 10
        bar = stack.enter_context(tqdm(total=total, unit="question", delay=1, mininterval=pause, miniters=0))
        workers = Unforgiving(workers or stack.enter_context(workers_for(settings)))
        evaluator = _Evaluator(asked, settings, workers, run, bar)
        for source, cases in groups.items():
            async with aclosing(evaluator.evaluate(source, cases)) as results:
                async for trace in results:
                    on_trace(trace)
                    traces.append(trace)
                    bar.update()
        report = {"type": "report", "layout": layout, "folder": str(folder), "skipped": skipped} | summarise(traces)
        await asyncio.to_thread(run.finish, traces, report)
    return report


class _Evaluator:
    def __init__(self, asked: Evaluation, settings: Settings, workers: Workers, run: EvaluationRun, bar: tqdm) -> None:
        self._asked = asked
        self._settings = settings
        self._workers = workers
        self._run = run
        self._bar = bar
        self._no_memory = "no-memory" in asked.ablations
        self._warm = False

    async def evaluate(self, source: VideoFiles, cases: list[Case]) -> AsyncGenerator[Trace]:
        """A trace for each case. A video that fails costs only its own questions."""
        left = {case.id: case for case in cases}
        try:
            async with aclosing(self._traces(source, cases)) as traces:
                async for trace in traces:
                    del left[trace.id]
                    yield trace
        except FrameloreError as error:
            cause, bad_input = str(error), isinstance(error, InputError)
            for case in left.values():
                text = case.question.question
                answer = Answer(
                    id=case.id, question=text, status="error", answer=cause, error=cause, bad_input=bad_input
                )
                yield _trace(case, answer)

    async def _traces(self, source: VideoFiles, cases: list[Case]) -> AsyncGenerator[Trace]:
        asked, root = self._asked, self._asked.data or self._asked.out / "memories"
        memory = await asyncio.to_thread(
            memory_of, source, self._settings, root, subtitled=asked.subtitled, empty=self._no_memory
        )
        done = self._run.answered(cases, memory.folder.name)
        for trace in done.values():
            yield trace
        if not (waiting := [case for case in cases if case.id not in done]):
            return
        with ExitStack() as stack:
            await asyncio.to_thread(stack.enter_context, locked(memory.folder))
            cost = await asyncio.to_thread(memory.cost) or await self._ingest(memory)
            self._bar.set_postfix_str(sanitize(source.path.name), refresh=False)
            async with open_service(memory.settings, self._workers) as service:
                answerer, spent = await self._answerer(service, memory)
                for case in waiting:
                    answer = await answerer.answer(
                        case.question.model_copy(update={"method": asked.method, "explain": True})
                    )
                    trace = _trace(case, answer, memory=memory.folder.name, ingest=cost, warm_up_seconds=spent)
                    await asyncio.to_thread(self._run.add, trace)
                    spent = 0
                    yield trace

    async def _ingest(self, memory: VideoMemory) -> IngestCost:
        await asyncio.to_thread(memory.begin)
        began = time.monotonic()
        async with open_service(memory.settings, self._workers) as service:
            meter = Meter(self._workers, service.resources.served)
            service = replace(service, resources=replace(service.resources, models=Models(meter), served=meter))
            if self._no_memory:
                await service.resources.store.put(bare_records(STREAM, memory.file, START.timestamp()))
            else:
                await self._replay(service, memory.file.path)
        cost = meter.cost(memory.file.duration, bool(memory.cues), time.monotonic() - began)
        await asyncio.to_thread(memory.finish, cost)
        return cost

    async def _replay(self, service: Service, path: Path) -> None:
        request = ReplayRequest(files=[path], name=STREAM, start=START)
        async with aclosing(Replay(service.replay_context(), request, undated=True).run()) as reports:
            async for report in reports:
                if isinstance(report, Failure):
                    raise InputError(report.error)
                if isinstance(report, Progress):
                    self._bar.set_postfix_str(
                        f"{sanitize(path.name)} {report.seconds:.0f}/{report.total:.0f} s", refresh=False
                    )
                    self._bar.update(0)

    async def _answerer(self, service: Service, memory: VideoMemory) -> tuple[Answerer, float]:
        """One over the frozen memory, and the seconds that warming it up took."""
        asked, store = self._asked, service.resources.store
        store.frozen = True
        # The video may have moved since its memory was made.
        for recording in await store.read(Recording, Window()):
            service.resources.footage.add_recording(replace(recording, path=stored_path(memory.file.path)))
        resources = await asyncio.to_thread(for_questions, service.resources, asked.ablations)
        way = partial(from_even_frames, count=asked.frames or DEFAULT_FRAMES, every_route=asked.every_route)
        # The clock stands still, so that no conversation lapses on a slow machine.
        answerer, began = (
            Answerer(
                resources, START.timestamp, baseline=way if self._no_memory else None, every_route=asked.every_route
            ),
            time.monotonic(),
        )
        if not self._warm:
            await warm_up(resources)
            self._warm = True
        # The baseline would spend a served model's call on it.
        await (answerer.warm_up() if self._no_memory else answerer.answer(WARM_UP))
        return answerer, round(time.monotonic() - began, 3)


def _check(asked: Evaluation) -> None:
    check_ablations(asked.ablations)
    if "no-memory" in asked.ablations and asked.method != "auto":
        raise InputError("no-memory answers from even frames, by no other method. Leave out --method.")
    if asked.frames and "no-memory" not in asked.ablations:
        raise InputError("--frames goes with --ablation no-memory only.")


def _gather(asked: Evaluation) -> tuple[str, dict[VideoFiles, list[Case]], int]:
    """The layout, the questions of each video, and how many are left out because their video is missing."""
    layout, cases = load_cases(asked.questions)
    try:
        cases = [case for case in cases if re.search(asked.only, case.video.name)]
    except re.error as error:
        raise InputError(f"--only: not a regular expression: {error.msg}.") from None
    if not cases:
        raise InputError(f"--only: no video's name matches {asked.only!r}.")
    videos, folder = dict.fromkeys(case.video for case in cases), asked.videos or asked.questions.parent
    sources = locate(videos, folder, asked.subtitled)
    if (missing := [video.name for video in videos if video not in sources]) and not (sources and asked.skip_missing):
        advice = "Give --skip-missing to go on without them." if sources else "Name their folder with --videos."
        raise InputError(
            f"{len(missing)} of {len(videos)} videos are not under {folder}, such as {missing[0]}. {advice}"
        )
    groups = defaultdict(list)
    for case in cases:
        if case.video in sources:
            groups[sources[case.video]].append(case)
    return layout, groups, sum(case.video not in sources for case in cases)


def _describe(asked: Evaluation, layout: str, settings: Settings) -> dict[str, Any]:
    return {
        "questions": str(asked.questions.resolve()),
        "layout": layout,
        "subtitles": asked.subtitled,
        "method": asked.method,
        "ablations": sorted(set(asked.ablations)),
        "every_route": asked.every_route,
        "frames": (asked.frames or DEFAULT_FRAMES) if "no-memory" in asked.ablations else None,
        "code": code_digest(),
        "device": settings.models.device,
        "threads": settings.models.threads,
    } | describe(settings)


def _trace(case: Case, answer: Answer, **fields: Any) -> Trace:
    return Trace(id=case.id, video=case.video.name, question=case.question, answer=answer, **fields).judged(case)
