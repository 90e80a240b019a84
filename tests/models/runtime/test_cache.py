"""Folders of the model cache, whole and damaged."""

import os
import shutil
import time
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import numpy as np
import pytest

from framelore.config.models import ModelSettings
from framelore.models.runtime import cache, network, source
from framelore.models.runtime.cache import CHECKSUMS, CONVERSION_BYTES, conversion_slot, made_once

WEIGHTS = np.arange(32768, dtype=np.float32)


def change_a_byte(file):
    """As a failing disk does: the size and the times stay."""
    before, content = file.stat(), bytearray(file.read_bytes())
    content[len(content) // 2] ^= 1
    file.write_bytes(content)
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))


DAMAGE = {
    "cut": lambda file: os.truncate(file, file.stat().st_size // 2),
    "emptied": lambda file: os.truncate(file, 0),
    "missing": lambda file: file.unlink(),
    "changed": change_a_byte,
}


def make(folder):
    """Whether it had to be made."""
    with made_once(folder) as draft:
        if draft:
            (draft / "inner").mkdir()
            (draft / "inner" / "weights").write_bytes(WEIGHTS.tobytes())
    return bool(draft)


def test_of_several_that_want_a_conversion_one_makes_it_and_all_see_it_whole(tmp_path):
    def want(_):
        with made_once(tmp_path / "model") as draft:
            if draft:
                (draft / "weights").write_text("whole")
        return bool(draft), (tmp_path / "model" / "weights").read_text()

    with ThreadPoolExecutor(4) as pool:
        assert sorted(pool.map(want, range(4))) == [(False, "whole")] * 3 + [(True, "whole")]


def test_what_a_killed_conversion_left_is_cleared_by_the_next(tmp_path):
    (tmp_path / "model.draft" / "new").mkdir(parents=True)
    with made_once(tmp_path / "model") as draft:
        assert draft
    assert [path.name for path in tmp_path.iterdir() if path.is_dir()] == ["model"]


@pytest.mark.parametrize(("cores", "fitting", "at_once"), [(2, 0.5, 1), (8, 2.5, 2), (2, 9, 2)])
def test_as_many_convert_at_once_as_there_are_cores_and_memory_for(tmp_path, monkeypatch, cores, fitting, at_once):
    monkeypatch.setattr(os, "cpu_count", lambda: cores)
    monkeypatch.setattr(cache, "memory_bytes", lambda: int(fitting * CONVERSION_BYTES))
    inside, together = [], Barrier(at_once, timeout=60)

    def convert(number):
        with conversion_slot(tmp_path):
            inside.append(number)
            together.wait()
            time.sleep(0.2)
            seen = len(inside)
            together.wait()
            inside.remove(number)
        return seen

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(convert, range(4))) == [at_once] * 4


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_folder_is_made_again_once(tmp_path, capsys, damage):
    folder = tmp_path / "model"
    assert [make(folder), make(folder)] == [True, False]
    DAMAGE[damage](folder / "inner" / "weights")
    assert [make(folder), make(folder)] == [True, False]
    assert (folder / "inner" / "weights").read_bytes() == WEIGHTS.tobytes()
    assert "is damaged (inner/weights" in capsys.readouterr().err
    assert [path.name for path in tmp_path.iterdir() if path.is_dir()] == ["model"]


@pytest.mark.parametrize("damage", ["cut", "emptied", "changed"])
def test_damaged_checksums_vouch_for_nothing(tmp_path, damage):
    make(tmp_path / "model")
    DAMAGE[damage](tmp_path / "model" / CHECKSUMS)
    assert make(tmp_path / "model")


def test_what_a_runtime_adds_is_no_damage(tmp_path):
    make(tmp_path / "model")
    (tmp_path / "model" / "kernels").write_text("built later")
    assert not make(tmp_path / "model")


@pytest.fixture
def adder(tmp_path, monkeypatch):
    """Opens a real OpenVINO network that adds WEIGHTS, and gives its folder and the conversions so far."""
    openvino = pytest.importorskip("openvino")
    from openvino import opset13

    conversions = []

    def convert(_worker, _name, _loader, arguments):
        given, draft = opset13.parameter([len(WEIGHTS)], np.float32), arguments[-1]
        openvino.save_model(openvino.Model(opset13.add(given, WEIGHTS), [given]), draft / "network.xml", False)
        (draft / "facts.json").write_text("{}")
        conversions.append(draft)

    monkeypatch.setattr(source.WorkerProcess, "load", convert)
    (tmp_path / "source").mkdir()
    settings = ModelSettings(reader=str(tmp_path / "source"), engine="openvino", device="cpu", cache=tmp_path / "cache")

    def use():
        opened = network.open_network(settings, "reader", "reader")
        assert (opened(np.zeros_like(WEIGHTS))[0] == WEIGHTS).all()
        return settings.cache / opened.identity, len(conversions)

    return use


@pytest.mark.parametrize("name", ["network.bin", "network.xml", "facts.json"])
@pytest.mark.parametrize("damage", ["cut", "emptied", "missing"])
def test_a_network_with_no_checksums_that_does_not_load_is_converted_again(adder, name, damage):
    folder, _ = adder()
    (folder / CHECKSUMS).unlink()
    DAMAGE[damage](folder / name)
    assert adder() == (folder, 2)


def test_a_network_with_no_checksums_that_loads_is_kept_and_checked_from_then_on(adder):
    folder, _ = adder()
    (folder / CHECKSUMS).unlink()
    assert adder() == (folder, 1)
    change_a_byte(folder / "network.bin")
    assert adder() == (folder, 2)


def test_a_network_is_compiled_once_and_its_graph_holds_no_weights(adder, monkeypatch):
    folder, _ = adder()
    [graph] = folder.glob("cpu/*/graph.blob")
    assert WEIGHTS.tobytes() not in graph.read_bytes()
    monkeypatch.setattr("openvino.Core.compile_model", None)
    assert adder() == (folder, 1)


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_graph_is_compiled_again_with_no_conversion(adder, damage):
    folder, _ = adder()
    [graph] = folder.glob("cpu/*/graph.blob")
    DAMAGE[damage](graph)
    damaged = graph.exists() and graph.read_bytes()
    assert adder() == (folder, 1)
    assert graph.read_bytes() != damaged


def test_a_network_runs_where_its_graph_cannot_be_kept(adder):
    folder, _ = adder()
    shutil.rmtree(folder / "cpu")
    (folder / "cpu").touch()
    assert adder() == (folder, 1)


def test_a_graph_that_reads_back_wrong_is_never_used(adder, monkeypatch):
    import openvino
    from openvino import opset13

    given = opset13.parameter([len(WEIGHTS)], np.float32)
    wrong = openvino.compile_model(openvino.Model(opset13.add(given, -WEIGHTS), [given]), "CPU")
    monkeypatch.setattr("openvino.Core.import_model", lambda *_: wrong)
    folder, _ = adder()
    assert adder() == (folder, 1) and not list(folder.glob("cpu/*/graph.blob"))
