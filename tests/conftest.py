import os
from math import inf

import pytest
from hypothesis import settings

from framelore.config.models import ModelSettings
from framelore.models.client import Models
from tests.needs import PATIENCE

pytest_plugins = ["tests.servers.llama"]

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if {"real_workers", "llama_server"} & set(item.fixturenames):
            item.add_marker("real")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome = "failed"
        report.longrepr = f"CI has every server and recording, so a skip is a failure: {report.longrepr}"
    return report


@pytest.fixture(scope="session")
def real_workers():
    """One set for the whole run, so that each model loads once."""
    from framelore.models.workers.pool import LocalWorkers

    with LocalWorkers(ModelSettings()) as workers:
        yield workers


@pytest.fixture
def real_models(real_workers):
    return Models(real_workers)


@pytest.fixture
def nothing_shed(monkeypatch):
    """On a slow machine, live media waits and is neither thinned nor shed. What is backfilled would fire no watch."""
    monkeypatch.setattr("framelore.ingest.capture.queue.MAX_WAIT", {"sight": inf, "hearing": inf})
    monkeypatch.setattr("framelore.ingest.capture.queue.MAX_ITEMS", inf)
    monkeypatch.setattr("framelore.ingest.backlog.CAPACITY", {"sight": inf, "hearing": inf})
    monkeypatch.setattr("framelore.ingest.backlog.THIN_FROM_SECONDS", inf)


@pytest.fixture
def no_stalls(monkeypatch):
    """A camera that shares the busy machine falls silent now and then, which would rightly count as an outage."""
    monkeypatch.setattr("framelore.ingest.sources.ffmpeg.READ_TIMEOUT", PATIENCE)
    monkeypatch.setattr("framelore.ingest.sources.ffmpeg.OPEN_TIMEOUT", PATIENCE)
    monkeypatch.setattr("framelore.ingest.capture.demux.GAP_SECONDS", PATIENCE)


@pytest.fixture
def every_loss_is_told(monkeypatch):
    """On a busy machine, a server's hanging up would be put down to our own lag."""
    monkeypatch.setattr("framelore.ingest.capture.receiver.HANG_UP_LAG", inf)
