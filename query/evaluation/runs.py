"""A run's folder: its settings, a trace for each question, and its report."""

import hashlib
import json
from collections.abc import Sequence
from contextlib import suppress
from importlib.resources import files
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from framelore.query.evaluation.cases import Case, Expectation, find_fault
from framelore.query.evaluation.costs import IngestCost
from framelore.query.evaluation.memories import write_whole
from framelore.query.types.messages import Answer, Question

PARTS = ("config", "models", "ingest", "memory", "query")


class Trace(BaseModel):
    id: str
    video: str
    kinds: tuple[str, ...] = ()
    right: bool | None = None
    """None where there is nothing to judge by."""
    fault: str | None = None
    question: Question
    expect: Expectation | None = None
    answer: Answer
    memory: str = ""
    ingest: IngestCost | None = None
    warm_up_seconds: float = 0
    """Spent just before this question, and not counted in its time."""

    def judged(self, case: Case) -> "Trace":
        """A stored answer is judged anew, so that a mended label costs no model call."""
        fault = find_fault(case, self.answer)
        right = None if case.expect is None else fault is None
        return self.model_copy(update={"kinds": case.kinds, "expect": case.expect, "right": right, "fault": fault})


def code_digest() -> str:
    """Answers from other code are another run's, whatever the version number says."""
    digest = hashlib.sha256()
    for part in PARTS:
        for path in sorted(Path(str(files(f"framelore.{part}"))).rglob("*")):
            if path.suffix in (".py", ".toml", ".txt"):
                digest.update(path.read_bytes())
    return digest.hexdigest()[:12]


class EvaluationRun:
    """The caller holds the folder's lock. All but `answered` block."""

    def __init__(self, folder: Path, settings: dict[str, Any]) -> None:
        self.folder = folder
        self._file = folder / "traces.jsonl"
        self._traces: dict[str, Trace] = {}
        for line in self._file.read_bytes().splitlines() if self._file.exists() else ():
            # A kill may have cut the last line short.
            with suppress(ValidationError):
                trace = Trace.model_validate_json(line)
                self._traces[trace.id] = trace
        self._write_traces()
        self._write("settings.json", settings)
        (folder / "report.json").unlink(missing_ok=True)

    def answered(self, cases: Sequence[Case], memory: str) -> dict[str, Trace]:
        """Those that need not be asked again. A conversation is taken whole or not at all."""
        done = {
            case.id: trace.judged(case)
            for case in cases
            if (trace := self._traces.get(case.id))
            and (trace.question, trace.memory) == (case.question, memory)
            and trace.answer.status != "error"
        }
        broken = {case.question.conversation for case in cases if case.id not in done} - {None}
        return {key: trace for key, trace in done.items() if trace.question.conversation not in broken}

    def add(self, trace: Trace) -> None:
        self._traces[trace.id] = trace
        with self._file.open("a", encoding="utf-8") as file:
            file.write(_line(trace))

    def finish(self, traces: Sequence[Trace], report: dict[str, Any]) -> None:
        self._traces |= {trace.id: trace for trace in traces}
        self._write_traces()
        self._write("report.json", report)

    def _write_traces(self) -> None:
        write_whole(self._file, "".join(map(_line, self._traces.values())))

    def _write(self, name: str, content: dict[str, Any]) -> None:
        write_whole(self.folder / name, json.dumps(content, indent=2) + "\n")


def _line(trace: Trace) -> str:
    return trace.model_dump_json(exclude_none=True) + "\n"
