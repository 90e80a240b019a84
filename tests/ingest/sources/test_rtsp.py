"""Passwords, certificates and stopping."""

import asyncio
import threading
from contextlib import ExitStack
from urllib.parse import quote

import pytest
from hypothesis import given
from hypothesis import strategies as st

from framelore.config.errors import InputError
from framelore.config.streams import StreamSettings
from framelore.ingest.sources import ffmpeg
from framelore.ingest.sources import rtsp as cameras
from framelore.ingest.sources.base import Outage
from framelore.ingest.sources.credentials import encode_login
from framelore.ingest.sources.registry import find_source
from framelore.ingest.types.media import Connected, Frame, Lost
from tests.ingest.capture.test_live import watching
from tests.ingest.films import H264, film
from tests.ingest.sources.rtsp_camera import USER, ScriptedCamera
from tests.needs import PATIENCE
from tests.servers.certificates import certificate
from tests.servers.mediamtx import MediaMtx, with_tls


@pytest.mark.parametrize(
    ("typed", "encoded"),
    [
        ("cam/live", "cam/live"),
        ("10.0.0.2:554/user=me&password=a@b.c", "10.0.0.2:554/user=me&password=a@b.c"),
        ("me:pw@cam.lan/live?from=a@b", "me:pw@cam.lan/live?from=a@b"),
        ("me:p%40ss%25@cam/live", "me:p%40ss%25@cam/live"),
        ("me:p@ss@cam/live", "me:p%40ss@cam/live"),
        ("me:p@ss#1@cam:554", "me:p%40ss%231@cam:554"),
        ("me:a/b?c@cam/live?x=1", "me:a%2Fb%3Fc@cam/live?x=1"),
        ("me:100%@cam/a%20b", "me:100%25@cam/a%20b"),
        ("me:p@ss/word@10.0.0.2/live", "me:p%40ss%2Fword@10.0.0.2/live"),
        ("me:123/4@[::1]:554/live", "me:123%2F4@[::1]:554/live"),
        ("me@home.org:ü +@cam", "me%40home.org:%C3%BC%20+@cam"),
    ],
)
def test_a_password_may_be_typed_as_it_is(typed, encoded):
    assert encode_login(f"rtsp://{typed}") == f"rtsp://{encoded}"


@pytest.mark.parametrize(
    ("typed", "cause"),
    [
        ("me:s3cret@x/y@cam/live", "unclear"),
        ("me:s3cret@cam/live?mail=me@example.org", "unclear"),
        ("me:s3cret@/live", "no valid host"),
        ("me:s3cret@cam:99999/live", "no valid host"),
        ("me:s3cret@cam/live\r\nCSeq: 9", "line break"),
        (f"me:s3cret{'#' * 50}@cam", "too long"),
    ],
)
def test_a_url_that_could_lead_to_the_wrong_host_is_refused_without_being_quoted(typed, cause):
    with pytest.raises(InputError, match=cause) as raised:
        encode_login(f"rtsp://{typed}")
    assert "s3cret" not in str(raised.value)


@given(st.text("ab1.:@/?#[] ü", max_size=12))
def test_typed_and_encoded_passwords_mean_the_same_before_an_ip_address(password):
    typed, encoded = (f"rtsp://me:{one}@10.0.0.2:554/live" for one in (password, quote(password, safe="")))
    assert encode_login(typed) == encode_login(encoded)


async def first_notice(folder, url, **settings):
    async with watching(folder, url, **settings) as viewer:
        notice = await viewer.until(Connected | Lost)
    return getattr(notice, "reason", "connected")


@pytest.mark.real
async def test_odd_passwords_pass_basic_and_digest_checks_typed_or_encoded(tmp_path):
    mild, odd, longest = "p@ss#1&+;=[]!", 'p@s/s?w#r%d: ü"\\+', "x" * (127 - len(f"{USER}:"))
    with ExitStack() as stack:
        urls = []
        for auth in ("Basic", "Digest"):
            (folder := tmp_path / auth).mkdir()
            server = stack.enter_context(MediaMtx(folder, mild, rtspAuthMethods=[auth.lower()]))
            urls += [server.publish(film(folder / "a.mp4", 5, *H264), loop=True)]
            urls += [f"rtsp://{USER}:{mild}@127.0.0.1:{server.port}/camera"]
            camera = stack.enter_context(ScriptedCamera(odd, auth))
            urls += [camera.url, f"rtsp://{USER}:{odd}@{camera.address}/live"]
        urls += [stack.enter_context(ScriptedCamera(longest)).url, camera.url.replace("%40", "")]
        *right, wrong = await asyncio.gather(*(first_notice(tmp_path / str(n), url) for n, url in enumerate(urls)))
    assert right == ["connected"] * 9 and "refused the password" in wrong


@pytest.mark.real
def test_only_a_camera_that_refuses_the_password_is_spared(tmp_path):
    with MediaMtx(tmp_path, "s3cret") as server:
        for password, spared in (("wrong", True), ("s3cret", False)):
            camera = find_source("door", StreamSettings(url=server.url("nothing", password)))
            with pytest.raises(Outage), camera.connect(threading.Event()):
                pass
            assert camera.is_costly == spared


@pytest.mark.real
async def test_a_certificate_is_checked_where_ca_file_is_set(tmp_path):
    own, authority = certificate(tmp_path, "ipcam"), certificate(tmp_path, "authority")
    (elsewhere := tmp_path / "elsewhere").mkdir()
    namesake, signed = certificate(elsewhere, "ipcam"), certificate(elsewhere, "door", authority)
    source = film(tmp_path / "a.mp4", 5, *H264)
    with MediaMtx(tmp_path, "s3cret", **with_tls(own)) as home, MediaMtx(elsewhere, **with_tls(signed)) as office:
        for server in (home, office):
            server.publish(source, loop=True)
        tries = [
            (home.tls_url(), None, "connected"),
            (home.tls_url(), own, "connected"),
            (home.tls_url(), namesake, "certificate was not accepted"),
            (home.tls_url(), authority, "certificate was not accepted"),
            (home.tls_url("nothing"), own, "no such stream"),
            (office.tls_url(), authority, "connected"),
            (office.tls_url().replace("127.0.0.1", "localhost"), authority, "certificate was not accepted"),
        ]
        notices = await asyncio.gather(
            *(first_notice(tmp_path / str(n), url, ca_file=ca_file) for n, (url, ca_file, _) in enumerate(tries))
        )
        refusal = await first_notice(tmp_path, home.url(), transport="udp")
    for notice, (*_, expected) in zip(notices, tries, strict=True):
        assert expected in notice, notices
    assert "transport" in refusal


@pytest.mark.parametrize(("name", "cause"), [("gone.pem", "No such file"), ("text.pem", "no certificate")])
async def test_a_ca_file_that_is_of_no_use_is_an_error(tmp_path, name, cause):
    (tmp_path / "text.pem").write_text("hello")
    with pytest.raises(InputError, match=cause):
        await first_notice(tmp_path, "rtsps://127.0.0.1:1/live", ca_file=tmp_path / name)


@pytest.mark.real
async def test_ffmpeg_opens_for_a_camera_only_what_is_listed_and_that_is_the_network(tmp_path, monkeypatch):
    assert set(cameras.PROTOCOLS.split(",")) <= {"rtp", "udp", "tcp", "tls"}
    with ScriptedCamera() as camera:
        monkeypatch.setattr(cameras, "PROTOCOLS", "udp")
        assert "Invalid argument" in await first_notice(tmp_path, camera.url) and not camera.plays


@pytest.mark.real
async def test_stopping_does_not_wait_for_a_silent_camera_and_closes_the_recording(tmp_path, monkeypatch):
    monkeypatch.setattr(ffmpeg, "READ_TIMEOUT", 2 * PATIENCE)
    before = set(threading.enumerate())
    with ScriptedCamera() as camera:
        async with asyncio.timeout(PATIENCE), watching(tmp_path, camera.url) as viewer:
            await viewer.until(Frame, 3)
            camera.sends = set()
            with pytest.raises(TimeoutError):
                while True:
                    await asyncio.wait_for(viewer.until(Frame), 1)
        waiting = [thread for thread in set(threading.enumerate()) - before if thread.name.startswith("live")]
        written = {path: path.stat().st_size for path in tmp_path.glob("clips/door/*")}
        assert waiting and written and all("-" in path.name for path in written)
        camera.sends = {"video", "audio"}
        for thread in waiting:
            await asyncio.to_thread(thread.join, PATIENCE)
    assert not any(thread.is_alive() for thread in waiting)
    assert {path: path.stat().st_size for path in tmp_path.glob("clips/door/*")} == written
