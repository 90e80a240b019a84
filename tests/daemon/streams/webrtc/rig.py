"""What the WebRTC tests share: Chromium and aiortc as publishers, mediamtx as a server, and a scripted daemon."""

import asyncio
import io
import time
from contextlib import asynccontextmanager

import av
import numpy as np
import pytest
from aiortc import AudioStreamTrack, RTCConfiguration, RTCPeerConnection, RTCSessionDescription, VideoStreamTrack
from playwright.async_api import async_playwright

from framelore.config.settings import load_settings
from framelore.daemon.serve import serve
from framelore.models.client import ModelError
from tests.daemon.running import answers, client, eventually
from tests.ingest.stage import Stage
from tests.needs import PATIENCE, free_port, program
from tests.servers.certificates import certificate
from tests.servers.mediamtx import MediaMtx

SDP = {"Content-Type": "application/sdp"}
CHROMIUM_FLAGS = [
    *("--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking"),
    *("--disable-component-update", "--disable-sync", "--disable-features=WebRtcHideLocalIpsWithMdns"),
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost",
    *("--use-fake-device-for-media-stream", "--use-fake-ui-for-media-stream"),
    "--autoplay-policy=no-user-gesture-required",
]
PAGE_SCRIPT = """
window.sessions = {};
window.longestLapse = 0;
let ticked = Date.now();
setInterval(() => [longestLapse, ticked] = [Math.max(longestLapse, (Date.now() - ticked) / 1000), Date.now()], 100);
window.canvas = (width, height) => {
  const canvas = Object.assign(document.createElement("canvas"), {width, height});
  const paint = () => {
    const pen = canvas.getContext("2d");
    pen.fillStyle = "teal";
    pen.fillRect(0, 0, canvas.width, canvas.height);
    pen.fillStyle = "white";
    pen.fillRect(Date.now() / 20 % canvas.width, 20, 30, 30);
  };
  const stream = canvas.captureStream();
  paint();
  let moving = true;
  setInterval(() => moving && paint(), 100);
  return Object.assign(stream, {canvas, hold: () => moving = false, move: () => moving = true});
};
window.publish = async (url, media, {codec, token} = {}) => {
  const peer = new RTCPeerConnection();
  for (const track of media.getTracks()) {
    const transceiver = peer.addTransceiver(track, {direction: "sendonly"});
    if (codec && track.kind === "video") transceiver.setCodecPreferences(
      RTCRtpReceiver.getCapabilities("video").codecs.filter(known => known.mimeType === codec));
  }
  await peer.setLocalDescription();
  const login = token ? {Authorization: `Bearer ${token}`} : {};
  const reply = await fetch(url, {
    method: "POST", headers: {"Content-Type": "application/sdp", ...login}, body: peer.localDescription.sdp});
  if (reply.status !== 201) return reply.status;
  await peer.setRemoteDescription({type: "answer", sdp: await reply.text()});
  const session = new URL(reply.headers.get("Location"), reply.url);
  sessions[url.split("/").pop()] = {peer, media, end: async () => {
    const status = (await fetch(session, {method: "DELETE", headers: login})).status;
    peer.close();
    return status;
  }};
  return 201;
};
window.play = async url => {
  const video = document.createElement("video");
  video.src = URL.createObjectURL(await (await fetch(url)).blob());
  document.body.append(video);
  await new Promise((ended, failed) => {
    video.onended = ended;
    video.onerror = () => failed(new Error(video.error.message));
    video.play().then(() => video.playbackRate = 4, failed);
  });
  return {seconds: video.currentTime, pictures: video.webkitDecodedFrameCount, width: video.videoWidth,
          sound: video.webkitAudioDecodedByteCount};
};
0
"""


@pytest.fixture
def only_loopback(monkeypatch):
    """This process finds no other address, so that nothing leaves the machine."""
    monkeypatch.setattr("aioice.ice.get_host_addresses", lambda **_: ["127.0.0.1"])


@asynccontextmanager
async def chromium(http, *flags):
    """A page of the daemon's own site, with the functions of PAGE_SCRIPT."""
    async with async_playwright() as playwright:
        browser = await playwright.chromium.launch(executable_path=program("chromium"), args=[*CHROMIUM_FLAGS, *flags])
        try:
            page = await browser.new_page(bypass_csp=True)
            page.set_default_timeout(1000 * PATIENCE)
            await visit(page, str(http.base_url.join("/healthz")))
            yield page
        finally:
            await browser.close()


async def visit(page, url):
    await page.goto(url)
    await page.evaluate(PAGE_SCRIPT)


class Publisher:
    """aiortc, sending a plain picture and silence. Its network can be cut, or made to lose video."""

    def __init__(self, http, name, kinds=("video", "audio")):
        self.http, self.name, self.loses = http, name, lambda packet: False
        self.connection = RTCPeerConnection(RTCConfiguration([]))
        for kind in kinds:
            self.connection.addTransceiver(_SmallPicture() if kind == "video" else AudioStreamTrack(), "sendonly")

    async def __aenter__(self):
        await self.connection.setLocalDescription()
        return self

    async def __aexit__(self, *_):
        await self.connection.close()

    async def publish(self, edit=lambda offer: offer):
        offer = edit(self.connection.localDescription.sdp)
        self.reply = await self.http.post(f"/whip/{self.name}", content=offer, headers=SDP)
        if self.reply.status_code == 201:
            await self.connection.setRemoteDescription(RTCSessionDescription(self.reply.text, "answer"))
            ice = self.connection.getSenders()[0].transport.transport
            send = ice._send
            ice._send = lambda packet: asyncio.sleep(0) if self.loses(packet) else send(packet)
        return self.reply.status_code

    async def hang_up(self):
        return (await self.http.delete(self.reply.headers["location"])).status_code


class _SmallPicture(VideoStreamTrack):
    async def recv(self):
        stamp, time_base = await self.next_timestamp()
        frame = av.VideoFrame.from_ndarray(np.full((96, 128, 3), stamp // 3000 % 200, np.uint8), "rgb24")
        frame.pts, frame.time_base = stamp, time_base
        return frame


class WhepServer(MediaMtx):
    """With `encrypted`, it shows a certificate that `authority` has signed."""

    def __init__(self, folder, password=None, encrypted=False):
        folder.mkdir(exist_ok=True)
        self.web_port = free_port()
        if encrypted:
            self.authority = certificate(folder, "authority")
            certificate(folder, "server", self.authority)
        super().__init__(
            folder,
            password,
            webrtc=True,
            webrtcAddress=f"127.0.0.1:{self.web_port}",
            webrtcEncryption=encrypted,
            webrtcLocalUDPAddress=f"127.0.0.1:{free_port()}",
            webrtcIPsFromInterfaces=False,
            webrtcAdditionalHosts=["127.0.0.1"],
        )

    def whep(self, path, login=None):
        scheme = "wheps" if self.settings["webrtcEncryption"] else "whep"
        login = self.url().removeprefix("rtsp://").rpartition("127.0.0.1")[0] if login is None else login
        return f"{scheme}://{login}127.0.0.1:{self.web_port}/{path}/whep"


def _no_model(*_):
    raise ModelError("this test has no such model")


@asynccontextmanager
async def scripted_daemon(data, **flags):
    """It looks at each picture and finds nothing in it. `http.seen` holds the sizes of those pictures."""
    seen = []
    workers = Stage(detect=lambda image: seen.append(image.shape[1::-1]) or [], parse=_no_model).models.workers
    settings = load_settings(data=data, port=free_port(), defaults={"stages": ["sightings"]}, **flags)
    login = {"Authorization": f"Bearer {flags['token']}"} if "token" in flags else {}
    stop = asyncio.Event()
    daemon = asyncio.create_task(serve(settings, stop, workers))
    try:
        async with client(settings.port) as http:

            async def listening():
                return (daemon.done() and daemon.result()) or await answers(http, "/healthz")

            http.headers.update(login)
            http.seen = seen
            await eventually(listening)
            yield http
    finally:
        stop.set()
        await daemon


async def row(http, name):
    return next((item for item in (await http.get("/api/streams")).json()["items"] if item["name"] == name), {})


async def reaches(http, name, state):
    async def reached():
        return found if (found := await row(http, name)).get("state") == state else None

    return await eventually(reached)


async def metric(http, name, **labels):
    lines = (line for line in (await http.get("/metrics")).text.splitlines() if line.startswith(name + "{"))
    return sum(float(line.split()[-1]) for line in lines if all(f'{k}="{v}"' in line for k, v in labels.items()))


def clip_url(name, start, end):
    return f"/api/clips?stream={name}&start={start}&end={end}"


async def recorded(http, name, start, seconds, picture=True):
    """Wait for a clip from `start` on that is this long. Returns its frames' times and sizes, and its tracks."""

    def read(content):
        with av.open(io.BytesIO(content)) as clip:
            frames = [(frame.time, frame.width) for frame in clip.decode(video=0)] if clip.streams.video else []
            return clip.duration / av.time_base, frames, {stream.type for stream in clip.streams}

    async def enough():
        await asyncio.sleep(0.75)
        reply = await http.get(clip_url(name, start, max(start + 60, time.time())))
        found = reply.is_success and await asyncio.to_thread(read, reply.content)
        return found[1:] if found and found[0] >= seconds and (found[1] or not picture) else None

    return await eventually(enough)
