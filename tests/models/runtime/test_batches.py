"""What a GPU changes, as far as a CPU can show it. bench/gpu.py runs the rest on a GPU."""

import sys
from types import SimpleNamespace

import numpy as np
import pytest

from framelore.config.models import ModelSettings
from framelore.models.adapters.embedders import ImageEncoder
from framelore.models.client import GpuUnusable, ModelUnavailable
from framelore.models.runtime import ctranslate2
from framelore.models.runtime.ctranslate2 import ON_CPU, ctranslate_placement
from framelore.models.runtime.network import run_images
from framelore.models.runtime.openvino_network import OpenVinoNetwork
from framelore.models.runtime.torch_network import TorchNetwork


def network_of(run, batch_size=1):
    import torch

    module = torch.nn.Module()
    module.forward = run
    metadata = {"side": 8, "mean": [0, 0, 0], "std": [1, 1, 1]}
    network = TorchNetwork(ModelSettings(device="cpu"), SimpleNamespace(module=module, metadata=metadata), "test")
    network.batch_size = batch_size
    return network


def mean_colour(batches):
    def run(pixels):
        batches.append(len(pixels))
        return (pixels.mean((2, 3)),)

    return run


def test_pictures_go_in_batches_and_come_back_in_order():
    batches, colours = [], np.array([[10 * number, 100, 200] for number in range(7)])
    pictures = [np.full((20 + number, 30, 3), colour, np.uint8) for number, colour in enumerate(colours)]
    vectors = ImageEncoder(network_of(mean_colour(batches), batch_size=3)).embed_images(pictures)
    assert batches == [3, 3, 1]
    assert vectors == pytest.approx(colours / np.linalg.norm(colours, axis=1, keepdims=True), abs=1e-5)


def test_large_inputs_go_in_smaller_batches():
    batches = []
    run_images(network_of(mean_colour(batches), batch_size=16), [np.zeros((4, 4, 3), np.uint8)] * 3, 1400, 1400)
    assert batches == [2, 1]


def test_a_network_that_overflows_half_precision_goes_on_in_full():
    network = network_of(lambda rows: (rows @ rows.T,))
    network.half = True
    (small,) = network(np.float32([[1.0001, 0]]))
    assert network.half and small.dtype == np.float32 and small.item() == 1
    (large,) = network(np.float32([[300, 0]]))
    assert not network.half and large.item() == 90_000


@pytest.fixture
def gpu(monkeypatch):
    types = {"float32", "float16", "int8_float16", "int8_float32"}
    library = SimpleNamespace(get_cuda_device_count=lambda: 1, get_supported_compute_types=lambda _: types)
    monkeypatch.setitem(sys.modules, "ctranslate2", library)
    return types


def test_ctranslate_can_not_use_a_gpu_without_its_cublas(gpu, monkeypatch):
    monkeypatch.setattr(ctranslate2, "CUBLAS", "libabsent.so.12")
    with pytest.raises(GpuUnusable, match="pip install nvidia-cublas-cu12"):
        ctranslate_placement(ModelSettings())


def test_ctranslate_multiplies_in_float16_only_where_the_model_fits_it(gpu, monkeypatch):
    monkeypatch.setattr(ctranslate2, "_load_cublas", lambda: True)
    assert ctranslate_placement(ModelSettings()) == ("cuda", "int8_float32")
    gpu.add("int8_bfloat16")
    assert ctranslate_placement(ModelSettings()) == ("cuda", "int8_bfloat16")
    assert ctranslate_placement(ModelSettings(), fits_float16=True) == ("cuda", "float16")
    assert ctranslate_placement(ModelSettings(device="cpu")) == ON_CPU


def test_an_intel_gpu_is_used_where_it_is_found_and_is_an_error_elsewhere(tmp_path, monkeypatch):
    # As in a worker.
    monkeypatch.setitem(sys.modules, "openvino_telemetry", None)
    import openvino
    from openvino import opset13

    given = opset13.parameter([2], np.float32)
    openvino.save_model(openvino.Model([given * np.float32([2, 3])], [given]), tmp_path / "network.xml")
    (tmp_path / "facts.json").write_text("{}")
    asked = []

    class Core(openvino.Core):
        available_devices = ("CPU",)

        def compile_model(self, model, device, options):
            asked.append(device)
            return super().compile_model(model, "CPU")

    monkeypatch.setattr(openvino, "Core", Core)
    settings = ModelSettings(device="intel-gpu")
    with pytest.raises(ModelUnavailable, match=r"^models\.device: OpenVINO finds no Intel GPU"):
        OpenVinoNetwork(settings, tmp_path, on_gpu=True)
    Core.available_devices += ("GPU.0",)
    assert OpenVinoNetwork(settings, tmp_path, on_gpu=True)(np.ones(2, np.float32))[0].tolist() == [2, 3]
    assert asked == ["GPU"] and ctranslate_placement(settings) == ON_CPU
    with pytest.raises(ValueError, match="leave engine out"):
        ModelSettings(device="intel-gpu", engine="torch")
