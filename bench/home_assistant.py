"""Checks discovery, and the examples of docs/home-assistant.md, in a real Home Assistant.

Home Assistant needs a Python of its own. It listens on every address, so it gets a network of its own too:

    micromamba create -y -p /tmp/ha -c conda-forge python=3.14 pip
    /tmp/ha/bin/pip install homeassistant paho-mqtt hassil home-assistant-intents gazetteer-matcher \\
        aiohasupervisor PyTurboJPEG av numpy
    sudo unshare -n sh -c 'ip link set lo up && /tmp/ha/bin/python -P bench/home_assistant.py'

Nothing can be downloaded there, so run `make models` first.
"""

import asyncio
import logging
import os
import re
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from datetime import datetime, timedelta
from functools import partial
from pathlib import Path

import aiohttp
from homeassistant import auth, bootstrap, config, config_entries, const, core, loader
from homeassistant.components import image
from homeassistant.core_config import async_process_ha_core_config
from homeassistant.helpers import aiohttp_client, device_registry
from homeassistant.setup import async_setup_component

ROOT = Path(__file__).resolve().parent.parent
TIMEOUT_SECONDS = 200
SETTINGS = f"""
token = "sesame"
mqtt = {{ url = "mqtt://127.0.0.1", control = true }}
watches.visitor = {{ when = "a cat appears while I'm away", updates = true }}
[streams.door]
url = "{ROOT / "examples" / "sample.mp4"}"
stages = ["sightings", "key_frames"]
fps = 2
zones.gate = [[0.1, 0.1], [0.9, 0.1], [0.9, 0.9], [0.1, 0.9]]
"""


class Complaints(logging.Handler):
    """Home Assistant logs a discovery message, a state or a template that it can't take."""

    def __init__(self):
        super().__init__(logging.WARNING)
        self.lines = []

    def emit(self, record):
        print("  Home Assistant:", record.name, record.getMessage())
        if re.search("mqtt|template|automation|sensor|event|image|switch|select|rest_command|entity", record.name):
            self.lines.append(record.getMessage())


class PlainResolver(aiohttp.ThreadedResolver):
    """In place of Home Assistant's, which starts mDNS."""

    real_close = aiohttp.ThreadedResolver.close


async def start_home_assistant(folder):
    examples = re.findall(r"```yaml\n(.*?)```", (ROOT / "docs" / "home-assistant.md").read_text(), re.DOTALL)
    (folder / "configuration.yaml").write_text("\n".join(examples).replace("framelore.local", "127.0.0.1"))
    (folder / "secrets.yaml").write_text("framelore_authorization: Bearer sesame\n")
    hass = core.HomeAssistant(str(folder))
    hass.config.skip_pip = True
    hass.data[aiohttp_client.DATA_RESOLVER] = PlainResolver()
    loader.async_setup(hass)
    settings = await config.async_hass_config_yaml(hass)
    hass.config_entries = config_entries.ConfigEntries(hass, settings)
    await bootstrap.async_load_base_functionality(hass)
    await async_process_ha_core_config(hass, {})
    hass.auth = await auth.auth_manager_from_config(hass, [], [])
    for part in ("homeassistant", "mqtt", "rest_command", "conversation"):
        assert await async_setup_component(hass, part, settings), part
    await hass.async_start()
    flow = await hass.config_entries.flow.async_init("mqtt", context={"source": "user"})
    broker = {"broker": "127.0.0.1", "port": 1883, "other_settings": {"set_client_cert": False, "set_ca_cert": "off"}}
    await hass.config_entries.flow.async_configure(flow["flow_id"], broker)
    hass.states.async_set("zone.home", "1")
    assert await async_setup_component(hass, "automation", settings)
    return hass


async def check(hass, api, serve):
    async def until(what, holds):
        async with asyncio.timeout(TIMEOUT_SECONDS):
            while not holds():
                await asyncio.sleep(0.05)
        print("ok:", what, flush=True)

    async def shows(entity, state):
        await until(f"{entity} is {state}", lambda: getattr(hass.states.get(entity), "state", None) == state)

    async def turn(entity, state):
        await hass.services.async_call("switch", f"turn_{state}", {"entity_id": entity}, blocking=True)
        await shows(entity, state)

    def note_phase(event):
        if event.data["entity_id"] == "event.framelore_watch_visitor_alert" and (state := event.data["new_state"]):
            phases.extend(filter(None, [state.attributes.get("event_type")]))

    notified, phases = [], []
    hass.bus.async_listen(const.EVENT_STATE_CHANGED, core.callback(note_phase))
    hass.services.async_register("notify", "mobile_app_my_phone", lambda call: notified.append(call.data))

    async def mode_is(mode):
        await shows("select.framelore_mode", mode)
        assert (await (await api.get("/api/mode")).json())["mode"] == mode

    daemon = serve()
    await shows("select.framelore_mode", "unknown")
    hass.states.async_set("zone.home", "0")
    await mode_is("away")

    await shows("sensor.framelore_door_state", "live")
    await shows("sensor.framelore_door_person_count", "1")
    await shows("binary_sensor.framelore_door_person", "on")
    await shows("binary_sensor.framelore_watch_visitor_active", "on")
    await shows("binary_sensor.framelore_door_cat", "on")
    await until("the phone is notified", lambda: notified)
    print("  ", dict(notified[0]))
    picture = await image.async_get_image(hass, notified[0]["data"]["image"].rpartition("/")[2])
    assert picture.content.startswith(b"\xff\xd8")
    assert (await image.async_get_image(hass, "image.framelore_watch_visitor_picture")).content.startswith(b"\xff\xd8")
    assert hass.states.get("event.framelore_watch_visitor_alert").attributes["id"] == notified[0]["data"]["tag"]

    began = datetime.fromisoformat((await (await api.get("/api/streams")).json())["items"][0]["start"])
    for state, seconds in (("rocket", (8, 11)), ("cat", (15, 16))):
        await until("the example has been seen", lambda: datetime.now(began.tzinfo) > began + timedelta(seconds=18))
        at = [(began + timedelta(seconds=second)).isoformat() for second in seconds]
        await api.post("/api/states", json={"stream": "door", "zone": "gate", "state": state, "at": at})
    await shows("sensor.framelore_door_zone_gate", "unknown")
    await shows("sensor.framelore_door_zone_gate", "rocket")
    await shows("binary_sensor.framelore_watch_visitor_active", "off")

    hass.states.async_set("zone.home", "2")
    await mode_is("home")
    await api.post("/api/modes", json={"name": "Été à Paris"})
    await until(
        "it is offered", lambda: "été à paris" in hass.states.get("select.framelore_mode").attributes["options"]
    )
    chosen = {"entity_id": "select.framelore_mode", "option": "été à paris"}
    await hass.services.async_call("select", "select_option", chosen, blocking=True)
    await mode_is("été à paris")

    await turn("switch.framelore_watch_visitor_enabled", "off")
    await turn("switch.framelore_watch_visitor_enabled", "on")
    await turn("switch.framelore_door_enabled", "off")
    await shows("sensor.framelore_door_state", "paused")
    await shows("binary_sensor.framelore_door_person", "unavailable")

    said = {"text": "ask the cameras how many cats were there"}
    reply = await hass.services.async_call("conversation", "process", said, blocking=True, return_response=True)
    spoken = reply["response"]["speech"]["plain"]["speech"]
    asked = await (await api.post("/api/ask", json={"question": "how many cats were there"})).json()
    assert asked["status"] == "answered" and spoken == asked["answer"], (spoken, asked)
    print("ok: Assist says:", spoken)

    await api.post("/api/watches", json={"name": "recap", "ask": "What happened?", "schedule": "0 7 * * *"})
    await shows("switch.framelore_watch_recap_enabled", "on")
    await api.delete("/api/watches/recap")
    devices = device_registry.async_get(hass).devices
    await until("a removed watch leaves no device", lambda: not any("recap" in one.name for one in devices))
    assert not [entity for entity in hass.states.async_entity_ids() if "recap" in entity]

    daemon.kill()
    await shows("sensor.framelore_door_state", "unavailable")
    await shows("select.framelore_mode", "unavailable")
    hass.states.async_set("zone.home", "0")
    daemon = serve()
    await mode_is("away")
    daemon.kill()
    await shows("select.framelore_mode", "unavailable")
    serve(FRAMELORE_MQTT__CONTROL="false")
    await shows("sensor.framelore_mode", "away")
    await until("without control there is no select", lambda: not hass.states.get("select.framelore_mode"))
    print("   events:", ", ".join(phases))
    assert {"start", "update", "end"} <= set(phases)


async def main(folder, stack):
    def spawn(*command, **variables):
        process = stack.enter_context(subprocess.Popen(command, cwd=folder, env=os.environ | variables))
        stack.callback(process.terminate)
        return process

    logging.getLogger().addHandler(complaints := Complaints())
    (folder / "framelore.toml").write_text(SETTINGS)
    spawn("mosquitto")
    hass = await start_home_assistant(folder)
    try:
        serve = partial(spawn, ROOT / ".venv" / "bin" / "framelore", "serve", "-c", "framelore.toml")
        headers = {"authorization": "Bearer sesame"}
        async with aiohttp.ClientSession("http://127.0.0.1:8420", headers=headers, raise_for_status=True) as api:
            await check(hass, api, serve)
        assert not complaints.lines, complaints.lines
        print(f"Home Assistant {const.__version__} took everything without complaint.")
    finally:
        for state in sorted(hass.states.async_all(), key=lambda state: state.entity_id):
            print("  ", state.entity_id, state.state)
        await hass.async_stop()


if __name__ == "__main__":
    if subprocess.run(["ip", "route"], capture_output=True, check=True).stdout:
        sys.exit("Run this in a network namespace of its own: see the top of the file.")
    with tempfile.TemporaryDirectory() as temporary, ExitStack() as processes:
        asyncio.run(main(Path(temporary), processes))
