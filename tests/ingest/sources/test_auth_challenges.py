"""Cameras that ask for their password in several ways. Only a wrong password is called wrong."""

import hashlib
import threading
from urllib.request import parse_http_list, parse_keqv_list

import httpx
import pytest

from framelore.config.streams import StreamSettings
from framelore.daemon.cli.doctor.source import check_source
from framelore.ingest.sources import ffmpeg, rtsp_auth
from framelore.ingest.sources.base import Outage
from framelore.ingest.sources.http_client import HttpClient, trust
from framelore.ingest.sources.registry import find_source
from tests.ingest.sources.rtsp_camera import ScriptedCamera
from tests.servers.broadcasts import Site

WRONG = "refused the password"


def outcome(url):
    try:
        with find_source("door", StreamSettings(url=url)).connect(threading.Event()):
            return "connected"
    except Outage as outage:
        return str(outage)


@pytest.mark.real
@pytest.mark.parametrize("offered", [["SHA-256"], ["SHA-256", "MD5"], ["MD5", "SHA-256"], ["SHA-512-256"]])
def test_an_rtsp_digest_is_answered_or_named(offered, monkeypatch):
    monkeypatch.setattr(ffmpeg, "PROBE_MICROSECONDS", 100_000)
    with ScriptedCamera("s3cret", algorithms=offered) as camera:
        right, wrong = outcome(camera.url), outcome(camera.url.replace("s3cret", "other"))
    if rtsp_auth.KNOWS_SHA or offered[-1] == "MD5":
        assert right == "connected" and WRONG in wrong
    else:
        assert right == wrong and f"{offered[-1]} digest" in right and "PyAV 19.1" in right and "MD5 alone" in right


@pytest.mark.real
@pytest.mark.parametrize(
    ("camera", "cause"), [({"algorithms": ["SHA-384"]}, "a SHA-384 digest"), ({"auth": "NTLM"}, "Ntlm authentication")]
)
async def test_doctor_names_what_no_ffmpeg_can_answer(camera, cause):
    with ScriptedCamera("s3cret", **camera) as camera:
        [found] = await check_source("source", "door", StreamSettings(url=camera.url), find_source)
    assert found.status == "failed" and cause in found.text and WRONG not in found.text and "s3cret" not in found.text


def guarded(*offers):
    def route(request):
        scheme, _, rest = (request.headers["Authorization"] or "").partition(" ")
        if scheme == "Digest":
            given = parse_keqv_list(parse_http_list(rest))

            def digest(*parts):
                return hashlib.new(given["algorithm"].replace("-", ""), ":".join(parts).encode()).hexdigest()

            middle = given["algorithm"], given["nc"], given["cnonce"], "auth"
            if given["response"] == digest(digest("me", "a, b", "s3cret"), *middle, digest("GET", given["uri"])):
                return 200, {}, "let in"
        return 401, {"WWW-Authenticate": ", ".join(offers)}, b""

    return route


def by(algorithm):
    return f'Digest realm="a, b", qop="auth,auth-int", algorithm={algorithm}, nonce="{algorithm}"'


@pytest.mark.parametrize(
    ("offers", "password", "expected"),
    [
        ([by("SHA-256")], "s3cret", "let in"),
        ([by("SHA-256")], "other", WRONG),
        ([by("SHA-256"), by("MD5")], "s3cret", "let in"),
        ([by("MD5"), by("SHA-256")], "s3cret", "let in"),
        ([by("SHA-512-256"), by("SHA-256")], "s3cret", "let in"),
        (['Basic realm="a"', by("SHA-256")], "s3cret", "let in"),
        ([by("SHA-512-256")], "s3cret", "SHA-512-256 digest"),
        (["Negotiate", "NTLM"], "s3cret", "Negotiate authentication"),
    ],
)
def test_an_http_digest_is_answered_or_named(tmp_path, offers, password, expected):
    with Site(tmp_path) as site:
        url = httpx.URL(site.url("cam", guarded(*offers), login=f"me:{password}@"))
        web = HttpClient(url, {}, trust(None))
        try:
            result = web.get(url, 100)[0].decode()
        except Outage as outage:
            result = str(outage)
        web.close()
    assert expected in result and "s3cret" not in result
    assert not any("Basic" in (headers["Authorization"] or "") for _, headers in site.requests)
