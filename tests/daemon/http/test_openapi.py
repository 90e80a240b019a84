"""The OpenAPI document, held against the routes by schemathesis."""

import asyncio
import os
import socket
from contextlib import asynccontextmanager

import uvicorn

from framelore.config.settings import load_settings
from framelore.daemon.lifecycle import daemon_app
from framelore.daemon.service import open_service
from framelore.models.client import ModelError
from tests.daemon.page.rig import workers
from tests.daemon.running import COMMAND
from tests.daemon.yard import ADMIN, TOKENS, application, yard_data

EXAMPLES = os.environ.get("TEST_FUZZ_EXAMPLES")
"""For each route, in a longer run with new random values."""
CHECKS = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"
# Without names that exist, nearly every request would end at a 404.
CONFIG = """
hooks = "hooks.py"
[dictionaries.names]
values = ["yard", "post", "dog_a"]
[dictionaries.times]
values = ["0", "4", "1e300", "0001-01-01T00:00:00+14:00", "9999-12-31T23:59:59-14:00"]
[parameters]
"path.name" = { dictionary = "names", probability = 0.6 }
"path.entity" = { dictionary = "names", probability = 0.6 }
"query.since" = { dictionary = "times", probability = 0.8 }
"query.until" = { dictionary = "times", probability = 0.8 }
"query.at" = { dictionary = "times", probability = 0.8 }
"""
HOOKS = """
import schemathesis
schemathesis.serializer.alias(["application/sdp", "application/trickle-ice-sdpfrag"], "text/plain")
"""


class NoModels:
    async def run(self, call):
        raise ModelError(f"this test has no {call.skill}")


@asynccontextmanager
async def without_streams(data):
    """The routes on loopback. The registry is never started, so a stream that is added is stored, and not dialled."""
    models = workers()
    models.otherwise = NoModels()
    async with open_service(load_settings(data=data, **TOKENS), models) as service:
        await service.watches.add("post", {"exact": "parcel"})
        server = uvicorn.Server(uvicorn.Config(daemon_app(service, "key"), log_config=None, lifespan="off"))
        with socket.create_server(("127.0.0.1", 0)) as listener:
            running = asyncio.create_task(server.serve([listener]))
            try:
                yield f"http://127.0.0.1:{listener.getsockname()[1]}"
            finally:
                server.should_exit = True
                await running
        assert not service.live


async def test_schemathesis_finds_no_500_and_no_reply_that_is_not_described(tmp_path):
    data = await yard_data(tmp_path)
    (tmp_path / "schemathesis.toml").write_text(CONFIG)
    (tmp_path / "hooks.py").write_text(HOOKS)
    quick = ["-n", "8", "--phases", "fuzzing", "--generation-deterministic"]
    async with without_streams(data) as url:
        options = ["-c", CHECKS, "-H", f"Authorization: Bearer {ADMIN}", "--max-redirects", "0", "--no-shrink"]
        fuzzer = await asyncio.create_subprocess_exec(
            *[COMMAND.with_name("schemathesis"), "run", f"{url}/openapi.json", *options],
            *["--suppress-health-check", "all", "--request-timeout", "120", *(["-n", EXAMPLES] if EXAMPLES else quick)],
            stdout=asyncio.subprocess.PIPE,
            cwd=tmp_path,
        )
        print(report := (await fuzzer.communicate())[0].decode())
    assert fuzzer.returncode == 0 and "passed" in report


async def test_half_a_character_in_a_stream_is_refused(tmp_path):
    async with application(tmp_path) as (_, http):
        for body in (rb'"url": "whip://\ud800"', rb'"url": "whip://", "vocabulary": ["\ud800"]'):
            options = {"content": b'{"name": "a", %s}' % body, "headers": {"Content-Type": "application/json"}}
            reply = await http.post("/api/streams", **options)
            assert reply.status_code == 400 and "Unicode" in reply.json()["error"]


def _takes(operation):
    body = operation.get("requestBody", {}).get("content", {}).get("application/json", {}).get("schema", {})
    return {*(one["name"] for one in operation.get("parameters", [])), *body.get("properties", ())}


async def test_every_reply_is_typed_and_every_list_has_pages(tmp_path):
    data = await yard_data(tmp_path)
    async with application(data) as (_, http):
        document = (await http.get("/openapi.json")).json()
        schemas = document["components"]["schemas"]

        def resolved(schema):
            return schemas[schema["$ref"].rpartition("/")[2]] if "$ref" in schema else schema

        for path, operations in document["paths"].items():
            for method, operation in operations.items():
                responses = operation["responses"]
                assert ("422" in responses) == (path.startswith("/whip/") and method != "delete"), path
                assert bool(operation["security"]) == (path not in ("/healthz", "/readyz", "/api/session"))
                for status, response in responses.items():
                    if body := response.get("content", {}).get("application/json"):
                        fields = resolved(body["schema"])["properties"]
                        assert "error" in fields or status < "400"
                        if "items" in fields:
                            assert resolved(fields["items"]["items"])["properties"]
                            paged = {"cursor", "limit"} <= _takes(operation) or path == "/api/tools/frames"
                            assert paged or fields["next"].get("type") == "null", path

        for name in "abc":
            await http.post("/api/watches", json={"name": name, "exact": "parcel"})
            await http.post("/api/streams", json={"name": name, "url": "whip://"})
        for path in ("/api/watches", "/api/streams"):
            first = (await http.get(path, params={"limit": 2})).json()
            rest = (await http.get(path, params={"cursor": first["next"]})).json()
            assert [row["name"] for row in first["items"] + rest["items"]][:3] == ["a", "b", "c"]
            assert len(first["items"]) == 2 and rest["next"] is None

        prefixed = await http.get("/openapi.json", headers={"X-Forwarded-Prefix": "/cams"})
        assert prefixed.json()["servers"] == [{"url": "/cams"}]
