"""Logs go to stderr, above any progress bar."""

import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager

import structlog
from structlog.typing import EventDict, WrappedLogger
from tqdm import tqdm

from framelore.daemon.core.output import sanitize, sanitize_lines


class _AboveProgress(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        tqdm.write(self.format(record), file=sys.stderr)


# A traceback with local variables would show passwords.
_RENDERER = structlog.dev.ConsoleRenderer(
    colors=False, exception_formatter=structlog.dev.plain_traceback, pad_event_to=0
)


def _render(logger: WrappedLogger, level: str, entry: EventDict) -> str:
    """Only a traceback has more than one line. The renderer quotes any other value that holds a line break."""
    return sanitize_lines(_RENDERER(logger, level, {**entry, "event": sanitize(str(entry["event"]))}))


def start_logging(level: int) -> None:
    stamps: list[structlog.typing.Processor] = [
        structlog.stdlib.add_log_level,
        structlog.processors.TimeStamper("%Y-%m-%d %H:%M:%S", utc=False),
    ]
    handler = _AboveProgress()
    handler.setFormatter(structlog.stdlib.ProcessorFormatter(processor=_render, foreign_pre_chain=stamps))
    logging.basicConfig(handlers=[handler], level=max(level, logging.WARNING), force=True)
    logging.getLogger("framelore").setLevel(level)
    structlog.configure(
        processors=[*stamps, structlog.stdlib.ProcessorFormatter.wrap_for_formatter],
        logger_factory=structlog.stdlib.LoggerFactory(),
    )


@contextmanager
def library_logging() -> Iterator[None]:
    """As a library, we log to `logging`. Unless the program has configured structlog, that would print to stdout."""
    if structlog.is_configured():
        yield
        return
    structlog.configure(processors=[_render], logger_factory=structlog.stdlib.LoggerFactory())
    try:
        yield
    finally:
        structlog.reset_defaults()
