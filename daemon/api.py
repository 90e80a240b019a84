"""The Python API."""

from contextlib import ExitStack, aclosing
from datetime import datetime
from os import PathLike
from pathlib import Path
from typing import Any, Self

import structlog
from anyio.from_thread import start_blocking_portal

from framelore.config.errors import InputError
from framelore.config.settings import load_settings
from framelore.daemon.connect import connect
from framelore.daemon.core.logs import library_logging
from framelore.daemon.core.parsing import to_question
from framelore.query.types.messages import Answer

File = str | PathLike[str]
Time = datetime | str | float

log = structlog.get_logger()


class Memory:
    """A data folder, for use in a `with` block. Where a daemon holds the folder, calls go through it."""

    def __init__(self, data: File | None = None, *, config: File | None = None) -> None:
        self._settings = load_settings(Path(config) if config else None, data=data)
        self._stack = ExitStack()

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            stack.enter_context(library_logging())
            self._portal = stack.enter_context(start_blocking_portal())
            connection = self._portal.wrap_async_context_manager(connect(self._settings, create=True))
            self._client = stack.enter_context(connection)
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    def replay(
        self,
        *files: File,
        name: str | None = None,
        start: datetime | str | None = None,
        time_from: str = "auto",
        frame_rate: float | None = None,
        sound_track: int | None = None,
    ) -> None:
        """As `framelore replay`. Once the good files are stored, raises InputError for the bad ones."""
        request = {
            "files": [str(Path(file).absolute()) for file in files],
            "name": name,
            "start": start and str(start),
            "time_from": time_from,
            "frame_rate": frame_rate,
            "sound_track": sound_track,
        }
        if failures := self._portal.call(self._failures, request):
            raise InputError(" ".join(failures))

    def ask(self, question: str, **fields: Any) -> Answer:
        """`fields` are the other fields of a Question, such as `at`, `streams` and `options`."""
        body = to_question({"question": question, **fields}).model_dump_json()
        response = self._portal.call(lambda: self._client.request("POST", "/api/ask", content=body))
        return Answer.model_validate_json(response.content)

    def forget(
        self,
        *,
        streams: list[str] | None = None,
        since: Time | None = None,
        until: Time | None = None,
        entity: str | None = None,
        confirm: bool = False,
    ) -> dict[str, Any]:
        """As `framelore forget`, and returns what its `--json` prints. Without `confirm`, nothing is deleted."""
        times = {key: str(time) for key, time in (("since", since), ("until", until)) if time is not None}
        body = {"streams": streams, "entity": entity, "confirm": confirm, **times}
        return self._portal.call(lambda: self._client.request("POST", "/api/forget", json=body)).json()

    async def _failures(self, request: dict[str, Any]) -> list[str]:
        failures = []
        async with aclosing(self._client.replay(request)) as reports:
            async for report in reports:
                if report.get("type") == "failure":
                    failures.append(report["error"])
                elif report.get("type") == "notice":
                    log.warning(f"{report['file']}: {report['text']}")
        return failures
