"""The commands that set things up and take them away: streams, watches, modes, taught states, pins and `forget`."""

import asyncio
import re
import sys
from argparse import Namespace
from collections.abc import Callable
from contextlib import suppress
from typing import Any
from urllib.parse import quote

from framelore.config.errors import FrameloreError, InputError
from framelore.daemon.core.output import Printer, Row
from framelore.daemon.http.client import Client

Show = Callable[[Row, Callable[[Row], str]], None]


class AdminCommands:
    def __init__(self, args: Namespace, client: Client, printer: Printer, show: Show) -> None:
        self._args = args
        self._client = client
        self._printer = printer
        self._show = show

    async def streams(self) -> None:
        args, printer = self._args, self._printer
        if args.action == "list":
            return await self._list("/api/streams", printer.stream)
        if not args.name or (args.action == "add") != bool(args.url):
            raise InputError(f"Write: framelore streams {args.action} NAME{' URL' * (args.action == 'add')}")
        if args.action == "add":
            self._show(await self._send("POST", "/api/streams", name=args.name, url=args.url), printer.stream)
        elif args.action == "remove":
            await self._remove("streams", args.name, "is removed. Its memory stays.")
        else:
            change = {"kept" if args.action in ("keep", "release") else "paused": args.action in ("keep", "pause")}
            self._show(await self._send("PATCH", _path("streams", args.name), **change), printer.stream)

    async def watch(self) -> None:
        args, printer = self._args, self._printer
        if args.words and (args.on or args.off or args.remove):
            raise InputError("--on, --off and --remove take a watch's name, and no words.")
        if (args.since or args.until) and not args.test:
            raise InputError("--since and --until go with --test.")
        kind = "ask" if args.schedule else "exact" if args.exact else "when"
        fields = {kind: args.words, "schedule": args.schedule, "streams": args.stream, "hours": args.hours}
        fields |= {"cooldown_seconds": args.cooldown, "modes": args.mode, "updates": args.updates}
        fields = {key: value for key, value in fields.items() if value is not None}
        if args.remove:
            await self._remove("watches", args.remove, "is removed.")
        elif args.on or args.off:
            path = _path("watches", args.on or args.off)
            self._show(await self._send("PATCH", path, enabled=bool(args.on)), printer.watch)
        elif args.test:
            await self._backtest(fields)
        elif args.words:
            name = args.name or "-".join(re.findall(r"[a-z0-9]+", args.words.lower()))[:64] or "watch"
            self._show(await self._send("POST", "/api/watches", name=name, **fields), printer.watch)
        elif fields or args.name:
            raise InputError('Say what to watch for, as in: framelore watch "a person appears"')
        else:
            await self._list("/api/watches", printer.watch)

    async def mode(self) -> None:
        args, printer = self._args, self._printer
        if (args.name and (args.add or args.remove or args.history)) or (args.like and not args.add):
            raise InputError("Write: framelore mode [MODE | --add NAME [--like MODE] | --remove NAME | --history]")
        if args.history:
            await self._list("/api/mode/history", printer.past_mode)
        elif args.remove:
            await self._client.request("DELETE", f"/api/modes/{quote(args.remove, safe='')}")
            self._show({"name": args.remove, "removed": True}, lambda _: f"{args.remove} is removed.")
        elif args.add:
            self._show(await self._send("POST", "/api/modes", name=args.add, like=args.like), printer.mode)
        elif args.name is not None:
            self._show(await self._send("PUT", "/api/mode", mode=args.name), printer.mode)
        else:
            self._show((await self._client.request("GET", "/api/mode")).json(), printer.mode)

    async def teach(self) -> None:
        args = self._args
        if not args.stream:
            return await self._list("/api/states", self._printer.taught)
        if not args.zone or not (args.state or args.forget) or (args.forget and args.at):
            raise InputError("Write: framelore teach STREAM ZONE STATE [--at TIME], or STREAM ZONE [STATE] --forget")
        about = {"stream": args.stream, "zone": args.zone, "state": args.state}
        if args.forget:
            params = {"state": args.state} if args.state else {}
            await self._client.request("DELETE", _path("states", args.stream, args.zone), params=params)
            self._show(about | {"forgotten": True}, lambda _: "Forgotten.")
        else:
            moments = {"at": args.at} if args.at else {}
            self._show(await self._send("POST", "/api/states", **about, **moments), self._printer.taught)

    async def forget(self) -> None:
        args = self._args
        asked = {"streams": args.stream, "since": args.since, "until": args.until, "entity": args.entity}
        if not args.yes:
            preview = await self._send("POST", "/api/forget", **asked)
            if args.dry_run or not (preview["stretches"] or preview["records"]):
                return self._show(preview, self._printer.forgotten)
            print(self._printer.forgotten(preview), file=sys.stderr)
            if not sys.stdin.isatty():
                raise InputError("Nothing was deleted. Add --yes to forget this.")
            if not await _confirm("This can't be undone. Type yes to go on: "):
                raise FrameloreError("Nothing was deleted.")
        self._show(await self._send("POST", "/api/forget", confirm=True, **asked), self._printer.forgotten)

    async def pin(self) -> None:
        args = self._args
        if not (args.since or args.until or args.remove):
            async for row in self._client.rows("GET", "/api/pins", {}, None):
                if not args.stream or row["stream"] in args.stream:
                    self._show(row, self._printer.pin)
            return
        if not (args.since and args.until and len(args.stream or ()) == 1):
            raise InputError("Write: framelore pin --stream NAME --since TIME --until TIME [--remove]")
        stretch = {"stream": args.stream[0], "since": args.since, "until": args.until}
        if args.remove:
            await self._client.request("DELETE", "/api/pins", params=stretch)
            self._show(stretch | {"removed": True}, lambda _: "That video expires like any other.")
        else:
            self._show(await self._send("POST", "/api/pins", **stretch), self._printer.pin)

    async def _backtest(self, fields: dict[str, Any]) -> None:
        args = self._args
        if not (args.words or args.name):
            raise InputError("--test needs the words of a watch, or the --name of one.")
        tried = await self._send(
            "POST", "/api/watches/test", name=args.name, since=args.since, until=args.until, **fields
        )
        if not args.json:
            self._show(tried, self._printer.trial)
        for alert in tried["items"]:
            if alert["phase"] == "start":
                self._show(alert, self._printer.alert)

    async def _remove(self, kind: str, name: str, outcome: str) -> None:
        await self._client.request("DELETE", _path(kind, name))
        self._show({"name": name, "removed": True}, lambda _: f"{name} {outcome}")

    async def _list(self, path: str, as_text: Callable[[Row], str]) -> None:
        async for row in self._client.rows("GET", path, {}, None):
            self._show(row, as_text)

    async def _send(self, method: str, path: str, /, **body: Any) -> Row:
        return (await self._client.request(method, path, json=body)).json()


async def _confirm(prompt: str) -> bool:
    """Ctrl-C is a no. A thread that waited for the line would outlast it."""
    print(prompt, end="", file=sys.stderr, flush=True)
    loop, typed, line = asyncio.get_running_loop(), asyncio.Event(), b""
    loop.add_reader(sys.stdin, typed.set)
    try:
        with suppress(asyncio.CancelledError):
            await typed.wait()
            line = sys.stdin.buffer.readline()
    finally:
        loop.remove_reader(sys.stdin)
    if not line.endswith(b"\n"):
        print(file=sys.stderr)
    return line.strip().lower() == b"yes"


def _path(*parts: str) -> str:
    # A URL that stands where a name should would come back in the error, with its password.
    if not all(re.fullmatch(r"[^/\\]*[^/\\.][^/\\]*", part) for part in parts):
        raise InputError("A name has no '/' or '\\', and is more than dots.")
    return "/api/" + "/".join(map(quote, parts))
