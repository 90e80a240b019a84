import asyncio
from datetime import UTC, datetime
from types import SimpleNamespace

import pytest

from framelore.config.mqtt import MqttSettings
from framelore.daemon.events import Event, Events
from framelore.daemon.metrics import Metrics
from framelore.daemon.mqtt import MqttBridge
from tests.mosquitto import Mosquitto

pytestmark = pytest.mark.real

EVENT = Event(kind="state", id="1", phase="start", stream="door", time=datetime.now(UTC), text="live")


async def test_the_bridge_ends_at_whatever_point_of_a_publication_it_is_cancelled(tmp_path):
    with Mosquitto(tmp_path) as broker:
        for turns in range(40):
            service = SimpleNamespace(events=Events(print), metrics=Metrics(), live={})
            bridge = asyncio.create_task(MqttBridge(service, MqttSettings(), broker.url).run())
            await asyncio.sleep(0.1)
            for _ in range(50):
                service.events.publish(EVENT)
            for _ in range(turns):
                await asyncio.sleep(0)
            bridge.cancel()
            await asyncio.wait([bridge], timeout=30)
            assert bridge.cancelled(), turns
