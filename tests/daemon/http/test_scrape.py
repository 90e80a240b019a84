import subprocess

import pytest

from framelore.daemon.core.metrics import Metrics
from framelore.daemon.http.scrape import render_metrics
from framelore.models.chat import Prompt, Usage
from framelore.models.served.endpoint import COOLDOWN_SECONDS
from tests.daemon.alerts.carriers import delivering
from tests.models.served.chat_server import ChatServer, Response, saying
from tests.models.served.test_router import NOON, Count
from tests.needs import ROOT, program


def test_a_forgotten_stream_loses_every_series_and_others_keep_theirs():
    metrics = Metrics()
    for name in ("door", "yard"):
        metrics.stream_up.labels(name).set(1)
        metrics.watch_fired.labels("door", name).inc()
    metrics.forget("stream", "door")
    text = metrics.render().decode()
    assert 'stream="door"' not in text and 'framelore_watch_fired_total{stream="yard",watch="door"} 1.0' in text


async def test_a_model_server_and_its_budget_are_measured(tmp_path):
    now = NOON

    async def after_captions(count):
        for _ in range(count):
            await service.resources.served.ask("caption", Prompt("Count.", ("?",), 20), Count, ["door"], Usage())
        lines = (await render_metrics(service, 0)).decode().splitlines()
        values = dict(line.removeprefix("framelore_").rsplit(" ", 1) for line in lines)
        spent = [float(values[f'token_budget_spent{{use="{use}"}}']) for use in ("background", "questions")]
        left = float(values['token_budget_left{use="questions"}'])
        return float(values['model_server_up{endpoint="served"}']), spent, left

    async with ChatServer(Response(503), Response(401), saying('{"count": 2}')) as server:
        served = {"url": server.url, "retries": 0, "daily_tokens": 460, "question_share": 0.5}
        async with delivering(tmp_path, clock=lambda: now, served=served) as service:
            assert await after_captions(0) == (1, [0, 0], 460)
            assert await after_captions(1) == (0, [0, 0], 460)
            now += COOLDOWN_SECONDS
            assert await after_captions(1) == (0, [0, 0], 460)
            assert await after_captions(2) == (1, [0, 0], 240)
            assert await after_captions(1) == (1, [1, 0], 240)
            now += 86400
            assert await after_captions(0) == (1, [0, 0], 460)


@pytest.mark.real
@pytest.mark.parametrize("command", ["test rules rules.test.yml", "check config prometheus.yml"])
def test_promtool_passes_what_is_shipped(command):
    done = subprocess.run([program("promtool"), *command.split()], cwd=ROOT / "deploy/prometheus", capture_output=True)
    assert done.returncode == 0, done.stdout + done.stderr
