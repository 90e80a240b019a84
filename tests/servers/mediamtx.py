"""A real RTSP server on loopback, and a camera made of ffmpeg and a file.

with MediaMtx(tmp_path, password="secret") as server:
    url = server.publish(footage("camera/car-detection.mp4"), "door")
"""

import json
import signal
import socket
import subprocess
import time
import urllib.request
from contextlib import suppress
from urllib.parse import quote

from tests.needs import free_port, program

USER = "viewer"
PATIENCE = 60


def with_tls(crt):
    """Settings for RTSPS beside RTSP."""
    return {
        "rtspEncryption": "optional",
        "rtspsAddress": f"127.0.0.1:{free_port()}",
        "rtspServerCert": str(crt),
        "rtspServerKey": str(crt.with_suffix(".key")),
    }


def with_udp():
    """Settings for UDP beside TCP. Each address takes an even port and the one after it."""
    ports = {}
    for prefix in ("", "s"):
        port = _free_udp_pair()
        ports |= {f"{prefix}rtpAddress": f"127.0.0.1:{port}", f"{prefix}rtcpAddress": f"127.0.0.1:{port + 1}"}
    return {"rtspTransports": ["tcp", "udp"], **ports}


def _free_udp_pair():
    while True:
        with suppress(OSError), socket.socket(type=socket.SOCK_DGRAM) as one, socket.socket(type=one.type) as other:
            one.bind(("127.0.0.1", 0))
            port = one.getsockname()[1]
            other.bind(("127.0.0.1", port ^ 1))
            return port & ~1


class MediaMtx:
    """With a password, reading needs it and publishing doesn't. It can be stopped, and started on the same port."""

    def __init__(self, folder, password=None, **settings):
        self.folder = folder
        self.settings = settings
        self.password = password
        self.port = free_port()
        self._api_port = free_port()
        self._server = None
        self._cameras = []

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()

    def url(self, path="camera", password=None):
        password = password or self.password
        login = f"{USER}:{quote(password, safe='')}@" if password else ""
        return f"rtsp://{login}127.0.0.1:{self.port}/{path}"

    def tls_url(self, path="camera"):
        url = self.url(path).replace("rtsp://", "rtsps://")
        return url.replace(f"127.0.0.1:{self.port}", self.settings["rtspsAddress"])

    def readers(self):
        """The path and the transport of each RTSP session that reads."""
        kinds = ["rtsp", "rtsps"] if "rtspsAddress" in self.settings else ["rtsp"]
        sessions = [(kind, session) for kind in kinds for session in self._list(f"{kind}sessions")]
        return {(one["path"], kind, one["transport"]) for kind, one in sessions if one["state"] == "read"}

    def start(self):
        reader = {"user": USER, "pass": self.password} if self.password else {"user": "any"}
        settings = {
            "rtspAddress": f"127.0.0.1:{self.port}",
            "rtspTransports": ["tcp"],
            "api": True,
            "apiAddress": f"127.0.0.1:{self._api_port}",
            **dict.fromkeys(["rtmp", "hls", "webrtc", "srt"], False),
            "readTimeout": "60s",
            "authInternalUsers": [
                {"user": "any", "permissions": [{"action": "publish"}, {"action": "api"}]},
                {**reader, "permissions": [{"action": "read"}]},
            ],
            "paths": {"all_others": {}},
            **self.settings,
        }
        file = self.folder / "mediamtx.yml"
        file.write_text(json.dumps(settings))
        self._server = self._run([program("mediamtx"), file], "mediamtx.log")
        self._wait(self._listening, self._server, "mediamtx.log")

    def publish(self, file, path="camera", *, loop=False, codecs=("-c", "copy")):
        """Play the file in real time, from now on. Returns the URL to read, once it can be read."""
        command = [program("ffmpeg"), "-nostdin", "-v", "warning", "-re", *(["-stream_loop", "-1"] if loop else [])]
        command += ["-i", file, *codecs, "-f", "rtsp", "-rtsp_transport", "tcp", f"rtsp://127.0.0.1:{self.port}/{path}"]
        self._cameras.append(self._run(command, "ffmpeg.log"))
        self._wait(lambda: path in self._ready_paths(), self._cameras[-1], "ffmpeg.log")
        return self.url(path)

    def freeze(self):
        """The cameras send nothing, and every socket stays open."""
        for camera in self._cameras:
            camera.send_signal(signal.SIGSTOP)

    def thaw(self):
        for camera in self._cameras:
            camera.send_signal(signal.SIGCONT)

    def stop(self):
        for process in filter(None, [self._server, *self._cameras]):
            process.kill()
            process.wait()
        self._server, self._cameras = None, []

    def _run(self, command, log):
        with (self.folder / log).open("ab") as output:
            return subprocess.Popen(command, stdout=output, stderr=output, cwd=self.folder)

    def _wait(self, ready, process, log):
        deadline = time.monotonic() + PATIENCE
        while not ready():
            if process.poll() is not None or time.monotonic() > deadline:
                self.stop()
                raise RuntimeError(f"{log}: {(self.folder / log).read_text()}")
            time.sleep(0.05)

    def _listening(self):
        try:
            for port in (self.port, self._api_port):
                socket.create_connection(("127.0.0.1", port)).close()
        except ConnectionRefusedError:
            return False
        return True

    def _ready_paths(self):
        return [item["name"] for item in self._list("paths") if item["ready"]]

    def _list(self, things):
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with direct.open(f"http://127.0.0.1:{self._api_port}/v3/{things}/list") as reply:
            return json.load(reply)["items"]
