"""Resolves a web page's URL to its stream's, by yt-dlp. That runs as a process, which can be stopped, and upgraded."""

import importlib.util
import json
import os
import re
import shlex
import subprocess
import sys
import threading
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import httpx

from framelore.config.streams import StreamSettings
from framelore.ingest.sources import drm
from framelore.ingest.sources.base import Outage
from framelore.ingest.sources.http_client import PUBLIC_HEADERS
from framelore.ingest.types.starvation import run_time

MAX_SECONDS = 60.0
"""For yt-dlp to answer."""
COMMAND = (
    *("-P", "-m", "yt_dlp", "--ignore-config", "--no-cache-dir", "--no-warnings", "--socket-timeout", "10"),
    *("--dump-json", "--no-playlist", "--playlist-items", "1", "--no-check-formats", "--allow-unplayable-formats"),
    # The address and headers come this way because any user of the machine can read a command line.
    *("--config-locations", "-"),
)
NOT_INSTALLED = "the address is a web page, which needs yt-dlp. Install it: pip install 'framelore[pages]'."
CAUSES = {
    r"unsupported url|no video": "yt-dlp finds no stream on that page. Check the address, and upgrade yt-dlp.",
    r"not (currently )?live|offline|will begin|premieres": "the page's broadcast is not on air.",
    r"sign in|log ?in|private|members|cookies": "the page wants a login. Give its Cookie in headers.",
    r"country|geo.?restrict": "the page's broadcast is not offered in this country.",
}
"""yt-dlp's own words may quote the address."""
PageFormat = dict[str, Any]


@dataclass(frozen=True)
class ResolvedPage:
    url: str
    headers: dict[str, str]
    cookies: str
    """As in Set-Cookie headers, joined."""
    is_over: bool
    """It is the recording of a broadcast."""


def find_on_page(page: httpx.URL, settings: StreamSettings, stop: threading.Event) -> ResolvedPage:
    """Raises Outage."""
    if not importlib.util.find_spec("yt_dlp"):
        raise Outage(NOT_INSTALLED)
    info = json.loads(_run(page, settings, stop))
    chosen = choose_format(info.get("formats") or [info], settings.variant)
    # The master playlist has the other variants, and the sound where that is apart.
    url = (_is_hls(chosen) and chosen.get("manifest_url")) or chosen["url"]
    is_over = info.get("live_status") in ("was_live", "post_live")
    return ResolvedPage(url, chosen.get("http_headers") or {}, chosen.get("cookies") or "", is_over)


def choose_format(formats: list[PageFormat], variant: int | str) -> PageFormat:
    """yt-dlp lists them from worst to best."""
    files = [one for one in formats if one.get("protocol") in ("http", "https") and not one.get("has_drm")]
    sounds = [one for one in files if one.get("vcodec") == "none"]
    whole = [one for one in files if "none" not in (one.get("vcodec"), one.get("acodec"))]
    playlists = sorted(filter(_is_hls, formats), key=lambda one: not one.get("has_drm"))
    usable = playlists or (variant == "audio" and sounds) or whole or (len(sounds) == len(files) and sounds)
    if not usable and any(one.get("has_drm") for one in formats):
        raise drm.protected()
    if not usable:
        raise Outage("the page offers neither HLS nor one file with picture and sound. DASH is not supported.")
    usable = [one for one in usable if not one.get("has_drm")] or usable
    most = variant if isinstance(variant, int) else sys.maxsize if variant == "best" else 0
    return next((one for one in reversed(usable) if (one.get("height") or 0) <= most), usable[0])


def _is_hls(format_: PageFormat) -> bool:
    return str(format_.get("protocol")).startswith("m3u8")


def _run(page: httpx.URL, settings: StreamSettings, stop: threading.Event) -> str:
    words, environment = ["--format", "b*"], dict(os.environ)
    for name, value in settings.headers.items():
        # yt-dlp keeps a cookie to the page's own domain, and sends any other header to every host.
        if name.lower() in {*PUBLIC_HEADERS, "cookie"}:
            words += ["--add-headers", f"{name}:{value.get_secret_value()}"]
    if settings.ca_file:
        words += ["--compat-options", "no-certifi"]
        environment["SSL_CERT_FILE"] = str(settings.ca_file)
    given: str | None = shlex.join([*words, str(page.copy_with(userinfo=b""))])
    pipe, deadline = subprocess.PIPE, run_time() + MAX_SECONDS
    with subprocess.Popen(
        [sys.executable, *COMMAND], stdin=pipe, stdout=pipe, stderr=pipe, env=environment, errors="replace"
    ) as process:
        while not stop.is_set() and run_time() < deadline:
            with suppress(subprocess.TimeoutExpired):
                sent, given = given, None
                output, complaint = process.communicate(sent, timeout=0.2)
                if output.strip():
                    return output.splitlines()[0]
                raise _failure(complaint)
        process.kill()
    raise Outage("yt-dlp did not answer in time. Check the network.")


def _failure(complaint: str) -> Outage:
    complaint = re.sub(r"\S+://\S+", "", complaint)
    if "DRM" in complaint:
        return drm.protected(*drm.systems_in(complaint))
    known = (cause for pattern, cause in CAUSES.items() if re.search(pattern, complaint, re.IGNORECASE))
    return Outage(next(known, "yt-dlp could not read the page. Upgrade it, and run it on the address to see why."))
