from types import SimpleNamespace

import pytest

from framelore.config.errors import FrameloreError
from framelore.config.settings import Settings
from framelore.daemon.cli.doctor.machine import check_cpu
from framelore.memory.store.store import Store


def pretend(monkeypatch, machine, flags):
    monkeypatch.setattr("platform.machine", lambda: machine)
    monkeypatch.setattr("framelore.memory.types.cpu.CPU_INFO", SimpleNamespace(read_text=lambda: f"flags\t: {flags}\n"))


def install_lancedb(monkeypatch, folder, table_module):
    (package := folder / "lancedb").mkdir()
    (package / "__init__.py").touch()
    (package / "table.py").write_text(table_module)
    monkeypatch.setenv("PYTHONPATH", str(folder))


async def test_a_cpu_without_avx2_is_told_its_cure_before_a_folder_is_made(tmp_path, monkeypatch):
    pretend(monkeypatch, "x86_64", "sse4_2 avx")
    install_lancedb(monkeypatch, tmp_path, "import signal; signal.raise_signal(signal.SIGILL)")
    with pytest.raises(FrameloreError, match=r"no AVX2.*needs it.*`host`.*pip install .lancedb-compat"):
        async with Store(tmp_path / "data", Settings()):
            pass
    assert not (tmp_path / "data").exists()
    assert [(finding.check, "no AVX2" in str(finding)) for finding in check_cpu()] == [("cpu", True)]


@pytest.mark.parametrize(("machine", "flags"), [("x86_64", "sse4_2 avx avx2"), ("aarch64", "fp asimd")])
def test_other_cpus_are_not_tried(tmp_path, monkeypatch, machine, flags):
    pretend(monkeypatch, machine, flags)
    install_lancedb(monkeypatch, tmp_path, "")
    assert check_cpu() == []


def test_a_build_that_runs_lifts_the_refusal(monkeypatch):
    pretend(monkeypatch, "x86_64", "avx")
    assert check_cpu() == []


def test_a_build_that_cannot_erase_is_refused(tmp_path, monkeypatch):
    pretend(monkeypatch, "x86_64", "avx")
    install_lancedb(monkeypatch, tmp_path, "")
    assert ["too old" in str(finding) for finding in check_cpu()] == [True]
