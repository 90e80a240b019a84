"""Pulling from mediamtx, with scripted models."""

import asyncio
import re
import time

import pytest

from tests.daemon.running import eventually
from tests.daemon.streams.webrtc.rig import WhepServer, metric, only_loopback, reaches, recorded, row, scripted_daemon
from tests.ingest.films import H264, film
from tests.needs import free_port
from tests.servers.mediamtx import USER

__all__ = ["only_loopback"]
pytestmark = pytest.mark.usefixtures("only_loopback")

PASSWORD = "hunter2@#!"


async def fails_with(http, name, cause):
    async def said():
        return cause in ((await row(http, name))["error"] or "")

    await eventually(said)


@pytest.mark.real
async def test_streams_are_pulled_through_stalls_and_deaths_and_no_password_shows(tmp_path, capfd, caplog):
    both = film(tmp_path / "both.mkv", 20, *H264, "-bf", 0, "-c:a", "libopus", "-ar", 48_000)
    with WhepServer(tmp_path / "plain", PASSWORD) as plain, WhepServer(tmp_path / "tls", encrypted=True) as tls:
        for path, left_out in [("both", []), ("picture", ["-an"]), ("sound", ["-vn"])]:
            plain.publish(both, path, loop=True, codecs=["-c", "copy", *left_out])
        tls.publish(both, loop=True)
        bearer = {"Authorization": f"Bearer {USER}:{PASSWORD}"}
        working = {
            "both": ({"url": plain.whep("both")}, {"video", "audio"}),
            "picture": ({"url": plain.whep("picture", login=""), "headers": bearer}, {"video"}),
            "sound": ({"url": plain.whep("sound")}, {"audio"}),
            "tls": ({"url": tls.whep("camera"), "ca_file": tls.authority}, {"video", "audio"}),
        }
        failing = {
            "locked": (plain.whep("both", login=f"{USER}:hunter2x@") + "?key=hunter2", "password"),
            "missing": (plain.whep("missing"), "404"),
            "untrusted": (tls.whep("camera"), "ca_file"),
            "plain": (plain.whep("both").replace("whep:", "wheps:"), "does not speak TLS"),
            "off": (f"whep://{USER}:hunter2@127.0.0.1:{free_port()}/whep", "refused"),
            "mistyped": ("whep://user:hunter2", "write whep://"),
        }
        streams = {name: given for name, (given, _) in working.items()}
        streams |= {name: {"url": url} for name, (url, _) in failing.items()}
        async with scripted_daemon(tmp_path / "data", streams=streams) as http:
            began = time.time()
            for name, (_, kinds) in working.items():
                assert (await recorded(http, name, began, 2, "video" in kinds))[1] == kinds
            for name, (_, cause) in failing.items():
                await fails_with(http, name, cause)

            plain.stop()
            tls.freeze()
            await fails_with(http, "both", "refused")
            await reaches(http, "tls", "down")
            tls.thaw()
            await asyncio.to_thread(plain.start)
            await asyncio.to_thread(plain.publish, both, "both", loop=True)
            began = time.time()
            for name in ("both", "tls"):
                await reaches(http, name, "live")
                assert (await recorded(http, name, began, 1))[0]
                assert await metric(http, "framelore_stream_outages_total", stream=name) >= 1
            shown = (await http.get("/api/streams")).text + (await http.get("/metrics")).text
    logged = "".join(capfd.readouterr()) + caplog.text
    assert not re.search("no picture is coming.*stream=sound|no sound is coming.*stream=picture", logged)
    assert "refused the password" in logged and "hunter2" not in shown + logged and "Traceback" not in logged


async def test_secrets_do_not_follow_a_redirect_to_another_server_and_a_session_is_deleted(tmp_path):
    requests = []

    def server(name, reply):
        async def handle(reader, writer):
            head = (await reader.readuntil(b"\r\n\r\n")).decode().lower()
            if head.startswith("post"):
                await reader.readexactly(int(head.partition("content-length: ")[2].split()[0]))
            requests.append((name, *head.split()[:2], "authorization" in head, "x-key" in head))
            writer.write(f"HTTP/1.1 {reply}\r\nContent-Length: 5\r\nConnection: close\r\n\r\nhello".encode())
            writer.close()

        return asyncio.start_server(handle, "127.0.0.1", 0)

    async with await server("other", "201 Created\r\nLocation: sessions/1") as other:
        onward = f"307 Moved\r\nLocation: http://127.0.0.1:{other.sockets[0].getsockname()[1]}/edge/whep"
        async with await server("named", onward) as named:
            url = f"whep://user:hunter2@127.0.0.1:{named.sockets[0].getsockname()[1]}/whep"
            async with scripted_daemon(tmp_path, streams={"far": {"url": url, "headers": {"X-Key": "k"}}}) as http:
                await fails_with(http, "far", "answer can't be used: it is not SDP")
    assert requests[:3] == [
        ("named", "post", "/whep", True, True),
        ("other", "post", "/edge/whep", False, False),
        ("other", "delete", "/edge/sessions/1", False, False),
    ]
