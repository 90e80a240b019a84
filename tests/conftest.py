import os

import pytest
from hypothesis import settings

from framelore.config.models import ModelSettings
from framelore.models.client import Models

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
