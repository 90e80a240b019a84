"""What each command does."""

import asyncio
import json
import logging
import signal
import sqlite3
import sys
from argparse import Namespace
from collections.abc import AsyncIterator, Callable
from contextlib import aclosing, closing, suppress
from dataclasses import asdict
from datetime import datetime
from functools import partial
from typing import Any
from urllib.parse import quote
from zoneinfo import ZoneInfo

from tqdm import tqdm

from framelore.config.errors import FrameloreError, InputError
from framelore.config.settings import Settings
from framelore.daemon.cli.admin_commands import AdminCommands
from framelore.daemon.cli.clip import save_clips
from framelore.daemon.cli.model_flags import check_model, settings_of
from framelore.daemon.cli.progress import ReplayProgress
from framelore.daemon.cli.time_flags import resolve_times
from framelore.daemon.connect import connect
from framelore.daemon.core.logs import start_logging
from framelore.daemon.core.output import CSV_COLUMNS, Printer, Row, csv_line, sanitize, sanitize_lines
from framelore.daemon.core.parsing import BadMessage, read_question_file, to_question
from framelore.daemon.http.client import Client

RANKED_RESULTS = 10


def run(args: Namespace) -> int:
    start_logging(logging.INFO if args.command == "serve" else logging.WARNING)
    if args.command == "serve":
        return asyncio.run(_serve(args))
    settings = settings_of(args)
    if args.command in ("models", "doctor"):
        from framelore.memory.store.folder import with_own_embedders

        # Neither needs the folder, and doctor says what is wrong with it.
        with suppress(FrameloreError, OSError, sqlite3.Error):
            settings = with_own_embedders(settings.data, settings)
    if args.command == "models":
        from framelore.models.workers.prefetch import fetch_models

        fetch_models(settings.models, settings.served)
        return 0
    try:
        own = {"eval": _evaluate, "doctor": _doctor, "mcp": _mcp}
        return asyncio.run(own.get(args.command, _use_memory)(args, settings))
    except asyncio.CancelledError:
        raise FrameloreError("Stopped. What was done so far is stored.") from None


async def _serve(args: Namespace) -> int:
    stop = asyncio.Event()
    _on_signal(stop.set)
    from framelore.daemon.core.stream_names import named_sources
    from framelore.daemon.serve import serve

    flags = {"host": args.host, "port": args.port, "mqtt": {"url": args.mqtt}, "streams": named_sources(args.sources)}
    settings = settings_of(args, **flags)
    await check_model(args, settings)
    await serve(settings, stop)
    return 0


async def _evaluate(args: Namespace, settings: Settings) -> int:
    _cancel_on_signal()
    from framelore.daemon.cli.evaluate import Evaluation, evaluate

    await check_model(args, settings)
    flags = {key: value for key, value in vars(args).items() if key not in ("command", "config", "model_url", "model")}
    return await evaluate(Evaluation(**flags), settings)


async def _doctor(args: Namespace, settings: Settings) -> int:
    _cancel_on_signal()
    from framelore.daemon.cli.doctor.checks import run_checks

    failed = False
    async for finding in run_checks(settings, args.url):
        _show(args, asdict(finding), Printer(settings.timezone).finding)
        failed |= finding.status == "failed"
    return int(failed)


async def _mcp(args: Namespace, settings: Settings) -> int:
    _cancel_on_signal()
    from framelore.daemon.mcp.stdio import serve_stdio

    await serve_stdio(settings, args.server)
    return 0


async def _use_memory(args: Namespace, settings: Settings) -> int:
    _cancel_on_signal()
    create = args.command == "replay" or (args.command == "streams" and args.action == "add")
    async with connect(settings, getattr(args, "server", None), create) as client:
        if not client.holds_folder and (getattr(args, "model_url", None) or getattr(args, "model", None)):
            raise InputError("A daemon has this memory, and uses its own model. Give --model-url and --model to serve.")
        await check_model(args, settings)
        streams = [stream async for stream in client.rows("GET", "/api/streams", {}, None)]
        zone = _zone_of(settings, streams)
        printer = Printer(zone, (one["name"] for one in streams if one["live"] or one.get("dated")))
        resolve_times(args, datetime.now(zone), streams)
        commands = Commands(args, settings, client, printer)
        control = AdminCommands(args, client, printer, partial(_show, args))
        return await getattr(control if hasattr(control, args.command) else commands, args.command)() or 0


def _zone_of(settings: Settings, streams: list[Row]) -> ZoneInfo:
    """The daemon's, so that a time means the same in a flag as in an answer, unless the command was given its own."""
    if streams and "timezone" not in settings.model_fields_set:
        # A machine's zone may have no name.
        with suppress(KeyError, ValueError):
            return ZoneInfo(streams[0]["timezone"])
    return settings.timezone


def _show(args: Namespace, row: Row, as_text: Callable[[Row], str]) -> None:
    tqdm.write(json.dumps(row) if args.json else sanitize_lines(as_text(row)), file=sys.stdout)
    sys.stdout.flush()


def _warn(text: str) -> None:
    tqdm.write(f"framelore: {sanitize(text)}", file=sys.stderr)


def _cancel_on_signal() -> None:
    if task := asyncio.current_task():
        # Only once, so that a second signal doesn't cut the cleanup short.
        _on_signal(lambda: task.cancelling() or task.cancel())


def _on_signal(act: Callable[[], object]) -> None:
    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, act)


class Commands:
    """The commands that use a memory. Each may return an exit code."""

    def __init__(self, args: Namespace, settings: Settings, client: Client, printer: Printer) -> None:
        self._args = args
        self._settings = settings
        self._client = client
        self._printer = printer
        self._show = partial(_show, args)

    async def replay(self) -> int:
        args = self._args
        rows = [to_question({"question": text}) for text in args.ask] + (
            read_question_file(args.questions) if args.questions else []
        )
        faults = [row for row in rows if isinstance(row, BadMessage)]
        questions = [row.model_dump(mode="json") for row in rows if not isinstance(row, BadMessage)]
        request = {
            "files": [str(file.absolute()) for file in args.files],
            "name": args.name,
            "speed": args.speed,
            "start": args.start,
            "time_from": args.time_from,
            "frame_rate": args.frame_rate,
            "sound_track": args.sound_track,
            "questions": [row | {"explain": row["explain"] or args.explain} for row in questions],
        }
        codes = [self._answered(fault.answer().model_dump(mode="json"), with_question=True) for fault in faults]
        with closing(ReplayProgress()) as progress:
            async with aclosing(self._client.replay(request)) as reports:
                async for report in reports:
                    match report.get("type"):
                        case "progress":
                            progress.show(report["file"], report["seconds"], report["total"])
                        case "failure":
                            progress.close()
                            _warn(report["error"])
                            codes.append(2)
                        case "notice":
                            _warn(f"{report['file']}: {report['text']}")
                        case _:
                            codes.append(self._answered(report, with_question=True))
        return max(codes, default=0)

    async def ask(self) -> int:
        fields = {
            key: getattr(self._args, key)
            for key in ("id", "question", "at", "since", "until", "method", "conversation", "explain")
        }
        question = to_question(fields | {"streams": self._args.stream, "options": self._args.option})
        response = await self._client.request("POST", "/api/ask", content=question.model_dump_json())
        return self._answered(response.json())

    async def timeline(self) -> None:
        await self._list(self._rows("/api/timeline", kind=self._args.kind), self._printer.item)

    async def crossings(self) -> None:
        rows = [row async for row in self._rows("/api/crossings")]
        for row in rows:
            self._show(row, self._printer.crossings)
        if not rows:
            _warn("There is nothing to count. Give a stream `lines` or `zones` in the settings.")

    async def entities(self) -> None:
        await self._list(self._rows("/api/entities", mentioned=self._args.mentioned), self._printer.entity)

    async def search(self) -> None:
        args = self._args
        if args.csv and args.json:
            raise InputError("Give --csv or --json, not both.")
        most = args.limit or (None if args.exact else RANKED_RESULTS)
        links = {"whole_links": True} if args.csv else {}
        if args.picture:
            example = await self._example()
            rows = self._client.rows("POST", "/api/search", self._window() | links, most, content=example)
        else:
            rows = self._rows("/api/search", most, q=args.words, exact=args.exact, **links)
        if args.csv:
            print(csv_line(CSV_COLUMNS))
        await self._list(
            rows, (lambda row: csv_line(row[key] for key in CSV_COLUMNS)) if args.csv else self._printer.item
        )

    async def clip(self) -> None:
        example = await self._example() if self._args.picture else None
        self._show(await save_clips(self._args, self._client, example), self._printer.saved)

    async def export(self) -> None:
        if self._args.json and self._args.format != "jsonl":
            raise InputError("--json goes with --format jsonl only.")
        params = {key: value for key, value in self._window().items() if value} | {"format": self._args.format}
        sys.stdout.write(sanitize_lines((await self._client.request("GET", "/api/export", params=params)).text))

    async def name(self) -> None:
        await self._correct("PATCH", f"/api/entities/{quote(self._args.entity, safe='')}", name=self._args.name)

    async def merge(self) -> None:
        await self._correct("POST", f"/api/entities/{quote(self._args.entity, safe='')}/merge", into=self._args.into)

    async def split(self) -> None:
        await self._correct("POST", "/api/entities", sightings=self._args.sightings)

    async def wrong(self) -> None:
        await self._client.request("DELETE", f"/api/sightings/{quote(self._args.sighting, safe='')}")
        self._show({"id": self._args.sighting, "wrong": True}, lambda row: f"{row['id']} no longer counts.")

    async def _correct(self, method: str, path: str, **body: Any) -> None:
        entity = (await self._client.request(method, path, json=body)).json()
        self._show(entity, lambda row: row["name"] + (f' is "{row["taught_name"]}"' if row["taught_name"] else ""))

    async def _example(self) -> bytes:
        if self._args.exact:
            raise InputError("--exact finds words, not pictures.")
        try:
            return await asyncio.to_thread(self._args.picture.read_bytes)
        except OSError as error:
            raise InputError(f"{self._args.picture}: {error.strerror}.") from None

    def _window(self) -> dict[str, Any]:
        return {key: getattr(self._args, key) for key in ("stream", "since", "until")}

    def _rows(self, path: str, most: int | None = None, **params: Any) -> AsyncIterator[Row]:
        return self._client.rows("GET", path, self._window() | params, most)

    async def _list(self, rows: AsyncIterator[Row], as_text: Callable[[Row], str]) -> None:
        async for row in rows:
            self._show(row, as_text)

    def _answered(self, answer: Row, with_question: bool = False) -> int:
        if answer["status"] == "error":
            _warn(answer["error"])
        if self._args.json or answer["status"] != "error":
            self._show(answer, lambda row: self._printer.answer(row, with_question))
        return 0 if answer["status"] != "error" else 2 if answer["bad_input"] else 1
