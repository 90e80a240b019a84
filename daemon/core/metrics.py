"""Prometheus metrics. No label holds free text."""

from itertools import product
from typing import get_args

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector, generate_latest

from framelore.query.types.messages import Method, Status

SECONDS = (0.01, 0.03, 0.1, 0.3, 1, 3, 10, 30, 100)


class Metrics:
    def __init__(self) -> None:
        self._registry = own = CollectorRegistry()
        ProcessCollector(registry=own)
        self.stream_up = Gauge("framelore_stream_up", "1 while media arrives.", ["stream"], registry=own)
        self.stream_paused = Gauge("framelore_stream_paused", "1 while a user has paused it.", ["stream"], registry=own)
        self.outages = Counter("framelore_stream_outages", "Times that it went down.", ["stream"], registry=own)
        self.watch_active = Gauge(
            "framelore_watch_active", "1 from a watch's firing to its end.", ["watch", "stream"], registry=own
        )
        self.watch_fired = Counter("framelore_watch_fired", "Times that it fired.", ["watch", "stream"], registry=own)
        self.watch_broken = Gauge(
            "framelore_watch_broken", "1 while a watch that is on has an error.", ["watch"], registry=own
        )
        self.lag = Gauge(
            "framelore_stream_lag_seconds", "How far a stage is behind its source.", ["stream", "stage"], registry=own
        )
        self.dropped = Counter(
            "framelore_dropped", "Items that a full queue gave up.", ["stream", "stage"], registry=own
        )
        self.shedding = Gauge("framelore_shedding", "1 while that work gives way to lag.", ["work"], registry=own)
        self.backfill_left = Gauge(
            "framelore_backfill_left_seconds", "Shed time that is yet to be gone over.", ["stream"], registry=own
        )
        self.backfilled = Counter(
            "framelore_backfilled_seconds", "Shed time that was gone over, for each sense.", ["stream"], registry=own
        )
        self.present = Gauge("framelore_present", "Things in view.", ["stream", "label"], registry=own)
        self.questions = Counter("framelore_questions", "Questions asked.", ["status", "method"], registry=own)
        # Prometheus sees no increase in a counter's first sample.
        for status, method in product(get_args(Status), get_args(Method)):
            self.questions.labels(status, method)
        self.answer_seconds = Histogram("framelore_answer_seconds", "Time to answer.", buckets=SECONDS, registry=own)
        self.model_seconds = Histogram(
            "framelore_model_seconds", "Time of a call to an embedded model.", ["model"], buckets=SECONDS, registry=own
        )
        self.model_tokens = Counter("framelore_model_tokens", "Tokens used on model servers.", ["role"], registry=own)
        self.storage_bytes = Gauge("framelore_storage_bytes", "Disk in use.", ["kind"], registry=own)
        self.disk_free = Gauge("framelore_disk_free_bytes", "Room left on the data folder's disk.", registry=own)
        self.disk_size = Gauge("framelore_disk_size_bytes", "Size of the data folder's disk.", registry=own)
        self.disk_short = Gauge(
            "framelore_disk_short", "1 while the disk has less room than is kept free.", registry=own
        )
        self.unforgotten = Gauge(
            "framelore_forget_unfinished", "Deletions, and rewritings of an upload, that are not done.", registry=own
        )
        self.shed_bytes = Counter("framelore_shed_bytes", "Deleted early, for lack of room.", ["kind"], registry=own)
        self.recording_stopped = Gauge(
            "framelore_recording_stopped", "1 while the disk has no room for video.", registry=own
        )
        self.deletion_wait = Gauge(
            "framelore_deletion_wait_seconds", "Until a deletion by age that waits.", ["stream", "kind"], registry=own
        )
        self.clock_jumps = Counter("framelore_clock_jumps", "Of the machine's clock, forward or back.", registry=own)
        self.stream_kept = Gauge(
            "framelore_stream_kept", "1 while a user has stopped its deletion by age.", ["stream"], registry=own
        )
        self.model_server_up = Gauge(
            "framelore_model_server_up", "0 if the last call found it away or was refused.", ["endpoint"], registry=own
        )
        self.budget_spent = Gauge(
            "framelore_token_budget_spent", "1 while the day's tokens for it are spent.", ["use"], registry=own
        )
        self.budget_left = Gauge(
            "framelore_token_budget_left", "Tokens that it may still use today.", ["use"], registry=own
        )
        self.alerts_waiting = Gauge(
            "framelore_alerts_waiting", "Alerts that a target has yet to take.", ["target"], registry=own
        )

    def forget(self, label: str, value: str) -> None:
        """Drop every series that has this label, as when its stream or watch is removed."""
        for metric in vars(self).values():
            if isinstance(metric, Counter | Gauge):
                series = (sample.labels for family in metric.collect() for sample in family.samples)
                for values in {tuple(labels.values()) for labels in series if labels.get(label) == value}:
                    metric.remove(*values)

    def render(self) -> bytes:
        return generate_latest(self._registry)
