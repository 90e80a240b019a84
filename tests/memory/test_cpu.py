from types import SimpleNamespace

import pytest

from framelore.config.errors import FrameloreError
from framelore.config.settings import Settings
from framelore.daemon.doctor.machine import check_cpu
from framelore.memory.store import Store


def pretend(monkeypatch, machine, level):
    monkeypatch.setattr("platform.machine", lambda: machine)
    monkeypatch.setattr("pyarrow.runtime_info", lambda: SimpleNamespace(detected_simd_level=level))


@pytest.mark.parametrize("level", ["none", "sse4_2", "avx"])
async def test_a_cpu_without_avx2_is_told_its_cure_before_a_folder_is_made(tmp_path, monkeypatch, level):
    pretend(monkeypatch, "x86_64", level)
    with pytest.raises(FrameloreError, match=r"no AVX2.*`host`.*pip install lancedb-compat"):
        async with Store(tmp_path / "data", Settings()):
            pass
    assert not (tmp_path / "data").exists()
    assert [(finding.check, "no AVX2" in str(finding)) for finding in check_cpu()] == [("cpu", True)]


@pytest.mark.parametrize(("machine", "level"), [("x86_64", "avx2"), ("x86_64", "avx512"), ("aarch64", "none")])
def test_other_cpus_pass(monkeypatch, machine, level):
    pretend(monkeypatch, machine, level)
    assert check_cpu() == []


def test_the_build_for_older_cpus_lifts_the_refusal(tmp_path, monkeypatch):
    pretend(monkeypatch, "x86_64", "avx")
    (info := tmp_path / "lancedb_compat-0.40.0.dist-info").mkdir()
    (info / "METADATA").write_text("Name: lancedb-compat\nVersion: 0.40.0\n")
    monkeypatch.syspath_prepend(tmp_path)
    assert check_cpu() == []
