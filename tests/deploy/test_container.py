"""No container runs here. Each file meets its validator, and the commands in them run outside a container."""

import asyncio
import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import aiomqtt
import pytest

from framelore.config.settings import load_settings
from framelore.models.client import ModelUnavailable
from tests.daemon.running import eventually, serving
from tests.needs import ROOT, free_port, program
from tests.scripted import scripted_models

pytestmark = pytest.mark.real

DOCKERFILE = ROOT / "deploy" / "Dockerfile"
SECRETS = {"FRAMELORE_TOKEN": "a" * 48, "FRAMELORE_READ_TOKEN": "b" * 48, "MQTT_PASSWORD": "c" * 48}


def run(*command, **options):
    return subprocess.run(command, capture_output=True, text=True, timeout=120, **options)


def compose(folder, variables, *flags):
    shutil.copytree(ROOT / "deploy", folder / "deploy", ignore=shutil.ignore_patterns(".env"), dirs_exist_ok=True)
    (folder / "deploy/compose/.env").write_text("".join(f"{key}={value}\n" for key, value in variables.items()))
    command = (program("docker-compose"), *flags, "config", "--format", "json")
    return run(*command, cwd=folder / "deploy/compose", env={"HOME": str(folder)})


@pytest.fixture(scope="module")
def services(tmp_path_factory):
    result = compose(tmp_path_factory.mktemp("compose"), SECRETS)
    assert (result.returncode, result.stderr) == (0, "")
    return json.loads(result.stdout)["services"]


def mounts(service):
    """From a path in the container to the file that is put there."""
    return {volume["target"]: Path(volume["source"]) for volume in service["volumes"] if volume["type"] == "bind"}


def moved(text, places):
    return re.sub("|".join(map(re.escape, places)), lambda found: str(places[found[0]]), text)


def test_the_dockerfile_passes_its_linter():
    # Its slow checks would ask a registry about the base image.
    flags = ("--no-config", "--slow-checks=off", "--fail-level=warning")
    result = run(Path(sys.executable).with_name("tally"), "lint", *flags, DOCKERFILE)
    assert result.returncode == 0, result.stdout + result.stderr


async def test_the_health_check_needs_no_token_or_model_and_fails_with_no_daemon(tmp_path):
    (listed,) = re.findall(r"^HEALTHCHECK .*\\\n\s*CMD (.*)", DOCKERFILE.read_text(), re.MULTILINE)
    command = [sys.executable, *json.loads(listed)[1:]]

    def missing(_):
        raise ModelUnavailable("not downloaded yet")

    workers = scripted_models(parse=missing).workers
    async with serving(tmp_path, workers, until="/healthz", token="a" * 48) as http:
        variables = {"FRAMELORE_PORT": str(http.base_url.port)}
        assert (await asyncio.to_thread(run, *command, env=variables)).returncode == 0
    assert run(*command, env=variables).returncode == 1


def test_vllm_starts_only_with_its_profile(services, tmp_path):
    assert set(services) == {"framelore", "mosquitto", "prometheus"}
    assert "vllm" in json.loads(compose(tmp_path, SECRETS, "--profile", "vllm").stdout)["services"]


def test_compose_refuses_to_start_with_a_secret_missing(tmp_path):
    result = compose(tmp_path, SECRETS | {"MQTT_PASSWORD": ""})
    assert result.returncode and "MQTT_PASSWORD" in result.stderr


def test_what_the_container_is_given_makes_valid_settings(services, monkeypatch):
    service = services["framelore"]
    for key, value in [*re.findall(r"(FRAMELORE_\w+)=(\S+)", DOCKERFILE.read_text()), *service["environment"].items()]:
        monkeypatch.setenv(key, value)
    settings = load_settings(mounts(service)[service["command"][-1]])
    assert (settings.host, settings.port) == ("0.0.0.0", service["ports"][0]["target"])
    assert str(settings.data) in [volume["target"] for volume in service["volumes"]]
    assert settings.token and settings.read_token and settings.mqtt.url


def test_prometheus_takes_its_configuration(services, tmp_path):
    service, config = services["prometheus"], tmp_path / "prometheus.yml"
    (tmp_path / "token").touch()
    places = mounts(service) | {service["secrets"][0]["target"]: tmp_path / "token"}
    config.write_text(moved(places["/etc/prometheus/prometheus.yml"].read_text(), places))
    result = run(program("promtool"), "check", "config", config)
    assert result.returncode == 0 and "rules found" in result.stdout, result.stdout + result.stderr


async def test_the_broker_wants_its_password(services, tmp_path):
    service, port, config = services["mosquitto"], free_port(), tmp_path / "mosquitto.conf"
    ((inside, shipped),) = mounts(service).items()
    places = {inside: config, "/mosquitto/data": tmp_path, "1883": f"{port} 127.0.0.1", "$$": "$"}
    config.write_text("user root\n" + moved(shipped.read_text(), places))
    search = os.pathsep.join([os.path.dirname(program("mosquitto")), os.environ["PATH"]])

    async def connect(**login):
        try:
            async with aiomqtt.Client("127.0.0.1", port, **login):
                return "accepted"
        except aiomqtt.MqttCodeError:
            return "refused"
        except aiomqtt.MqttError:
            assert broker.poll() is None

    command = [moved(word, places) for word in service["command"]]
    with subprocess.Popen(command, env=service["environment"] | {"PATH": search}) as broker:
        try:
            assert await eventually(connect) == "refused"
            assert await connect(username="framelore", password="wrong") == "refused"
            assert await connect(username="framelore", password=SECRETS["MQTT_PASSWORD"]) == "accepted"
        finally:
            broker.kill()
