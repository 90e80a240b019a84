import asyncio
import sqlite3
import ssl
import time
from contextlib import closing

import httpx
import pytest
from starlette.responses import PlainTextResponse
from structlog.testing import capture_logs

from framelore.config.errors import FrameloreError, InputError
from framelore.config.settings import load_settings
from framelore.daemon.alerts import queue, webhook
from framelore.daemon.alerts.outbox import FILE_NAME, Outbox
from framelore.daemon.core.events import Events
from framelore.daemon.core.metrics import Metrics
from framelore.daemon.http.auth import Access
from framelore.daemon.http.scrape import render_metrics
from tests.daemon.alerts.carriers import CLIP, FRAME, Hook, alert, delivering, drained, until
from tests.needs import PATIENCE
from tests.servers.certificates import certificate


@pytest.fixture(autouse=True)
def quick_retries(monkeypatch):
    monkeypatch.setattr(webhook, "FIRST_RETRY_SECONDS", 0.01)
    monkeypatch.setattr(webhook, "LONGEST_RETRY_SECONDS", 0.05)


def hooks(**named):
    return {"webhooks": {name: {"url": hook.url} for name, hook in named.items()}}


async def test_alerts_wait_across_a_restart_in_order_and_a_dead_target_holds_up_no_other(tmp_path):
    away = Hook()
    async with Hook() as there:
        async with delivering(tmp_path, alerts=hooks(away=away, there=there)) as service:
            for posted in (alert("b"), alert("a"), alert("b", "end"), alert("b")):
                await service.outbox.post(posted, None)
            await drained(service, "webhook.there")
            assert b'framelore_alerts_waiting{target="webhook.away"} 3.0' in await render_metrics(service, 0)
        async with delivering(tmp_path, alerts=hooks(away=away, there=there)) as service, away:
            with service.events.listen() as sockets:
                await service.outbox.post(alert("a"), None)
                await service.outbox.post(alert("c"), None)
                assert (sockets.get_nowait().id, sockets.qsize()) == ("c", 0)
            await until(lambda: "c" in away.ids() and "c" in there.ids())
    assert away.ids() == ["b", "a", "b", "c"] and away.taken == there.taken
    assert away.taken[2] == alert("b", "end").model_dump(mode="json")


async def test_a_failing_webhook_is_tried_again_a_rejected_alert_is_counted_and_no_secret_is_logged(
    tmp_path, monkeypatch
):
    hook, post = Hook(500, 401, 302, 429, None, 200, 422), webhook.Webhook._post

    async def impatient_only_with_silence(*arguments):
        monkeypatch.setattr(webhook, "TIMEOUT_SECONDS", 0.5 if hook.statuses[:1] == [None] else PATIENCE)
        await post(*arguments)

    monkeypatch.setattr(webhook.Webhook, "_post", impatient_only_with_silence)
    settings = {"url": hook.url, "headers": {"Authorization": "Bearer s3cret"}, "watches": ["visitor"]}
    with capture_logs() as logs:
        async with delivering(tmp_path, alerts={"webhooks": {"phone": settings}}) as service:
            for posted in (alert("a"), alert("unwanted", watch="cat"), alert("rejected"), alert("é\n")):
                await service.outbox.post(posted, None)
            await until(lambda: logs)
            async with hook:
                await drained(service, "webhook.phone")
            metrics = (await render_metrics(service, 0)).decode()
    assert hook.ids() == ["a", "é\n"]
    assert 'framelore_dropped_total{stage="alerts",stream=""} 1.0' in metrics
    assert {(line, headers["authorization"]) for line, headers in hook.requests} == {
        ("POST /hook/s3cret?key=s3cret HTTP/1.1", "Bearer s3cret")
    }
    assert [headers["idempotency-key"] for _, headers in hook.requests[:6]] == ["a.start"] * 6
    assert "can't connect" in str(logs) and "401" in str(logs) and "no answer" in str(logs)
    assert "s3cret" not in f"{logs} {metrics} {service.resources.settings}"


async def test_a_webhook_from_the_environment_gets_nothing_until_its_certificate_is_trusted(tmp_path, monkeypatch):
    crt = certificate(tmp_path, "server", for_loopback=True)
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    tls.load_cert_chain(crt, crt.with_suffix(".key"))
    async with Hook(tls=tls) as hook:
        monkeypatch.setenv("FRAMELORE_ALERTS__WEBHOOKS__PHONE__URL", hook.url.replace("http://", "https://me:s3cret@"))
        with capture_logs() as logs:
            async with delivering(tmp_path / "data") as service:
                await service.outbox.post(alert("a"), None)
                await until(lambda: "not trusted" in str(logs))
        monkeypatch.setenv("SSL_CERT_FILE", str(crt))
        async with delivering(tmp_path / "data"):
            await until(hook.ids)
    assert [headers["authorization"] for _, headers in hook.requests] == ["Basic bWU6czNjcmV0"]


async def test_a_full_outbox_gives_up_its_oldest_and_keeps_nothing_that_was_delivered(tmp_path, monkeypatch):
    monkeypatch.setattr(queue, "MAX_ALERTS", 3)
    monkeypatch.setattr(queue, "MAX_PICTURE_BYTES", 20)
    metrics, sent = Metrics(), []
    settings = load_settings(data=tmp_path, mqtt={"url": "mqtt://127.0.0.1"})

    async def send(alert, picture):
        sent.append((alert.id, picture))

    async with Outbox(settings, Events(print), metrics, time.time) as outbox:
        for name in "abcde":
            await outbox.post(alert(name), name.encode() * 10)
        sending = asyncio.create_task(outbox.deliver("mqtt", send))
        await until(lambda: len(sent) == 3)
        await outbox.waiting()
        sending.cancel()
    assert sent == [("c", None), ("d", b"d" * 10), ("e", b"e" * 10)]
    assert b'stage="alerts",stream=""} 2.0' in metrics.render()
    assert b'stage="alert_pictures",stream=""} 3.0' in metrics.render()
    stored = (tmp_path / FILE_NAME).read_bytes()
    assert "Zoë".encode() not in stored and b"e" * 10 not in stored


async def test_a_target_that_is_new_gets_no_old_alerts_and_one_that_is_gone_keeps_none(tmp_path):
    async with delivering(tmp_path, alerts=hooks(old=Hook())) as service:
        await service.outbox.post(alert("a"), None)
    async with Hook() as new, delivering(tmp_path, alerts=hooks(new=new)) as service:
        await service.outbox.post(alert("b"), None)
        await drained(service, "webhook.new")
        assert new.ids() == ["b"] and await service.outbox.waiting() == {"webhook.new": 0}


async def test_an_outbox_that_cannot_be_written_still_tells_sockets_and_a_damaged_one_is_named(tmp_path):
    async with delivering(tmp_path, alerts=hooks(phone=Hook())) as service:
        with closing(sqlite3.connect(tmp_path / FILE_NAME)) as db:
            db.execute("CREATE TRIGGER full BEFORE INSERT ON owed BEGIN SELECT RAISE(FAIL, 'disk is full'); END")
        with service.events.listen() as sockets:
            await service.outbox.post(alert("a"), None)
            assert sockets.get_nowait().id == "a"
        assert b'stage="alerts",stream=""} 1.0' in service.metrics.render()
    (tmp_path / FILE_NAME).write_bytes(b"no database" * 100)
    with pytest.raises(FrameloreError, match=r"outbox\.sqlite.*delete it"):
        await Outbox(load_settings(data=tmp_path), Events(print), Metrics(), time.time).__aenter__()


async def links(data, age=0, **flags):
    events = Events(print)
    async with Outbox(load_settings(data=data, **flags), events, Metrics(), lambda: time.time() - age) as outbox:
        with events.listen() as sockets:
            await outbox.post(alert(str(time.time())), None)
            shown = sockets.get_nowait().evidence[0]
    return shown.frame, shown.clip


async def test_links_lie_under_the_public_url(tmp_path):
    assert await links(tmp_path) == (FRAME, CLIP)
    assert await links(tmp_path, alerts={"public_url": "https://home.example/cams/"}) == (
        f"https://home.example/cams{FRAME}",
        f"https://home.example/cams{CLIP}",
    )


async def test_a_signed_link_opens_its_one_frame_or_clip_until_it_expires(tmp_path):
    frame, clip = await links(tmp_path, token="sesame")
    expired, _ = await links(tmp_path, token="sesame", age=3601, alerts={"link_hours": 1})

    async def get(link, method="GET", token="sesame", data=tmp_path):
        transport = httpx.ASGITransport(Access(PlainTextResponse("open"), token, "key", True, data=data))
        async with httpx.AsyncClient(transport=transport, base_url="http://home.example") as http:
            return await http.request(method, link)

    assert [(await get(link)).text for link in (frame, clip)] == ["open", "open"]
    assert "expired" in (await get(expired)).text
    signature = frame.partition("?")[2]
    refused = [
        get(FRAME),
        get(frame.replace("1000", "2000", 1)),
        get(frame.replace("expires=", "expires=9")),
        get(frame + "é"),
        get(clip.replace("end=9", "end=99")),
        get(clip + "&stream=bedroom"),
        get(f"/api/streams?{signature}"),
        get(frame, method="DELETE"),
        get(frame, token="changed"),
        get(frame, data=tmp_path / "another"),
    ]
    assert [response.status_code for response in await asyncio.gather(*refused)] == [401] * len(refused)
    assert "sesame" not in frame and (tmp_path / "links.key").stat().st_mode & 0o077 == 0


@pytest.mark.parametrize(
    ("alerts", "named"),
    [
        ({"webhooks": {"a": {"url": "ftp://host/s3cret"}}}, "alerts.webhooks.a.url"),
        ({"webhooks": {"a": {"url": "http://host:99999/s3cret"}}}, "alerts.webhooks.a.url"),
        ({"webhooks": {"a": {"url": "http://host", "headers": {"X": "s3cret\nY: 1"}}}}, "one line"),
        ({"webhooks": {"a": {"url": "http://host", "headers": {"X: s3cret": "1"}}}}, "header's name"),
        ({"webhooks": {"a": {"url": "http://host", "headers": {"Content-Length": "1"}}}}, "set by framelore"),
        ({"public_url": "https://me:s3cret@host"}, "alerts.public_url"),
    ],
)
def test_wrong_settings_are_named_and_not_repeated(alerts, named):
    with pytest.raises(InputError, match=named) as refusal:
        load_settings(alerts=alerts)
    assert "s3cret" not in str(refusal.value)
