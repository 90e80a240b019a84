import re
import shlex
import subprocess

import pytest

from framelore.config.settings import load_settings
from tests.daemon.running import COMMAND
from tests.needs import ROOT, program

UNIT = ROOT / "deploy" / "systemd" / "framelore.service"


@pytest.mark.real
def test_systemd_has_no_complaint_about_the_unit(tmp_path):
    unit = tmp_path / UNIT.name
    unit.write_text(UNIT.read_text().replace("/opt/framelore/bin/framelore", str(COMMAND)))
    result = subprocess.run([program("systemd-analyze"), "verify", unit], capture_output=True, text=True, timeout=120)
    # A misspelt key is only a warning, which names the unit. Warnings about the machine's own units don't count.
    assert result.returncode == 0 and UNIT.name not in result.stdout + result.stderr, result.stderr


def test_the_unit_keeps_its_data_and_models_where_it_may_write(monkeypatch):
    keys = dict(re.findall(r"^(\w+)=(.*)", UNIT.read_text(), re.MULTILINE))
    for assignment in shlex.split(keys["Environment"]):
        monkeypatch.setenv(*assignment.split("=", 1))
    settings = load_settings(ROOT / "deploy" / "framelore.toml")
    assert settings.data.is_relative_to(f"/var/lib/{keys['StateDirectory']}")
    assert settings.models.cache.is_relative_to(f"/var/cache/{keys['CacheDirectory']}")
