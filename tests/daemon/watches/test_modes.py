import json
from datetime import UTC, datetime

import pytest

from framelore.config.errors import InputError
from framelore.config.retention import DAY_SECONDS
from framelore.config.settings import load_settings
from framelore.daemon.cli.commands import run
from framelore.daemon.cli.parser import build_parser
from framelore.daemon.mqtt import bridge
from framelore.daemon.watches.modes import Modes
from framelore.query.types.modes import ModeRule
from tests.daemon.alerts.carriers import Listener, delivering, until
from tests.daemon.yard import ADMIN, READER, TOKENS, application, bearer, yard_data
from tests.servers.mosquitto import Mosquitto

AWAY = ModeRule(names=("away",))


class Clock:
    now = 1000.0

    def __call__(self):
        return self.now


def past(modes):
    return [(round(one.time), one.mode) for one in modes.history.changes]


async def test_a_watch_follows_the_mode_which_outlives_a_restart(tmp_path):
    async def row():
        return (await http.get("/api/watches")).json()["items"][0]

    data = await yard_data(tmp_path)
    async with application(data, **TOKENS) as (_, http):
        http.headers.update(bearer(ADMIN))
        assert (await http.get("/api/mode")).json()["mode"] is None
        await http.post("/api/watches", json={"name": "dog", "when": "a dog appears while I'm away"})
        assert (await row())["armed"] and "Not in home or night mode. No mode is set" in (await row())["understood"]
        assert (await http.put("/api/mode", json={"mode": "home"}, headers=bearer(READER))).status_code == 403
        assert "home, away, night" in (await http.put("/api/mode", json={"mode": "hom"})).json()["error"]
        for _ in range(2):
            assert (await http.put("/api/mode", json={"mode": " Home"})).json()["mode"] == "home"
        assert not (await row())["armed"] and "No mode" not in (await row())["understood"]
        # The recording is from before the mode was set.
        assert (await http.post("/api/watches/test", json={"name": "dog"})).json()["total"] == 2
    async with application(data) as (_, http):
        assert [one["mode"] for one in (await http.get("/api/mode/history")).json()["items"]] == ["home"]
        assert not (await row())["armed"]
        now = datetime.now(UTC).isoformat()
        (await http.post("/api/forget", json={"until": now, "confirm": True})).raise_for_status()
        (kept,) = (await http.get("/api/mode/history")).json()["items"]
        assert kept["mode"] == "home" and datetime.fromisoformat(kept["since"]) == datetime.fromisoformat(now)


async def test_an_own_mode_is_not_removed_from_under_a_watch(tmp_path):
    async def refusal(method, path, **body):
        return (await http.request(method, path, json=body or None)).json()["error"]

    watches = {"late": {"exact": "help", "modes": ["Long Trip"]}, "early": {"exact": "help", "modes": ["away"]}}
    async with application(tmp_path / "data", watches=watches, modes={"party": {}}) as (_, http):

        async def rows():
            return {one["name"]: one for one in (await http.get("/api/watches")).json()["items"]}

        assert "no mode called “long trip”" in (await rows())["late"]["error"]
        for name in ("long trip", "spare"):
            assert (await http.post("/api/modes", json={"name": name, "like": "away"})).status_code == 201
        await http.put("/api/mode", json={"mode": "long trip"})
        assert [(one["error"], one["armed"]) for one in (await rows()).values()] == [(None, True)] * 2
        assert "is the mode now" in await refusal("DELETE", "/api/modes/long trip")
        await http.put("/api/mode", json={"mode": "party"})
        assert "watch late names" in await refusal("DELETE", "/api/modes/long trip")
        assert "built in" in await refusal("DELETE", "/api/modes/night")
        assert "already" in await refusal("POST", "/api/modes", name="AWAY")
        assert "no mode is set" in await refusal("POST", "/api/modes", name="None")
        assert "letters" in await refusal("POST", "/api/modes", name="{{ 1 }}")
        assert (await http.delete("/api/modes/spare")).status_code == 204
        assert (await http.delete("/api/modes/spare")).status_code == 404
    with pytest.raises(InputError, match="built in"):
        load_settings(modes={"Away": {}})


async def test_neither_the_settings_nor_a_wrong_clock_disarm_a_watch(tmp_path):
    clock = Clock()
    modes = Modes(load_settings(data=tmp_path, modes={"party": {"like": "home"}}), clock)
    await modes.set("party")
    clock.now = 2000
    modes = Modes(load_settings(data=tmp_path), clock)
    await modes.settle()
    assert [modes.history.allows(AWAY, time) for time in (1500, 2000)] == [False, True]
    for clock.now, mode in [(3000, "home"), (90_000, "night"), (90_100, "away")]:
        await modes.set(mode)
    clock.now = 3500
    await modes.settle()
    assert past(modes) == [(1000, "party"), (2000, None), (3000, "home"), (3500, "away")]


async def test_the_history_is_forgotten_and_expires_but_the_mode_stays(tmp_path):
    clock = Clock()
    modes = Modes(load_settings(data=tmp_path), clock)
    for clock.now, mode in [(100, "home"), (200, "away"), (300, "night"), (400, "away")]:
        await modes.set(mode)
    await modes.forget(150, 350)
    assert past(modes) == [(100, "home"), (150, None), (350, "night"), (400, "away")]
    clock.now += 366 * DAY_SECONDS
    await modes.expire()
    assert past(Modes(load_settings(data=tmp_path), clock)) == [(400, "away")]


def test_the_command_shows_sets_and_adds(tmp_path, capsys, monkeypatch):
    def mode(*words):
        assert run(build_parser().parse_args(["mode", "--data", str(tmp_path / "data"), *words])) == 0
        return capsys.readouterr().out

    monkeypatch.setattr("framelore.daemon.cli.commands.start_logging", lambda _: None)
    (tmp_path / "data").mkdir()
    assert "No mode is set." in mode()
    assert "night, trip (like away)" in mode("--add", "Trip", "--like", "away")
    assert "trip  since 20" in mode("trip")
    assert json.loads(mode("--history", "--json"))["mode"] == "trip"


@pytest.mark.real
async def test_the_broker_shows_the_mode_and_sets_it_only_with_control(tmp_path, monkeypatch):
    monkeypatch.setattr(bridge, "UPDATE_EVERY_SECONDS", 0.05)
    select, sensor = (f"homeassistant/{kind}/framelore_daemon_mode/mode/config" for kind in ("select", "sensor"))
    with Mosquitto(tmp_path) as broker:
        async with Listener(broker) as listener:
            async with delivering(tmp_path / "data", mqtt={"url": broker.url, "control": True}, modes={"été": {}}):
                await listener.sees("framelore/status", b"online")
                assert listener.latest()["framelore/mode"] == b"unknown"
                assert json.loads(listener.latest()[select])["options"] == ["home", "away", "night", "été"]
                for payload in (b"\xff", "nonsense", "Été", "away"):
                    await listener.client.publish("framelore/mode/set", payload, qos=1)
                await listener.sees("framelore/mode", b"away")
            await listener.sees("framelore/status", b"offline")
            async with delivering(tmp_path / "data", mqtt={"url": broker.url}) as service:
                await listener.sees("framelore/status", b"online")
                assert sensor in listener.latest() and select not in listener.latest()
                await listener.client.publish("framelore/mode/set", "home", qos=1)
                await listener.client.publish("framelore/ask", "{", qos=1)
                await until(lambda: listener.on("framelore/answer"))
                assert [one.mode for one in service.modes.history.changes] == ["été", "away"]


async def test_an_export_of_all_streams_has_the_modes(tmp_path):
    async with application(await yard_data(tmp_path)) as (_, http):

        async def modes(**window):
            rows = map(json.loads, (await http.get("/api/export", params=window)).text.splitlines())
            return [row["text"] for row in rows if row["kind"] == "mode"]

        for mode in ("home", "away"):
            await http.put("/api/mode", json={"mode": mode})
        assert await modes() == ["home", "away"]
        assert await modes(stream="yard") == await modes(until=5) == []
