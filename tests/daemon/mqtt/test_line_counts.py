"""Motion and the counts of lines, as the broker and Home Assistant get them."""

import json
from types import SimpleNamespace

from jinja2 import Template

from framelore.daemon.mqtt.retained import RetainedTopics
from framelore.memory.views.appearances import assign
from tests.daemon.alerts.carriers import delivering
from tests.daemon.streams.test_events import sight
from tests.ingest.types.test_crossings import GATE, walk

MIDNIGHT = 1_800_057_600
LINE = "framelore/streams/yard/lines/gate"


async def test_a_line_counts_since_midnight_across_a_restart(tmp_path):
    held, now = {}, MIDNIGHT + 1000
    stream = SimpleNamespace(state="live", present={}, motion=None)

    def running():
        return delivering(tmp_path, {"yard": stream}, lambda: now, timezone="UTC", streams={"yard": {"lines": GATE}})

    def inward(start, **fields):
        return walk((0.5, 0.4), (0.5, 0.8), start=MIDNIGHT + start, **fields)

    async def retain(topic, payload):
        held[topic] = payload

    async def counted():
        await topics.update(retain)
        return json.loads(held[f"{LINE}/in"])["labels"]

    async with running() as service:
        store, topics = service.resources.store, RetainedTopics(service)
        await store.put([sight(MIDNIGHT - 100, now, "fixed"), inward(-50), inward(10), inward(990, label="car")])
        assert await counted() == await counted() == {"person": 1, "car": 1}
        await store.put([inward(995)])
        assert await counted() == {"person": 2, "car": 1}
        assert json.loads(held[f"{LINE}/out"]) == {"count": 0, "labels": {}, "since": "2027-01-16T00:00:00+00:00"}
        assert held["framelore/streams/yard/motion"] == "unknown"
    async with running() as service:
        held, topics, stream.motion = {}, RetainedTopics(service), True
        assert await counted() == {"person": 2, "car": 1} and held["framelore/streams/yard/motion"] == "ON"
        await service.resources.store.put([assign(inward(10), None, None)])
        now += 600
        assert await counted() == {"person": 1, "car": 1}

        configs = {one["name"]: one for one in (json.loads(held[key]) for key in held if key.endswith("/config"))}
        sensor = configs["Line gate in"]
        assert Template(sensor["value_template"]).render(value_json=json.loads(held[sensor["state_topic"]])) == "2"
        event = Template(configs["Left or taken"]["value_template"])
        assert json.loads(event.render(value_json={"change": "taken"}))["event_type"] == "taken"
        assert event.render(value_json={"change": "moved"}) == event.render(value_json={"kind": "speech"}) == ""

        now += 86400
        assert await counted() == {}
