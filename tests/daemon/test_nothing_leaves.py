"""A real daemon in a network namespace of its own, where every route leads to the loopback device and is overheard."""

import os
import socket
import subprocess
import sys
import threading
import time
from contextlib import suppress
from ipaddress import ip_address
from pathlib import Path

import httpx
import pytest

from tests.daemon.running import PATIENCE, SAMPLE, framelore, spawned
from tests.ingest.films import ffmpeg
from tests.needs import ROOT, program

# Addresses that are kept for documentation.
OWN, CANARY = ("192.0.2.1", "2001:db8::1"), "192.0.2.2"
ALL_PROTOCOLS, IPV4, IPV6 = 0x0003, 0x0800, 0x86DD
DNS_PORT = (53).to_bytes(2)
# Libraries keep quiet where these are set, and a user sets none of them.
HUSHING = ("CI", "GITHUB_ACTIONS", "DO_NOT_TRACK", "NNCF_CI", "_OFFLINE", "_TELEMETRY", "_PROXY", "_STATS_ENABLED")


@pytest.mark.real
def test_serving_replaying_and_asking_neither_resolve_a_name_nor_reach_an_address(tmp_path):
    ffmpeg("-i", SAMPLE, "-t", 5, tmp_path / "short.mp4")
    hushing = (name for name in os.environ if name in HUSHING or name.upper().endswith(HUSHING[4:]))
    environment = {name: os.environ[name] for name in os.environ.keys() - set(hushing)}
    alone = [program("unshare"), "--net", *([] if os.geteuid() == 0 else ["--map-root-user"])]
    command = [*alone, sys.executable, "-m", __name__, tmp_path, program("ip")]
    done = subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True, timeout=2 * PATIENCE)
    assert done.returncode == 0, done.stdout + done.stderr


def overhear(tap, outward):
    while True:
        frame, (_, protocol, *_) = tap.recvfrom(200)
        if protocol in (IPV4, IPV6):
            packet = frame[14:]
            address, rest = (packet[16:20], packet[20:]) if protocol == IPV4 else (packet[24:40], packet[40:])
            if rest[2:4] == DNS_PORT:
                outward.append(f"a name: {rest[20:]}")
            elif not ip_address(address).is_loopback:
                outward.append(str(ip_address(address)))


def wait_for(check):
    deadline = time.monotonic() + PATIENCE
    while True:
        with suppress(httpx.TransportError):
            if check():
                return
        assert time.monotonic() < deadline
        time.sleep(0.25)


def story(folder, ip):
    subprocess.run([ip, "link", "set", "lo", "up", "multicast", "on"], check=True)
    for family, address in zip(("-4", "-6"), OWN, strict=True):
        # A kernel may have no IPv6, and then nothing leaves by it.
        subprocess.run([ip, family, "address", "add", address, "dev", "lo"], check=family == "-4")
        subprocess.run([ip, family, "route", "add", "default", "dev", "lo"], check=family == "-4")
    outward = []
    tap = socket.socket(socket.AF_PACKET, socket.SOCK_RAW, socket.htons(ALL_PROTOCOLS))
    threading.Thread(target=overhear, args=(tap, outward), daemon=True).start()

    data, film = ("--data", folder / "data"), folder / "short.mp4"
    with spawned("serve", f"live={film}", *data, log=folder / "log") as daemon:
        wait_for(lambda: httpx.get("http://127.0.0.1:8420/readyz").is_success)
        replayed = framelore("replay", film, *data, "--ask", "Is there a person?")
        assert replayed.returncode == 0, replayed.stderr
        for kind in ("speech", "sighting", "caption", "episode"):
            assert httpx.get(f"http://127.0.0.1:8420/api/timeline?kind={kind}", timeout=PATIENCE).json()["items"], kind
        assert httpx.get("http://127.0.0.1:8420/api/search?q=rocket", timeout=PATIENCE).json()["items"]
        daemon.terminate()
        daemon.wait(PATIENCE)
    assert "a model failed" not in (log := (folder / "log").read_text()), log

    # The tap keeps its order, so once it has heard these, it has heard all.
    with socket.socket(type=socket.SOCK_DGRAM) as canary:
        canary.sendto(b"", (CANARY, 9))
    wait_for(lambda: CANARY in outward)
    assert outward[0] == CANARY, outward
    threading.Thread(target=socket.getaddrinfo, args=("canary.invalid", 9), daemon=True).start()
    wait_for(lambda: any("canary" in heard for heard in outward))


if __name__ == "__main__":
    story(Path(sys.argv[1]), sys.argv[2])
