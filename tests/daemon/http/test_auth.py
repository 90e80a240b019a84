"""Tokens, logins, other sites, and what a stream from the API may read."""

import asyncio
import json
import re
import time

import fastapi.routing
import pytest
import websockets
from starlette.exceptions import HTTPException

from framelore.config.errors import InputError
from framelore.config.settings import load_settings
from framelore.daemon.cli.parser import main
from framelore.daemon.core.rate_limit import caller_of
from framelore.daemon.core.signed_links import read_or_make_signer
from framelore.daemon.http.sessions import LOGIN_SECONDS, MAX_LOGINS, Logins
from framelore.daemon.http.tokens import TRIES, TRIES_OF_ALL, TRIES_SECONDS, Tokens
from framelore.daemon.serve import serve
from tests.daemon.page.rig import daemon
from tests.daemon.running import PATIENCE, eventually, pictures_in, socket_url
from tests.daemon.yard import ADMIN, READER, TOKENS, application, bearer, yard_data
from tests.ingest.films import H264, ffmpeg
from tests.servers.broadcasts import Site, redirect

OPEN = {"/", "/static/{name:path}", "/healthz", "/readyz", "/api/session"}
READING_POSTS = re.compile(r"/api/(ask|archive|search|watches/test|tools/.+)|/mcp")


async def socket_status(http, headers):
    try:
        async with websockets.connect(socket_url(http), additional_headers=headers) as socket:
            await socket.send('{"type": "subscribe"}')
            await socket.send('{"question": "Is there a dog?"}')
            while json.loads(await socket.recv())["type"] != "answer":
                pass
            return 101
    except websockets.InvalidStatus as refusal:
        return refusal.response.status_code


async def test_every_route_wants_a_token_and_the_read_only_one_changes_nothing(tmp_path):
    data = await yard_data(tmp_path)
    async with application(data) as (app, _):
        # The FastAPI that vLLM allows keeps its routes in one flat list.
        flat = getattr(fastapi.routing, "iter_route_contexts", iter)(app.routes)
        routes = [(method, one.path) for one in flat for method in getattr(one, "methods", None) or ["WS"]]
    assert {("WS", "/ws"), ("POST", "/mcp"), ("POST", "/api/replay"), ("PUT", "/api/uploads/{name}")} <= set(routes)

    async with daemon(data, **TOKENS) as http:
        cookies = (await http.post("/api/session", json={"token": READER})).cookies
        http.cookies.clear()
        login = {"Cookie": "; ".join(f"{name}={value}" for name, value in cookies.items())}

        async def status(method, path, headers):
            if method == "WS":
                return await socket_status(http, headers)
            body = {} if method in ("POST", "PATCH", "PUT") else None
            return (await http.request(method, re.sub(r"{.*?}", "yard", path), json=body, headers=headers)).status_code

        for method, path in routes:
            if path in OPEN:
                assert await status(method, path, {}) in (200, 204, 400, 404), (method, path)
                continue
            assert await status(method, path, {}) == 401, (method, path)
            reads = method in ("GET", "HEAD", "OPTIONS", "WS") or (method == "POST" and READING_POSTS.fullmatch(path))
            for reader in (bearer(READER), login):
                got = await status(method, path, reader)
                assert got not in (401, 403, 500) if reads else got == 403, (method, path, got)
            # A replay reads this machine's files, so it is for whoever has the data folder.
            got = await status(method, path, bearer(ADMIN))
            assert got == 403 if path == "/api/replay" else got not in (401, 403, 500), (method, path, got)


async def test_a_login_is_a_cookie_that_outlives_a_restart_but_not_a_logout_or_a_new_token(tmp_path):
    async def role(http, **options):
        return (await http.get("/api/session", **options)).json()["role"]

    async with application(tmp_path) as (_, http):
        assert (await http.get("/api/session")).json() == {"role": "admin", "login": False}
    async with application(tmp_path, **TOKENS) as (_, http):
        assert (await http.get("/api/session")).json() == {"role": None, "login": True}
        wrong = await http.post("/api/session", json={"token": "sesamé"})
        assert wrong.status_code == 401 and not wrong.cookies
        reply = await http.post("/api/session", json={"token": ADMIN})
        cookie, *rules = reply.headers["set-cookie"].split("; ")
        assert {"HttpOnly", "SameSite=strict"} <= set(rules) and "Secure" not in rules and ADMIN not in cookie
        assert cookie.partition("=")[2] not in (tmp_path / "logins.json").read_text()
        assert reply.json()["role"] == await role(http) == "admin"
        assert (await http.get("/api/streams", headers=bearer(cookie.partition("=")[2]))).status_code == 401
    async with application(tmp_path, token="changed") as (_, http):
        assert await role(http, headers={"Cookie": cookie}) is None
    async with application(tmp_path, **TOKENS) as (_, http):
        http.headers["Cookie"] = cookie
        assert await role(http) == "admin"
        assert await role(http, headers={"Host": "other.example"}) is None
        assert (await http.delete("/api/session")).status_code == 204
        assert await role(http) is None


async def test_a_logout_closes_the_websockets_of_that_login_alone(tmp_path):
    async def log_in():
        cookies = (await http.post("/api/session", json={"token": READER})).cookies
        http.cookies.clear()
        return {"Cookie": "; ".join(f"{name}={value}" for name, value in cookies.items())}

    async with daemon(tmp_path, **TOKENS) as http:
        leaving, staying = await log_in(), await log_in()
        async with (
            websockets.connect(socket_url(http), additional_headers=leaving) as left,
            websockets.connect(socket_url(http), additional_headers=staying) as stayed,
        ):
            await left.send('{"type": "subscribe"}')
            await http.delete("/api/session", headers=leaving)
            await asyncio.wait_for(left.wait_closed(), PATIENCE)
            assert (left.close_code, left.close_reason) == (1008, "The login has ended.")
            await stayed.send("{}")
            assert json.loads(await stayed.recv())["type"] == "answer"


async def test_logins_end_in_time_and_readers_push_out_no_admin(tmp_path, monkeypatch):
    monkeypatch.setattr("framelore.daemon.http.sessions.MAX_LOGINS", most := MAX_LOGINS // 50)
    now = [0.0]
    logins = Logins(tmp_path, {"admin": ADMIN, "reader": READER}, lambda: now[0])
    tickets = []
    for role in ["admin", *["reader"] * (most + 1)]:
        now[0] += 1
        tickets.append(await logins.begin(role, "host"))
    assert [await logins.role(ticket, "host") for ticket in tickets] == ["admin", None, *["reader"] * most]
    now[0] += LOGIN_SECONDS
    assert {await logins.role(ticket, "host") for ticket in tickets} == {None}


def test_guesses_are_slowed_and_the_owner_is_not_shut_out():
    now, long = [0.0], "a" * 32
    tokens = Tokens({"admin": ADMIN, "reader": long}, lambda: now[0])

    def check(token, caller):
        try:
            return tokens.check(token, caller)
        except HTTPException as refusal:
            return refusal.status_code

    assert [check(f"guess{n}", "stranger") for n in range(TRIES + 1)] == [401] * TRIES + [429]
    assert (check(ADMIN, "stranger"), check(long, "stranger"), check(ADMIN, "owner")) == (429, "reader", "admin")
    now[0] += TRIES_SECONDS / TRIES
    assert (check(ADMIN, "stranger"), check("again", "stranger"), check("more", "stranger")) == ("admin", 401, 429)

    assert [check("an old token", "owner") for _ in range(3 * TRIES)][-1] == 429
    assert check(ADMIN, "owner") == "admin"

    now[0] += TRIES_SECONDS
    assert [check("guess", f"address{n}") for n in range(2 * TRIES_OF_ALL)].count(401) == TRIES_OF_ALL
    assert (check(ADMIN, "owner"), check(ADMIN, "new"), check(long, "new")) == ("admin", 429, "reader")

    callers = [caller_of({"client": (one, 1)}) for one in ("2001:db8::1", "2001:db8::2", "::ffff:192.0.2.1")]
    assert callers == ["2001:db8::/64", "2001:db8::/64", "192.0.2.1"]


@pytest.mark.parametrize(("proxies", "other_client"), [({}, 200), ({"proxies": []}, 429)])
async def test_failed_tries_count_for_the_address_that_a_believed_proxy_names(tmp_path, proxies, other_client):
    async with daemon(tmp_path, **TOKENS, **proxies) as http:
        await http.post("/api/session", json={"token": ADMIN})
        stranger, other = ({"X-Forwarded-For": address} for address in ("192.0.2.1", "192.0.2.2"))
        for number in range(2 * TRIES):
            reply = await http.get("/metrics", headers=stranger | bearer(f"guess{number}"))
        assert reply.status_code == 429 and 0 < int(reply.headers["retry-after"]) <= TRIES_SECONDS / TRIES
        assert (await http.get("/api/streams", headers=stranger)).status_code == 200, "a login goes on"
        assert (await http.post("/api/session", json={"token": READER}, headers=other)).status_code == other_client


OTHER_SITES = [
    {"Origin": "https://example.com"},
    {"Origin": "http://127.0.0.1:1"},
    {"Origin": "null"},
    {"Origin": "http://["},
    {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "image"},
    {"Sec-Fetch-Site": "same-site", "Sec-Fetch-Dest": "iframe"},
]


@pytest.mark.parametrize("tokens", [{}, TOKENS])
async def test_pages_of_other_sites_are_refused_also_with_a_login(tmp_path, tokens):
    async with daemon(tmp_path, **tokens) as http:
        cookie = {"Cookie": (await http.post("/api/session", json={"token": ADMIN})).headers.get("set-cookie", "x")}
        for headers in OTHER_SITES:
            for method, path in [
                ("GET", "/api/streams"),
                ("POST", "/mcp"),
                ("POST", "/whip/a"),
                ("DELETE", "/api/session"),
            ]:
                assert (await http.request(method, path, headers=headers)).status_code == 403, (headers, path)
            assert await socket_status(http, headers | cookie) == 403
        own = {"Origin": str(http.base_url).rstrip("/")}
        assert await socket_status(http, own | cookie) == 101
        for headers in (own, {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"}):
            assert (await http.get("/api/streams", headers=headers)).status_code == 200


@pytest.mark.parametrize(
    ("flags", "taken", "refused"),
    [
        ({}, "localhost:1 127.0.0.1 [::1]:8420 a.localhost", "example.com localhost.example.com 192.0.2.1 nas ["),
        ({"host_names": ["Cams.example"]}, "cams.example:443 localhost", "example.com"),
        ({"host": "0.0.0.0", "no_token": True}, "192.0.2.1:8420 nas nas.local", "example.com 192.0.2.1.example.com"),
        (TOKENS, "cams.example localhost", ""),
        (TOKENS | {"host_names": ["cams.example"]}, "cams.example localhost", "example.com"),
    ],
)
async def test_a_name_that_a_stranger_could_point_here_is_refused(tmp_path, flags, taken, refused):
    async with application(tmp_path, **flags) as (_, http):
        for names, status in ((taken, 200), (refused, 403)):
            for name in names.split():
                reply = await http.get("/api/streams", headers={"Host": name} | bearer(ADMIN))
                assert reply.status_code == status, name


async def test_another_address_needs_a_token_or_the_waiver(tmp_path, monkeypatch, capsys):
    def listen(host, port):
        raise InputError("It would listen.")

    monkeypatch.setattr("framelore.daemon.serve._listen", listen)
    for flags, cause in [
        ({"host": "0.0.0.0"}, "needs a token"),
        ({"host": "::"}, "needs a token"),
        ({"host": ""}, "needs a token"),
        ({"read_token": READER}, "read_token"),
        ({"token": ADMIN, "read_token": ADMIN}, "read_token"),
        ({"host": "0.0.0.0", "token": ADMIN}, "would listen"),
        ({"host": "0.0.0.0", "no_token": True}, "would listen"),
        ({"host": "::1"}, "would listen"),
    ]:
        with pytest.raises(InputError, match=cause):
            await serve(load_settings(data=tmp_path, **flags), asyncio.Event())
    monkeypatch.setattr("framelore.daemon.cli.commands._on_signal", lambda _: None)
    monkeypatch.setattr("framelore.daemon.cli.commands.start_logging", lambda _: None)
    assert await asyncio.to_thread(main, ["serve", "--host", "0.0.0.0", "--data", str(tmp_path)]) == 2
    assert "FRAMELORE_NO_TOKEN" in capsys.readouterr().err


async def test_a_signed_link_opens_its_footage_from_any_site_and_nothing_else(tmp_path):
    data = await yard_data(tmp_path)
    async with application(data, **TOKENS) as (_, http):
        shown = (await http.get("/api/timeline?kind=sighting", headers=bearer(READER))).json()["items"][0]
        signer = read_or_make_signer(data, ADMIN)
        for link in (shown["frame"], shown["clip"]):
            signed = signer.sign(link, time.time() + 600)
            assert pictures_in((await http.get(signed, headers=OTHER_SITES[4])).content)
            assert (await http.get(signed.replace("yard", "door"))).status_code == 401
            assert (await http.get(f"/api/export?{signed.partition('?')[2]}")).status_code == 401
            assert "expired" in (await http.get(signer.sign(link, time.time() - 1))).json()["error"]
            assert (await http.get(signer.sign(link, 1), headers=bearer(READER))).status_code == 200


async def test_a_stream_from_the_api_reads_no_local_file_directly_or_through_a_playlist(tmp_path):
    ffmpeg("-f", "lavfi", "-i", "testsrc2=s=160x90:r=5", "-t", 2, *H264, private := tmp_path / "private.ts")
    (shared := tmp_path / "site").mkdir()
    (shared / "public.ts").write_bytes(private.read_bytes())

    def playlist(*lines):
        return "\n".join(["#EXTM3U", "#EXT-X-TARGETDURATION:2", *lines, "#EXT-X-ENDLIST", ""])

    uri = private.as_uri()
    lures = {
        "segment": playlist("#EXTINF:2,", uri),
        "path": playlist("#EXTINF:2,", str(private)),
        "nested": playlist("#EXTINF:2,", f"concat:{private}"),
        "map": playlist(f'#EXT-X-MAP:URI="{uri}"', "#EXTINF:2,", "public.ts"),
        "key": playlist(f'#EXT-X-KEY:METHOD=AES-128,URI="{uri}"', "#EXTINF:2,", "public.ts"),
        "variant": f"#EXTM3U\n#EXT-X-STREAM-INF:BANDWIDTH=1\n{uri}\n",
        "station": f"[playlist]\nFile1={uri}\n",
        "concat": f"ffconcat version 1.0\nfile '{uri}'\n",
        "moved": redirect(uri),
    }
    with Site(shared) as site:
        async with daemon(tmp_path / "data", defaults={"stages": ["sightings"]}) as http:
            good = site.url("good.m3u8", playlist("#EXTINF:2,", "public.ts"))
            local = [str(private), uri, uri.replace("file", "FILE"), f"concat:{private}", f"cache:{uri}", "/dev/null"]
            for fields in [
                *({"url": url} for url in local),
                *({"url": good, key: str(private)} for key in ("record_url", "subtitles", "ca_file")),
            ]:
                assert (await http.post("/api/streams", json={"name": "direct", **fields})).status_code == 400, fields
            urls = {"good": good} | {name: site.url(f"{name}.m3u8", lure) for name, lure in lures.items()}
            for name, url in urls.items():
                (await http.post("/api/streams", json={"name": name, "url": url})).raise_for_status()
            assert (await http.patch("/api/streams/good", json={"url": uri})).status_code == 400

            async def settled():
                rows = {row["name"]: row for row in (await http.get("/api/streams")).json()["items"]}
                return all(row["state"] == "ended" or row["error"] for row in rows.values())

            await eventually(settled)
    assert {path.parent.name for path in (tmp_path / "data").glob("clips/*/*")} == {"good"}
