"""SRT listeners that strangers could reach. Those that do listen are in a network of their own."""

import asyncio
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from framelore.config.errors import InputError
from framelore.config.settings import load_settings
from framelore.daemon.cli.parser import main
from framelore.daemon.core.open_listeners import check_listener
from tests.daemon.page.rig import daemon
from tests.daemon.running import eventually, states
from tests.daemon.yard import application
from tests.ingest.films import H264, film
from tests.needs import ROOT, program

OPEN = "srt://0.0.0.0:9000?mode=listener"
PASSPHRASE = "&passphrase=a-long-phrase"


@pytest.mark.parametrize(
    ("url", "flags", "refused"),
    [
        (OPEN, {}, True),
        (OPEN, {"token": "sesame"}, True),
        (f"{OPEN}&passphrase=", {}, True),
        (f"{OPEN}{PASSPHRASE}&passphrase=", {}, True),
        ("SRT:// :9000?mode=%6cistener ", {}, True),
        ("srt://[::]:9000?streamid=#!::a&mode=listener", {}, True),
        ("srt://nas.example:9000?mode=listener", {}, True),
        (OPEN, {"no_token": True}, False),
        (OPEN + PASSPHRASE, {}, False),
        ("srt://127.0.0.1:9000?mode=listener", {}, False),
        ("srt://[::1]:9000?mode=listener", {}, False),
        ("srt://localhost:9000?mode=listener", {}, False),
        ("srt://192.0.2.1:9000", {}, False),
    ],
)
def test_off_loopback_a_listener_needs_a_passphrase_or_the_waiver(url, flags, refused):
    settings = load_settings(streams={"tv": {"url": url}}, **flags)
    if refused:
        with pytest.raises(InputError, match=r"needs a passphrase.*FRAMELORE_NO_TOKEN"):
            check_listener("url", settings.stream("tv").url, settings)
    else:
        check_listener("url", settings.stream("tv").url, settings)


def test_serve_does_not_start_with_one_from_its_settings_or_its_command_line(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr("framelore.daemon.serve._listen", lambda *_: pytest.fail("it started"))
    (settings := tmp_path / "settings.toml").write_text(f'[streams.tv]\nurl = "{OPEN}"\n')
    for given in (["-c", str(settings)], [f"tv={OPEN}"]):
        assert main(["serve", "--data", str(tmp_path / "data"), *given]) == 2
        assert "streams.tv.url: others may reach" in capsys.readouterr().err


async def test_one_can_be_neither_added_nor_changed_to(tmp_path):
    async with application(tmp_path / "data") as (_, http):
        assert (await http.post("/api/streams", json={"name": "tv", "url": OPEN})).status_code == 400
        assert (await http.post("/api/streams", json={"name": "tv", "url": OPEN + PASSPHRASE})).status_code == 201
        assert "needs a passphrase" in (await http.patch("/api/streams/tv", json={"url": OPEN})).text


def test_one_that_was_stored_stays_down_until_it_has_a_passphrase_which_callers_must_know(tmp_path):
    alone = [program("unshare"), "--net", *([] if os.geteuid() == 0 else ["--map-root-user"])]
    story = [sys.executable, "-m", __name__, tmp_path / "data", film(tmp_path / "show.ts", 4, *H264, sound=False)]
    command = [*alone, "sh", "-c", f'{program("ip")} link set lo up && exec "$@"', "-", *story]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, timeout=400)
    assert done.returncode == 0, done.stdout + done.stderr


async def story(data, show):
    async def is_let_in(query=""):
        url = f"srt://127.0.0.1:9000?connect_timeout=1000{query}"
        command = ["-v", "quiet", "-nostdin", "-i", show, "-c", "copy", "-f", "mpegts", url]
        return await (await asyncio.create_subprocess_exec(program("ffmpeg"), *command)).wait() == 0

    async def listens():
        return ":2328 " in Path("/proc/self/net/udp").read_text()

    async def down():
        return (await states(http))["tv"] == "down"

    async with application(data):
        (data / "streams.json").write_text(json.dumps({"added": {"tv": {"url": OPEN}}, "paused": {}}))
    async with daemon(data) as http:
        await eventually(down)
        assert "needs a passphrase" in (await http.get("/api/streams")).json()["items"][0]["error"]
        assert 'framelore_stream_up{stream="tv"} 0.0' in (await http.get("/metrics")).text
        assert not await listens()
        (await http.patch("/api/streams/tv", json={"url": OPEN + PASSPHRASE})).raise_for_status()
        await eventually(listens)
        assert not await is_let_in()
        await eventually(lambda: is_let_in(PASSPHRASE))


if __name__ == "__main__":
    asyncio.run(story(*map(Path, sys.argv[1:])))
