import asyncio
from types import SimpleNamespace

import pytest

from framelore.config.settings import load_settings
from framelore.daemon.core.events import Event
from framelore.daemon.mqtt.bridge import MqttBridge
from framelore.daemon.service import open_service
from tests.daemon.alerts.carriers import NOON, Listener
from tests.needs import PATIENCE
from tests.scripted import ScriptedWorkers
from tests.servers.mosquitto import Mosquitto

pytestmark = pytest.mark.real

EVENT = Event(kind="speech", id="1", phase="end", stream="door", time=NOON, text="Hello.")
NO_ALERTS = SimpleNamespace(deliver=lambda *_: asyncio.Future())


async def test_the_bridge_ends_and_says_so_at_whatever_point_of_a_publication_it_is_cancelled(tmp_path):
    with Mosquitto(tmp_path) as broker:
        settings = load_settings(data=tmp_path / "data", mqtt={"url": broker.url})
        async with Listener(broker) as listener, open_service(settings, ScriptedWorkers()) as service:
            for turns in range(40):
                bridge = asyncio.create_task(MqttBridge(service, NO_ALERTS).run())
                await listener.sees("framelore/status", b"online")
                for _ in range(50):
                    service.events.publish(EVENT)
                for _ in range(turns):
                    await asyncio.sleep(0)
                bridge.cancel()
                await asyncio.wait([bridge], timeout=PATIENCE)
                assert bridge.cancelled(), turns
                await listener.sees("framelore/status", b"offline")
