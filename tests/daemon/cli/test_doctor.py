import asyncio
import json
import shutil
import time
from contextlib import aclosing

import pytest

from framelore.config.mqtt import MqttSettings
from framelore.config.served import EndpointSettings
from framelore.config.settings import load_settings
from framelore.config.streams import StreamSettings
from framelore.daemon.cli.doctor import broker, source
from framelore.daemon.cli.doctor.machine import check_disk
from framelore.daemon.cli.doctor.model_server import check_server
from framelore.daemon.cli.doctor.source import check_source
from framelore.daemon.streams.webrtc import WebRtc
from framelore.ingest.sources.registry import find_source
from framelore.models.client import ModelError
from framelore.models.served.openai_chat import OpenAIChat
from framelore.models.skills import Box, Detection
from tests.daemon.running import framelore
from tests.daemon.streams.webrtc.rig import WhepServer, only_loopback
from tests.ingest.films import H264, ffmpeg, film
from tests.models.served.chat_server import ChatServer, Response, saying
from tests.needs import footage, free_port
from tests.scripted import scripted_models
from tests.servers.broadcasts import LivePlaylist, MjpegCamera, Site, Station, cut
from tests.servers.mediamtx import MediaMtx
from tests.servers.mosquitto import Mosquitto

__all__ = ["only_loopback"]

RED, PROSE = saying('{"colour": "red"}'), saying("It is green.")
WHOLE = saying("", "length", tokens=(7000, 1))


async def examined(**settings):
    settings = EndpointSettings(**settings)
    chat = OpenAIChat(settings, time.time)
    try:
        return {finding.check: finding async for finding in check_server("served", settings, chat)}
    finally:
        await chat.close()


@pytest.mark.parametrize(
    ("script", "check", "status", "advice"),
    [
        ([PROSE, RED, RED, RED, WHOLE], "served schema", "warning", "structured output"),
        ([PROSE, PROSE, RED, RED, WHOLE], "served schema", "failed", "vLLM"),
        ([RED, RED, Response(500, "no projector"), WHOLE], "served images", "failed", "--mmproj"),
        ([RED, RED, RED, Response(400, "at most 1 image"), WHOLE], "served images", "failed", "Lower images"),
        ([RED, RED, saying('{"colour": "red"}', tokens=(975, 5)), RED, WHOLE], "served images", "warning", "875"),
        ([RED, RED, saying('{"colour": "blue"}'), RED, WHOLE], "served images", "warning", "vision"),
        ([RED, RED, RED, RED, Response(400, "too long")], "served context", "failed", "context_tokens"),
        ([RED, RED, RED, RED, saying("", tokens=(4096, 1))], "served context", "failed", "silently cut"),
        ([Response(401, "bad key sesame")], "served", "failed", "api_key"),
    ],
)
async def test_each_fault_of_a_model_server_is_named_with_its_remedy(script, check, status, advice):
    async with ChatServer(*script) as server:
        findings = await examined(url=server.url, api_key="sesame")
    assert {key: finding.status for key, finding in findings.items() if finding.status != "ok"} == {check: status}
    assert advice in findings[check].text and "sesame" not in findings[check].text


@pytest.mark.thorough
async def test_a_real_server_passes(llama_server):
    findings = await examined(**llama_server | {"context_tokens": 512, "images": 1, "image_side": 64})
    assert findings["served schema"].status == findings["served context"].status == "ok"
    assert findings["served images"].status != "failed"


@pytest.mark.real
async def test_the_broker_is_tried_with_a_message(tmp_path, monkeypatch):
    (rules := tmp_path / "acl").write_text("topic readwrite framelore/#\n")
    with Mosquitto(tmp_path, "allow_anonymous true", f"acl_file {rules}") as server:
        assert (await broker.check_broker(MqttSettings(url=server.url))).status == "ok"
        monkeypatch.setattr(broker, "ECHO_SECONDS", 0.5)
        assert "access list" in (await broker.check_broker(MqttSettings(url=server.url, prefix="other"))).text
    assert "mqtt.url" in (await broker.check_broker(MqttSettings(url=server.url))).text


def test_the_disk_is_held_against_what_the_clips_may_take(tmp_path):
    def checked(data, max_bytes=1):
        return check_disk(load_settings(data=data, defaults={"clips": {"max_bytes": max_bytes}}), ["door", "yard"])

    assert checked(tmp_path / "new").status == "ok" and not (tmp_path / "new").exists()
    assert "clips.max_bytes" in checked(tmp_path / "new", shutil.disk_usage(tmp_path).free // 2).text
    (tmp_path / "holiday.jpg").touch()
    assert "not a framelore data folder" in checked(tmp_path).text


async def test_a_source_that_will_cost_or_disappoint_gets_advice(tmp_path):
    path = film(tmp_path / "a.mov", 1, "-c:v", "mjpeg", "-s", "2560x1440", "-af", "volume=0")
    found, *warnings = await check_source("source", "door", StreamSettings(url=str(path)), find_source)
    assert found.text == "Picture: mjpeg, 2560×1440 at 10 frames a second. Sound: aac."
    for advice, warning in zip(["microphone", "record_url", "Use H.264"], warnings, strict=True):
        assert advice in warning.text


def sure_when_upright(label="person", elsewhere=0.5):
    """A detector for a picture whose top left quarter is white when it stands upright."""

    def detect(image):
        height, width = image.shape[:2]
        return [Detection(label, 0.999 if image[height // 4, width // 4].min() > 200 else elsewhere, Box(0, 0, 1, 1))]

    return scripted_models(detect=detect)


async def rotation_advice(url, models, **settings):
    found = await check_source("source", "door", StreamSettings(url=str(url), **settings), find_source, models)
    assert found[0].status == "ok"
    return [one.text.rpartition("set ")[2] for one in found if "rotate" in one.text]


def corner(path, turn, seconds=0.5):
    picture = f"color=gray:s=128x96:r=10,drawbox=w=64:h=48:c=white:t=fill,{turn}"
    ffmpeg("-f", "lavfi", "-i", picture, "-t", seconds, *H264, "-g", 10, path)
    return path


@pytest.mark.parametrize(
    ("turn", "rotate", "advice"),
    [
        ("null", 0, []),
        ("transpose=clock", 0, ["rotate = 270."]),
        ("hflip,vflip", 0, ["rotate = 180."]),
        ("transpose=cclock", 90, []),
        ("transpose=cclock", 270, ["rotate = 90."]),
        ("null", 90, ["rotate = 0."]),
    ],
)
async def test_a_picture_that_is_not_upright_gets_its_rotate(tmp_path, turn, rotate, advice):
    assert await rotation_advice(corner(tmp_path / "a.mp4", turn), sure_when_upright(), rotate=rotate) == advice


async def test_a_camera_on_its_side_gets_its_rotate(tmp_path):
    with Site(tmp_path) as site:
        url = site.url("camera", MjpegCamera(corner(tmp_path / "a.ts", "transpose=cclock", 20)))
        assert await rotation_advice(url, sure_when_upright()) == ["rotate = 90."]


async def test_no_rotate_is_suggested_in_doubt(tmp_path):
    def broken(_):
        raise ModelError("It can't load.")

    path = corner(tmp_path / "a.mp4", "transpose=clock")
    for models in sure_when_upright("tv"), sure_when_upright(elsewhere=0.99), scripted_models(detect=broken):
        assert await rotation_advice(path, models) == []


@pytest.mark.real
async def test_each_kind_of_live_source_is_described(tmp_path, only_loopback, monkeypatch):
    monkeypatch.setattr(source, "LEAST_SECONDS", 1)
    show = film(tmp_path / "a.mkv", 40, *H264, "-g", 10, "-bf", 0, "-c:a", "libopus", "-ar", 48_000)
    radio, srt = film(tmp_path / "a.mp3", 60, picture=False), f"127.0.0.1:{free_port()}"
    server = WhepServer(tmp_path / "server")
    server.settings |= {"srt": True, "srtAddress": srt}
    with server, Site(tmp_path) as site:
        server.publish(show, loop=True)
        both = "Picture: h264, 192×128 at 10 frames a second. Sound: opus."
        expected = {
            site.url("hls/live.m3u8", LivePlaylist(cut(show, tmp_path / "hls"))): both,
            site.url("radio", Station(radio)): "No picture. Sound: mp3",
            site.url("camera", MjpegCamera(tmp_path / "hls/all0.ts")): "Picture: mjpeg, 192×128",
            f"srt://{srt}?streamid=read:camera": both,
            server.whep("camera"): both,
        }
        async with aclosing(WebRtc(load_settings(), lambda _: None)) as webrtc:
            checks = (check_source("source", "door", StreamSettings(url=url), webrtc.find) for url in expected)
            results = await asyncio.gather(*checks)
    for (found, *warnings), text in zip(results, expected.values(), strict=True):
        assert found.status == "ok" and found.text.startswith(text), found
        assert all("encoded again" in warning.text for warning in warnings), warnings


async def test_a_source_that_gives_nothing_is_given_up(tmp_path, monkeypatch):
    monkeypatch.setattr(source, "GIVE_UP_SECONDS", 0.5)
    with Site(tmp_path) as site:
        settings = StreamSettings(url=site.url("empty.m3u8", "#EXTM3U\n#EXT-X-TARGETDURATION:3600\n"))
        [found] = await check_source("source", "door", settings, find_source)
    assert found.status == "failed" and "on air" in found.text


@pytest.mark.real
def test_the_command_checks_what_is_set_up_and_shows_no_password(tmp_path):
    (tmp_path / "broken").mkdir()
    # Loading every model takes long, and one of each kind of outcome shows as much.
    absent = ["speech", "detector", "image_text", "appearance", "vision", "sentences", "reader", "reasoner"]
    with MediaMtx(tmp_path, "hunter2") as server:
        (config := tmp_path / "framelore.toml").write_text(
            f"""
            streams.news.url = "{server.publish(footage("speech_video/nasa_webb_cleanroom.mp4"), loop=True)}"
            streams.slow.url = "{server.publish(film(tmp_path / "a.mp4", 60, *H264, "-g", "70"), "slow", loop=True)}"
            streams.locked.url = "{server.url(password="letmein")}"
            served.url = "http://127.0.0.1:{free_port()}"
            models.reranker = "{tmp_path / "broken"}"
            """
            + "\n".join(f'models.{skill} = "{tmp_path / "absent"}"' for skill in absent)
        )
        done = framelore("doctor", "-c", config, "--data", tmp_path / "data", "--json")
    rows = [json.loads(line) for line in done.stdout.splitlines()]

    def said(check, status):
        return " ".join(row["text"] for row in rows if (row["check"], row["status"]) == (check, status))

    assert done.returncode == 1 and not any(word in done.stdout + done.stderr for word in ("hunter2", "letmein"))
    assert "h264" in said("streams.news", "ok") and "Sound: aac" in said("streams.news", "ok")
    assert "Key frames" in said("streams.slow", "warning") and "password" in said("streams.locked", "failed")
    assert "can't reach" in said("served", "failed") and said("disk", "ok") and said("models.parser", "ok")
    assert "framelore models" in said("models.speech", "warning") and "can't load" in said("models.reranker", "failed")
