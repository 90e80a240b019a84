"""The official MCP client, against the daemon and against `framelore mcp`."""

import asyncio
import io
import json
import os
import subprocess
import sys
from base64 import b64decode
from contextlib import asynccontextmanager

import httpx2
import numpy as np
import pytest
from mcp import Client, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client
from PIL import Image

from framelore.config.settings import load_settings
from framelore.daemon.connect import connect
from framelore.daemon.mcp.results import MAX_IMAGE_SIDE, MAX_RESULT_CHARACTERS, image_result, page_result, result
from framelore.daemon.mcp.stdio import borrowing
from framelore.daemon.mcp.tools import STANDS_FOR, build_server
from framelore.memory.store.store import FolderLocked
from framelore.query.tools.catalogue import TOOLS
from tests.daemon.page.rig import daemon, workers
from tests.daemon.running import COMMAND, PATIENCE, eventually, pictures_in, serving
from tests.daemon.yard import ADMIN, READER, TOKENS, bearer, yard_data
from tests.needs import footage

CHANGES = {"add_watch", "switch_watch", "remove_watch"}


@asynccontextmanager
async def over_http(http, query="", token=None, **options):
    async with (
        httpx2.AsyncClient(headers=bearer(token) if token else {}, timeout=PATIENCE) as transport,
        Client(streamable_http_client(f"{http.base_url.join('/mcp')}{query}", http_client=transport), **options) as mcp,
    ):
        yield mcp


async def call(mcp, tool, /, **arguments):
    reply = await mcp.call_tool(tool, arguments)
    assert not reply.is_error, reply.content[0].text
    assert json.loads(reply.content[0].text) == reply.structured_content
    return reply.structured_content


async def refusal(mcp, tool, /, **arguments):
    reply = await mcp.call_tool(tool, arguments)
    assert reply.is_error
    return reply.content[0].text


async def look(mcp, **arguments):
    image, *rest = (await mcp.call_tool("frame", arguments)).content
    assert image.mime_type == "image/jpeg" and pictures_in(b64decode(image.data)) == 1
    return json.loads(rest[0].text) if rest else None


async def test_both_transports_answer_and_show_a_frame_and_serve_can_start_meanwhile(sample_data, real_workers):
    async def finds_the_cat(mcp):
        evidence = (await call(mcp, "ask", question="When did the cat appear?"))["evidence"][0]
        assert 13 <= evidence["offset"] <= 16
        await look(mcp, frame=evidence["frame"])

    faults = []

    async def on_message(message):
        if isinstance(message, Exception):
            faults.append(message)

    command = StdioServerParameters(
        command=str(COMMAND), args=["mcp", "--data", str(sample_data)], env=dict(os.environ)
    )
    async with Client(command, message_handler=on_message) as stdio:
        await finds_the_cat(stdio)
        async with serving(sample_data, real_workers, **TOKENS) as http, over_http(http, token=READER) as mcp:
            await finds_the_cat(mcp)
            await finds_the_cat(stdio)
            metrics = (await http.get("/metrics", headers=bearer(READER))).text
            assert 'framelore_questions_total{method="compute",status="answered"} 2.0' in metrics
    assert not faults, "something but the protocol was on stdout"


async def test_every_tool_over_http_and_changes_only_for_the_admin(tmp_path):
    data = await yard_data(tmp_path)
    async with daemon(data, **TOKENS) as http:
        async with over_http(http, token=ADMIN) as mcp:
            everything = {tool.name: tool for tool in (await mcp.list_tools()).tools}
            assert {name for name, tool in everything.items() if not tool.annotations.read_only_hint} == CHANGES
            assert [row["name"] for row in (await call(mcp, "streams"))["items"]] == ["yard"]
            answer = await call(mcp, "ask", question="When did a dog appear?", streams=[], since="", at=9)
            assert 1.5 <= answer["evidence"][0]["offset"] <= 3
            first = await call(mcp, "timeline", kinds=["sighting"], limit=1)
            second = await call(mcp, "timeline", kinds=["sighting"], cursor=first["next"])
            assert [round(row["offset"], -1) for row in first["items"] + second["items"]] == [0, 10]
            assert {row["label"] for row in (await call(mcp, "entities"))["items"]} == {"dog"}
            lines = {"path": {"points": [[0.5, 0], [0.5, 1]], "directions": ["west", "east"]}}
            await http.patch("/api/streams/yard", json={"lines": lines}, headers=bearer(ADMIN))
            counts = (await call(mcp, "crossings"))["items"]
            assert [(row["direction"], row["count"]) for row in counts] == [("west", 0), ("east", 2)]
            crossed = (await call(mcp, "timeline", kinds=["crossing"], until=10))["items"]
            assert [row["text"] for row in crossed] == ["dog_a crossed path (east)"]
            (said,) = (await call(mcp, "search", query="parcel", exact=True))["items"]
            await look(mcp, frame=said["frame"])
            assert (await look(mcp, stream="yard", at=4))["in_view"] == ["dog_a"]
            assert (await call(mcp, "try_watch", exact="parcel"))["total"] == 1
            assert "parcel" in (await call(mcp, "add_watch", name="post", exact="parcel"))["understood"]
            assert (await call(mcp, "switch_watch", name="post", enabled=False))["enabled"] is False

            assert "garden" in await refusal(mcp, "ask", question="Is there a dog?", streams=["garden"])
            assert "since" in await refusal(mcp, "timeline", since="teatime")
            assert "already" in await refusal(mcp, "add_watch", name="post", exact="parcel")
            assert "no such frame" in await refusal(mcp, "frame", frame="/api/frames/gone")
            for link in ("/api/export", "/api/frames/../export", "/api/frames/.."):
                assert "Give either" in await refusal(mcp, "frame", frame=link)
            assert "pattern" in await refusal(mcp, "remove_watch", name="../streams/yard")

        # As Home Assistant does it: the older handshake, and nothing but a URL.
        async with over_http(http, f"?token={READER}", mode="legacy") as mcp:
            assert {tool.name for tool in (await mcp.list_tools()).tools} == everything.keys() - CHANGES
            await refusal(mcp, "remove_watch", name="post")
            assert [row["name"] for row in (await call(mcp, "watches"))["items"]] == ["post"]
        for path, status in [("/mcp", 401), ("/mcp?token=wrong", 401), (f"/mcp?token={ADMIN}", 403)]:
            assert (await http.post(path, json={})).status_code == status
        assert (await http.get(f"/api/streams?token={READER}")).status_code == 401

        def remote(token):
            arguments = ["mcp", "--server", str(http.base_url)]
            return Client(StdioServerParameters(command=str(COMMAND), args=arguments, env={"FRAMELORE_TOKEN": token}))

        async with remote(READER) as mcp:
            assert "read-only" in await refusal(mcp, "remove_watch", name="post")
        async with over_http(http, token=ADMIN) as mcp:
            await call(mcp, "remove_watch", name="post")
            assert (await call(mcp, "watches"))["items"] == []


async def pictured(mcp, tool, /, **arguments):
    """The result, and the images that follow it."""
    reply = await mcp.call_tool(tool, arguments)
    assert not reply.is_error, reply.content[0].text
    images = [Image.open(io.BytesIO(b64decode(one.data))) for one in reply.content[1:]]
    assert len(images) == len(reply.structured_content.get("pictures", ()))
    return reply.structured_content, images


async def test_each_tool_of_the_agent_is_offered_once_with_all_its_arguments(tmp_path):
    assert sorted(name for own in STANDS_FOR.values() for name in own) == sorted(TOOLS)
    async with daemon(await yard_data(tmp_path), **TOKENS) as http, over_http(http, token=READER) as mcp:
        offered = {tool.name: tool.input_schema["properties"] for tool in (await mcp.list_tools()).tools}
        for name, own in STANDS_FOR.items():
            assert {"at", *(key for one in own for key in TOOLS[one].arguments.model_fields)} <= offered[name].keys()

        # Some assistants send a list as text, and empty values for what they don't mean.
        dogs, crops = await pictured(mcp, "tracks", labels='["dog"]', colour="", paths=False, zone=None)
        assert (dogs["summary"]["counts"]["dog"]["visits"], dogs["pictures"], len(crops)) == (2, [[1, 2]], 1)
        assert (await call(mcp, "tracks", labels=["dog"], at="0:09"))["total"] == 1
        assert (await call(mcp, "tracks", limit=1))["next"] == 1

        stretch, sheets = await pictured(mcp, "frame", stream="yard", since=2, until=5.5, sheet=True)
        assert [row["offset"] for row in stretch["items"]] == pytest.approx([2 + n / 2 for n in range(8)], abs=0.11)
        assert len(sheets) == 2
        _, (zoomed,) = await pictured(mcp, "frame", stream="yard", at=4, region=[0, 0, 0.25, 1])
        assert zoomed.height > zoomed.width

        assert (await call(mcp, "search", phrases=["parcel"]))["total"] == 1
        assert "score" in (await call(mcp, "search", query="parcel", kinds=[], picture=""))["items"][0]
        seen, shown = await pictured(mcp, "search", query="a dog", kinds=["frame"])
        assert seen["items"] and shown
        assert "parcel" in (await call(mcp, "timeline", of="transcript"))["items"][0]["text"]
        for name in STANDS_FOR["timeline"]:
            assert "total" in await call(mcp, "timeline", of=name, newest_first=True)
        history = (await call(mcp, "entities", name="dog_a"))["items"]
        assert [row["text"] for row in history if row["kind"] == "sighting"][:1] == ["dog_a"]

        assert "count: " in await refusal(mcp, "frame", since=0, count=65)
        assert "goes alone" in await refusal(mcp, "frame", frame=stretch["items"][0]["frame"], boxes=True)
        assert "`zone` is for one list" in await refusal(mcp, "timeline", kinds=["state"], zone="gate")
        assert "watch: unknown key" in await refusal(mcp, "timeline", of="states", watch="post")
        assert "phrases" in await refusal(mcp, "search", query="parcel", exact=True, at=4)
        assert "name: " in await refusal(mcp, "entities", at=4)


async def test_an_assistant_finds_an_animal_at_night_with_the_tools_alone(tmp_path, real_workers):
    """A small pale animal crosses from 1 to 6 s. Only the checks know that."""
    film, stages = footage("outside/driveway_pet_night.mp4"), {"stages": ["sightings", "key_frames"]}
    settings = load_settings(data=tmp_path / "data", defaults=stages)
    async with connect(settings, create=True, workers=real_workers) as client:
        reports = [report async for report in client.replay({"files": [str(film)]})]
    assert not [report for report in reports if report.get("type") == "failure"]

    async with (
        serving(settings.data, real_workers, "/healthz", defaults=stages, **TOKENS) as http,
        over_http(http, token=READER) as mcp,
    ):
        moved, crops = await pictured(mcp, "timeline", of="activity")
        found, _ = await pictured(mcp, "search", query="an animal", kinds=["frame"], limit=1)
        (animal,) = (row for row in moved["items"] if row["id"] == found["items"][0]["id"])
        assert crops and "animal" in animal["text"]
        assert 0.5 <= animal["offset"] <= 5.5 and animal["offset"] + animal["duration"] <= 8

        # Where it is said to be, the picture differs from the empty drive by far more than the night's noise.
        when, *box = animal["path"][0]
        _, (there,) = await pictured(mcp, "frame", since=when["time"], region=box)
        after = animal["offset"] + animal["duration"] + 2
        _, (gone, later) = await pictured(mcp, "frame", since=after, until=after + 1, count=2, region=box)
        change, noise = (np.abs(np.asarray(one, float) - np.asarray(gone)).mean() for one in (there, later))
        assert change > 3 * noise


async def test_a_call_just_after_the_daemon_has_stopped_opens_the_folder(tmp_path, monkeypatch):
    # The connection to the daemon is then still kept when the second call comes.
    monkeypatch.setattr("framelore.daemon.mcp.stdio.POLL_SECONDS", 3)
    data = await yard_data(tmp_path)
    async with borrowing(load_settings(data=data), workers()) as borrower:
        async with daemon(data), borrower.client() as client:
            assert not client.holds_folder
        async with borrower.client() as client:
            assert client.holds_folder


async def test_a_borrowed_folder_goes_to_whoever_wants_it_and_when_idle(tmp_path, monkeypatch):
    data = await yard_data(tmp_path)
    settings = load_settings(data=data)
    async with borrowing(settings, workers()) as borrower, Client(build_server(borrower.client, True)) as mcp:

        async def wanting():
            async with connect(settings, workers=workers()):
                with monkeypatch.context() as patch:
                    patch.setattr("framelore.daemon.mcp.stdio.WAIT_SECONDS", 0)
                    assert "in use" in await refusal(mcp, "streams")

        async with borrower.client() as client:
            command = asyncio.create_task(wanting())

            async def recalled():
                return not (data / "borrowed").exists()

            await eventually(recalled)
            assert (await client.request("GET", "/api/streams")).json()["items"] and not command.done()
        await command

        async def calling():
            while not started.is_set():
                await call(mcp, "streams")

        for _ in range(2):
            await call(mcp, "streams")
            started, busy = asyncio.Event(), asyncio.create_task(calling())
            async with daemon(data):
                started.set()
                await busy
                await call(mcp, "streams")

        await call(mcp, "streams")
        monkeypatch.setattr("framelore.daemon.mcp.stdio.IDLE_SECONDS", 0)
        monkeypatch.setattr("framelore.daemon.core.folder_lock._remove", lambda _: False)

        async def free():
            try:
                async with connect(settings, workers=workers()):
                    return True
            except FolderLocked:
                return False

        await eventually(free)


def test_a_signal_ends_the_command_while_stdin_is_open(tmp_path):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([COMMAND, "mcp", "--data", tmp_path], **pipes, bufsize=0) as process:
        process.stdin.write(b'{"jsonrpc": "2.0", "id": 1, "method": "ping"}\n')
        assert json.loads(process.stdout.readline())["id"] == 1
        process.terminate()
        assert process.wait(PATIENCE) == 0


def test_long_results_are_cut_and_paging_loses_nothing():
    rows = [{"id": number, "text": "word " * 5000, "sightings": [{"id": "x" * 30}] * 500} for number in range(100)]
    cursor, seen = 0, []
    while cursor is not None:
        reply = page_result({"items": rows[cursor:], "next": None}, cursor)
        assert len(reply.content[0].text) <= MAX_RESULT_CHARACTERS
        seen, cursor = seen + reply.structured_content["items"], reply.structured_content["next"]
    assert [(row["id"], row["sightings_in_all"]) for row in seen] == [(number, 500) for number in range(100)]

    unpaged = page_result({"items": rows, "next": None}, None, {"summary": {"groups": rows}, "total": 0})
    assert len(unpaged.content[0].text) <= MAX_RESULT_CHARACTERS
    assert unpaged.structured_content["items_in_all"] == 100 and "next" not in unpaged.structured_content

    answer = result({"answer": "None.", "value": 0, "rows": rows})
    assert len(answer.content[0].text) <= MAX_RESULT_CHARACTERS
    assert {"answer": "None.", "value": 0, "rows_in_all": 100}.items() <= answer.structured_content.items()

    Image.new("RGB", (4000, 2000)).save(large := io.BytesIO(), "JPEG")
    shown = image_result(large.getvalue(), {}).content[0]
    assert Image.open(io.BytesIO(b64decode(shown.data))).size == (MAX_IMAGE_SIDE, MAX_IMAGE_SIDE // 2)


def test_the_daemon_starts_without_the_sdk():
    check = "import sys, framelore.daemon.lifecycle, framelore.daemon.cli.commands; sys.exit('mcp' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", check]).returncode == 0
