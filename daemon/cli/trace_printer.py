"""What `framelore eval` prints of each answer as it comes, and the exit code that they add up to."""

import json
import sys
from contextlib import nullcontext
from dataclasses import dataclass
from typing import TextIO

from tqdm import tqdm

from framelore.daemon.core.output import sanitize_lines
from framelore.query.evaluation.report import as_line
from framelore.query.evaluation.runs import Trace


@dataclass
class TracePrinter:
    as_json: bool
    exit_code: int = 0
    _last_error: str | None = None

    def show(self, trace: Trace) -> None:
        answer = trace.answer
        if answer.error:
            self.exit_code = max(self.exit_code, 2 if answer.bad_input else 1)
            if answer.error != self._last_error:
                _say(f"framelore: {trace.id}: {answer.error}", sys.stderr)
        self._last_error = answer.error
        if self.as_json:
            marks = trace.model_dump(mode="json", include={"video", "kinds", "right", "fault"})
            fields = answer.model_dump(mode="json", exclude={"plan", "steps"})
            _say(json.dumps({"type": "answer"} | fields | marks), sys.stdout)
        elif trace.fault and not answer.error:
            _say(as_line(trace), sys.stdout)


def _say(line: str, file: TextIO) -> None:
    """On a terminal the bar makes way. In a log, drawing it again after each line would only be noise."""
    with tqdm.external_write_mode(file) if file.isatty() else nullcontext():
        print(sanitize_lines(line), file=file, flush=True)
