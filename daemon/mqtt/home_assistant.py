"""Home Assistant's MQTT discovery: a device for each stream and each watch, one for the mode, and one for pictures.

Home Assistant runs the templates, so they are constants: no name or label is ever written into one.
"""

import json
from collections.abc import Iterator, Sequence
from importlib.metadata import version
from typing import Any, get_args

from framelore.config.mqtt import MqttSettings
from framelore.daemon.core.events import StreamState
from framelore.daemon.mqtt.picture_slots import SLOTS
from framelore.daemon.mqtt.topics import UNKNOWN, ModeView, Retained, StreamView, Topics, WatchView, slug

ORIGIN = {"name": "framelore", "sw_version": version("framelore")}
KNOWN_VALUE = "{{ None if value == '" + UNKNOWN + "' else value }}"
# Home Assistant passes over a message that a template makes empty.
LEFT_OR_TAKEN = (
    "{{ dict(value_json, event_type=value_json.change) | tojson"
    " if value_json.get('change') in ('left', 'taken') else '' }}"
)

DiscoveredEntity = tuple[str, str, dict[str, Any]]
"""Its platform, its key within its device, and its own options."""


class Discovery:
    def __init__(self, settings: MqttSettings) -> None:
        self._settings = settings
        self._topics = Topics(settings.prefix)

    def configs(self, streams: Sequence[StreamView], watches: Sequence[WatchView], mode: ModeView) -> Retained:
        configs = self._device("daemon", "mode", "", self._of_mode(mode))
        for stream in streams:
            configs |= self._device("stream", stream.name, stream.title or stream.name, self._of_stream(stream))
        for watch in watches:
            configs |= self._device("watch", watch.name, f"watch {watch.title or watch.name}", self._of_watch(watch))
        if watches:
            configs |= self._device("daemon", "pictures", "pictures", self._of_pictures())
        return configs

    def _device(self, kind: str, name: str, title: str, entities: Iterator[DiscoveredEntity]) -> Retained:
        prefix = self._settings.prefix
        node, name = f"{slug(prefix)}_{kind}_{name}", f"{prefix} {title}".strip()
        device = {"identifiers": [node], "name": name, "manufacturer": "framelore", "model": kind}
        shared = {"device": device, "origin": ORIGIN, "availability": [{"topic": self._topics.status}], "qos": 1}
        return {
            f"{self._settings.discovery_prefix}/{platform}/{node}/{key}/config": json.dumps(
                {"unique_id": f"{node}/{key}", **shared, **options}
            )
            for platform, key, options in entities
        }

    def _of_mode(self, mode: ModeView) -> Iterator[DiscoveredEntity]:
        topics = self._topics
        shown = {"name": "Mode", "icon": "mdi:shield-home", "state_topic": topics.mode, "value_template": KNOWN_VALUE}
        if self._settings.control:
            yield "select", "mode", {**shown, "options": list(mode.names), "command_topic": topics.set_mode}
        else:
            yield "sensor", "mode", {**shown, **_one_of(mode.names)}

    def _of_pictures(self) -> Iterator[DiscoveredEntity]:
        for slot in SLOTS:
            shown = {"name": str(slot), "image_topic": self._topics.picture(slot), "content_type": "image/jpeg"}
            # That category keeps them off the dashboards that Home Assistant makes by itself.
            yield "image", str(slot), {**shown, "entity_category": "diagnostic"}

    def _of_stream(self, stream: StreamView) -> Iterator[DiscoveredEntity]:
        topics = self._topics
        state = topics.stream(stream.name, "state")
        yield "sensor", "state", {"name": "State", "state_topic": state, **_one_of(get_args(StreamState))}
        if self._settings.control:
            template = "{{ 'OFF' if value == 'paused' else 'ON' }}"
            yield _switch(state, template, topics.stream(stream.name, "set"))
        # A camera that is down has not seen an empty drive.
        is_live = {"topic": state, "value_template": "{{ 'online' if value == 'live' else 'offline' }}"}
        while_live = {"availability": [{"topic": topics.status}, is_live], "availability_mode": "all"}
        for label in stream.counts:
            counted = {"state_topic": topics.count(stream.name, label), **while_live}
            anyone = {"device_class": "occupancy", "value_template": "{{ 'ON' if value | int(0) else 'OFF' }}"}
            name = label.capitalize()
            yield "binary_sensor", f"present_{slug(label)}", {"name": name, **counted, **anyone}
            yield "sensor", f"count_{slug(label)}", {"name": f"{name} count", **counted, "state_class": "measurement"}
        for name, zone in stream.zones.items():
            shown = {
                "name": f"Zone {name}",
                "state_topic": topics.zone(stream.name, name),
                "value_template": KNOWN_VALUE,
            }
            yield "sensor", f"zone_{slug(name)}", {**shown, **_one_of(zone.taught), **while_live}
        if stream.motion:
            motion = {"state_topic": topics.stream(stream.name, "motion"), "value_template": KNOWN_VALUE, **while_live}
            yield "binary_sensor", "motion", {"name": "Motion", "device_class": "motion", **motion}
            events = {"state_topic": topics.stream(stream.name, "events"), "value_template": LEFT_OR_TAKEN}
            yield "event", "left_or_taken", {"name": "Left or taken", "event_types": ["left", "taken"], **events}
        for line in stream.lines:
            # A count may fall when a sighting is forgotten or marked as wrong, which is no new day.
            today = {
                "name": f"Line {line.line} {line.direction}",
                "state_topic": topics.line(stream.name, line),
                "json_attributes_topic": topics.line(stream.name, line),
                "value_template": "{{ value_json.count }}",
                "state_class": "total",
                "last_reset_value_template": "{{ value_json.since }}",
            }
            yield "sensor", f"line_{slug(f'{line.line} {line.direction}')}", today

    def _of_watch(self, watch: WatchView) -> Iterator[DiscoveredEntity]:
        topics = self._topics
        state = topics.watch(watch.name, "state")
        # An event entity shows every firing, however short.
        alerts = {
            "name": "Alert",
            "state_topic": topics.alert(watch.name),
            "event_types": ["start", "update", "end"],
            "value_template": "{{ dict(value_json, event_type=value_json.phase) | tojson }}",
        }
        yield "event", "alert", alerts
        picture = {"name": "Picture", "image_topic": topics.image(watch.name), "content_type": "image/jpeg"}
        yield "image", "picture", picture
        problem = {"name": "Problem", "device_class": "problem", "state_topic": state, "json_attributes_topic": state}
        yield "binary_sensor", "problem", {**problem, "value_template": "{{ 'ON' if value_json.error else 'OFF' }}"}
        if not watch.scheduled:
            # A watch that does not work has not seen that nothing happened. One that is firing works somewhere.
            template = "{{ 'offline' if value_json.error and not value_json.active else 'online' }}"
            active = {
                "name": "Active",
                "state_topic": state,
                "value_template": "{{ 'ON' if value_json.active else 'OFF' }}",
                "json_attributes_topic": state,
                "availability": [{"topic": topics.status}, {"topic": state, "value_template": template}],
                "availability_mode": "all",
            }
            yield "binary_sensor", "active", active
        if self._settings.control:
            yield _switch(state, "{{ 'ON' if value_json.enabled else 'OFF' }}", topics.watch(watch.name, "set"))


def _one_of(states: Sequence[str]) -> dict[str, Any]:
    return {"device_class": "enum", "options": list(states)}


def _switch(state: str, template: str, command: str) -> DiscoveredEntity:
    options = {"name": "Enabled", "state_topic": state, "value_template": template, "command_topic": command}
    return "switch", "enabled", options
