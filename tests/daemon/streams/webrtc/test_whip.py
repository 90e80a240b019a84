"""Publishing to a daemon with scripted models."""

import asyncio
import socket
import sys
import time

import pytest
from aioice import stun

from framelore.config.errors import InputError
from framelore.config.settings import load_settings
from tests.daemon.alerts.carriers import until
from tests.daemon.running import eventually, states
from tests.daemon.streams.webrtc.rig import (
    SDP,
    Publisher,
    metric,
    only_loopback,
    reaches,
    recorded,
    row,
    scripted_daemon,
)
from tests.needs import free_port

__all__ = ["only_loopback"]
pytestmark = pytest.mark.usefixtures("only_loopback")

# In the form of OBS: no candidates, ICE and DTLS for the whole session, a group LS, and OPUS in capitals.
SESSION = f"""v=0
o=rtc 1 0 IN IP4 127.0.0.1
s=-
t=0 0
a=group:BUNDLE 0 1
a=group:LS 0 1
a=msid-semantic:WMS *
a=setup:actpass
a=ice-ufrag:user
a=ice-pwd:hunter2hunter2hunter2hunter2
a=ice-options:ice2,trickle
a=fingerprint:sha-256 {":".join(["AB"] * 32)}
"""
SOUND = """m=audio 9 UDP/TLS/RTP/SAVPF 111
c=IN IP4 0.0.0.0
a=mid:0
a=sendonly
a=ssrc:11 cname:studio
a=rtcp-mux
a=rtpmap:111 OPUS/48000/2
a=fmtp:111 minptime=10;maxaveragebitrate=96000;stereo=1;sprop-stereo=1;useinbandfec=1
"""
PICTURE = """m=video 9 UDP/TLS/RTP/SAVPF 96
c=IN IP4 0.0.0.0
a=mid:1
a=sendonly
a=ssrc:12 cname:studio
a=rtcp-mux
a=rtpmap:96 H264/90000
a=rtcp-fb:96 nack
a=rtcp-fb:96 nack pli
a=fmtp:96 profile-level-id=42e01f;packetization-mode=1;level-asymmetry-allowed=1
"""
OFFER = SESSION + SOUND + PICTURE
# The other form: the first section describes the transport for the bundle, and the second has no port.
HEAD, TRANSPORT = SESSION[: SESSION.index("a=setup")], SESSION[SESSION.index("a=setup") :]
BUNDLE_ONLY = HEAD + SOUND + TRANSPORT + PICTURE.replace("video 9", "video 0").replace("a=rtcp-mux", "a=bundle-only")
CHANNEL = "m=application 9 UDP/DTLS/SCTP webrtc-datachannel\na=mid:2\na=sctp-port:5000\n"
TRICKLE = {"Content-Type": "application/trickle-ice-sdpfrag"}
BAD_OFFERS = [
    ("", 400, "not SDP"),
    (b"\xff\xfe\0", 400, "not SDP"),
    (SESSION, 400, "no m= section"),
    (OFFER + "a=candidate:hunter2\n", 400, "not valid SDP"),
    (OFFER.replace("a=fingerprint", "a=other"), 400, "a=fingerprint"),
    (OFFER.replace("a=setup", "a=other"), 400, "a=setup"),
    (OFFER.replace("a=rtcp-mux\n", ""), 400, "a=rtcp-mux"),
    (OFFER.replace("a=mid:1", "a=mid:0"), 400, "a=mid"),
    (SESSION + PICTURE, 400, "BUNDLE"),
    (OFFER.replace("mode=1", "mode"), 400, "a=fmtp"),
    (OFFER.replace("H264", "AV1"), 422, "H.264 or VP8"),
    (OFFER.replace("sendonly", "recvonly"), 422, "sends neither"),
    (OFFER.replace("BUNDLE 0 1", "BUNDLE 0"), 422, "BUNDLE"),
    (OFFER + PICTURE.replace("mid:1", "mid:2"), 422, "more than one"),
    (OFFER + CHANNEL, 422, "data channel"),
    (OFFER + "a=x\n" * 20_000, 413, "bytes"),
]


async def test_a_session_follows_rfc_9725(tmp_path):
    async with scripted_daemon(tmp_path) as http:
        assert (await http.options("/whip/studio")).headers["accept-post"] == "application/sdp"
        assert (await http.get("/whip/studio")).status_code == 204
        reply = await http.post("/whip/studio", content=OFFER, headers=SDP)
        assert (reply.status_code, reply.headers["content-type"]) == (201, "application/sdp")
        assert reply.text.count("a=recvonly") == 2 and "127.0.0.1" in reply.text and "H264/90000" in reply.text
        assert await states(http) == {"studio": "connecting"}
        assert (await http.post("/whip/studio", content=OFFER, headers=SDP)).status_code == 409

        session, tag = reply.headers["location"], reply.headers["etag"]
        with socket.socket(type=socket.SOCK_DGRAM) as candidate:
            candidate.bind(("127.0.0.1", 0))
            candidate.setblocking(False)
            fragment = f"a=ice-ufrag:user\na=candidate:1 1 udp 1 127.0.0.1 {candidate.getsockname()[1]} typ host\n"
            fragment = fragment.replace("a=candidate", "a=candidate:2 1 udp 2 127.0.0.1 99999 typ host\na=candidate")
            for body, headers, status in [
                (fragment, SDP, 415),
                (fragment, TRICKLE | {"If-Match": '"other"'}, 412),
                (fragment.replace("user", "anew"), TRICKLE | {"If-Match": "*"}, 422),
                (fragment, TRICKLE, 428),
                ("a=candidate:1\n", TRICKLE | {"If-Match": tag}, 400),
                (fragment, TRICKLE | {"If-Match": tag}, 204),
            ]:
                assert (await http.patch(session, content=body, headers=headers)).status_code == status
            check = stun.parse_message(await asyncio.get_running_loop().sock_recv(candidate, 1500))
            assert check.attributes["USERNAME"].startswith("user:")

        assert (await http.delete("/whip/studio/guessed")).status_code == 404
        assert (await http.delete(session)).status_code == 200
        await reaches(http, "studio", "ended")
        late = await http.patch(session, content=fragment, headers=TRICKLE | {"If-Match": tag})
        assert (late.status_code, (await http.get(session)).status_code) == (404, 404)

        variants = [OFFER.replace("42e01f", "64002a"), OFFER.replace("a=sendonly\n", ""), OFFER.replace("\n", "\r\n")]
        variants += [SESSION.replace("0 1", "0") + SOUND, SESSION.replace("0 1", "1") + PICTURE]
        variants += [BUNDLE_ONLY, OFFER.replace("actpass", "active")]
        for number, offer in enumerate(variants):
            reply = await http.post(f"/whip/variant{number}", content=offer, headers=SDP)
            assert (reply.status_code, reply.text.count("a=recvonly")) == (201, offer.count("a=mid"))
            assert reply.text.count("a=rtcp-mux-only") == offer.count("a=mid")


async def test_what_cannot_be_published_is_refused_with_its_cause_and_makes_no_stream(tmp_path):
    streams = {"door": {"url": f"rtsp://127.0.0.1:{free_port()}/door"}, "rest": {"url": "whip://"}}
    async with scripted_daemon(tmp_path, streams=streams) as http:
        for offer, status, cause in BAD_OFFERS:
            reply = await http.post("/whip/studio", content=offer, headers=SDP)
            assert (reply.status_code, cause in reply.text, "hunter2" in reply.text) == (status, True, False), cause
        assert (await http.post("/whip/studio", json={"sdp": OFFER})).status_code == 415
        (await http.patch("/api/streams/rest", json={"paused": True})).raise_for_status()
        for name, status, cause in [("door", 409, "another source"), ("rest", 409, "paused"), ("a.b", 400, "name")]:
            reply = await http.post(f"/whip/{name}", content=OFFER, headers=SDP)
            assert (reply.status_code, cause in reply.text) == (status, True)
        assert set(await states(http)) == {"door", "rest"}


async def test_publishers_are_limited_in_number(tmp_path, monkeypatch):
    monkeypatch.setattr("framelore.daemon.http.routes.whip.MAX_PUBLISHERS", 2)
    async with scripted_daemon(tmp_path) as http:
        replies = [await http.post(f"/whip/{name}", content=OFFER, headers=SDP) for name in "abc"]
        await http.delete(replies[0].headers["location"])
        replies.append(await http.post("/whip/c", content=OFFER, headers=SDP))
    assert [reply.status_code for reply in replies] == [201, 201, 503, 201]


async def hangs_up_and_publishes_again(http):
    for _ in range(2):
        async with Publisher(http, "again") as publisher:
            began = time.time()
            assert await publisher.publish() == 201
            assert (await recorded(http, "again", began, 1))[1] == {"video", "audio"}
            async with Publisher(http, "again") as rival:
                assert await rival.publish() == 409
            assert await publisher.hang_up() == 200
    assert (await reaches(http, "again", "ended"))["error"] is None
    assert await metric(http, "framelore_stream_outages_total", stream="again") == 0


async def vanishes_returns_and_is_replaced(http):
    async with Publisher(http, "lost") as publisher, Publisher(http, "lost") as successor:
        await publisher.publish()
        await reaches(http, "lost", "live")
        publisher.loses = lambda packet: True
        assert "did not hang up" in (await reaches(http, "lost", "down"))["error"]
        assert await metric(http, "framelore_stream_outages_total", stream="lost") >= 1
        publisher.loses = lambda packet: False
        await reaches(http, "lost", "live")
        publisher.loses = lambda packet: True
        await reaches(http, "lost", "down")
        began = time.time()
        assert await successor.publish() == 201
        assert (await recorded(http, "lost", began, 1))[0]
        assert await publisher.hang_up() == 404


async def loses_video_for_good(http):
    async with Publisher(http, "lossy", ["video"]) as publisher:
        await publisher.publish()
        await recorded(http, "lossy", time.time(), 1)
        # The second byte tells RTCP from RTP, whose retransmissions are lost as well.
        gone = []
        publisher.loses = lambda packet: not (192 <= packet[1] <= 208 or gone.append(packet))
        await until(lambda: len(gone) >= 30)
        lost = {publisher.connection.getSenders()[0]._rtx_ssrc.to_bytes(4)}
        publisher.loses = lambda packet: packet[8:12] in lost
        await eventually(lambda: metric(http, "framelore_dropped_total", stream="lossy", stage="source"))
        assert (await recorded(http, "lossy", time.time(), 1))[1] == {"video"}


async def sends_only_sound(http, codec):
    async with Publisher(http, codec, ["audio"]) as publisher:
        began = time.time()
        number = {"PCMU": 0, "G722": 9}[codec]
        await publisher.publish(lambda offer: offer.replace("SAVPF 96 9 0 8", f"SAVPF {number}"))
        assert codec in publisher.reply.text
        assert await recorded(http, codec, began, 2, picture=False) == ([], {"audio"})
    assert (await reaches(http, codec, "ended"))["error"] is None


async def is_paused(http):
    async with Publisher(http, "paused", ["audio"]) as publisher:
        await publisher.publish()
        await reaches(http, "paused", "live")
        await http.patch("/api/streams/paused", json={"paused": True})

        async def told():
            return publisher.connection.connectionState == "closed"

        await eventually(told)
        assert (await row(http, "paused"))["state"] == "paused"


async def test_publishers_come_and_go_side_by_side(tmp_path):
    async with scripted_daemon(tmp_path) as http, asyncio.TaskGroup() as group:
        for case in (hangs_up_and_publishes_again, vanishes_returns_and_is_replaced, loses_video_for_good, is_paused):
            group.create_task(case(http))
        for codec in ("PCMU", "G722"):
            group.create_task(sends_only_sound(http, codec))


async def test_a_stun_server_is_asked_only_where_one_is_set(tmp_path, monkeypatch):
    asked = []

    async def note(_, server):
        asked.append(server)
        raise OSError

    monkeypatch.setattr("aioice.ice.server_reflexive_candidate", note)
    async with scripted_daemon(tmp_path) as http:
        reply = await http.post("/whip/one", content=OFFER, headers=SDP)
        assert (reply.status_code, asked, reply.headers.get("link")) == (201, [], None)
    async with scripted_daemon(tmp_path, webrtc={"stun": "127.0.0.1:3479"}) as http:
        assert await states(http) == {"one": "connecting"}
        reply = await http.post("/whip/one", content=OFFER, headers=SDP)
        assert (asked, reply.headers["link"]) == ([("127.0.0.1", 3479)], '<stun:127.0.0.1:3479>; rel="ice-server"')


@pytest.mark.parametrize("address", ["turn:relay.example", "stun:host:99999", "http://host", ""])
def test_a_wrong_stun_address_is_named(address):
    with pytest.raises(InputError, match=r"webrtc\.stun: write it as stun:HOST"):
        load_settings(webrtc={"stun": address})


async def test_the_daemon_starts_without_aiortc():
    code = "import sys, framelore.daemon.lifecycle; sys.exit('aiortc' in sys.modules)"
    assert await (await asyncio.create_subprocess_exec(sys.executable, "-c", code)).wait() == 0
