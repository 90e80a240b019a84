"""A real OpenAI-compatible server: llama.cpp with a very small vision model. It proves the protocol, not a prompt."""

import json
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import httpx
import numpy as np
import pytest

from framelore.config.models import ModelSettings
from framelore.models.runtime.cache import made_once
from framelore.models.runtime.download import model_folder
from tests.needs import free_port, program

KEY = "a-key-for-tests"
CONTEXT_TOKENS = 8192
START_SECONDS = 300
MODEL = "HuggingFaceTB/SmolVLM2-256M-Video-Instruct"
# conda-forge builds llama.cpp without AVX, and a picture of the model's own 512 pixels takes it half a minute.
SIDE = 256
IMAGE_TOKENS = 20


def gguf_folder():
    """The language model and its vision projector, converted once."""
    converter = program("convert_hf_to_gguf.py")
    source = model_folder(MODEL, "tests")
    folder = ModelSettings().cache / f"{Path(MODEL).name}-{SIDE}-gguf"
    with made_once(folder) as draft, tempfile.TemporaryDirectory() as scratch:
        if draft:
            copy = _untiled_copy(source, Path(scratch))
            for name, flags in (("model", ["--outtype", "q8_0"]), ("projector", ["--outtype", "q8_0", "--mmproj"])):
                command = [sys.executable, converter, copy, "--outfile", draft / f"{name}.gguf", *flags]
                done = subprocess.run(command, capture_output=True, text=True)
                assert done.returncode == 0, done.stderr[-2000:]
            _shrink(draft / "projector.gguf")
    return folder


def _shrink(path):
    """Make the projector take smaller pictures. As in training, those use an even choice of its positions."""
    import gguf

    reader, writer = gguf.GGUFReader(path), gguf.GGUFWriter(path.with_suffix(".new"), "clip")
    values = {key: field.contents() for key, field in reader.fields.items()}
    side = values["clip.vision.image_size"]
    patches, step = side // values["clip.vision.patch_size"], side // SIDE
    for key, value in (values | {"clip.vision.image_size": SIDE}).items():
        if key.startswith("clip."):
            writer.add_key_value(key, value, *reader.fields[key].types)
    for tensor in reader.tensors:
        weights = tensor.data
        if tensor.name == "v.position_embd.weight":
            weights = weights.reshape(patches, patches, -1)[::step, ::step].reshape(-1, weights.shape[-1])
        writer.add_tensor(tensor.name, weights, raw_dtype=tensor.tensor_type)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    path.with_suffix(".new").replace(path)


def _untiled_copy(source, copy):
    """Tiled, one image is a dozen."""
    for file in source.iterdir():
        (copy / file.name).symlink_to(file)
    path = copy / "preprocessor_config.json"
    untiled = json.loads(path.read_text()) | {"do_image_splitting": False, "size": {"longest_edge": 0}}
    path.unlink()
    path.write_text(json.dumps(untiled))
    return copy


@contextmanager
def _running(log, *flags):
    """Yields its URL."""
    port = free_port()
    command = [program("llama-server"), *flags, "--host", "127.0.0.1", "--port", str(port)]
    command += ["--parallel", "1", "--threads", "1", "--poll", "0", "--cache-ram", "0", "--no-warmup"]
    # Without AVX, 16-bit floats are converted one at a time.
    command += ["--flash-attn", "off", "--cache-type-k", "f32", "--cache-type-v", "f32"]
    with log.open("w") as output, subprocess.Popen(command, stdout=output, stderr=output) as process:
        try:
            _wait_until_ready(f"http://127.0.0.1:{port}/health", process, log)
            yield f"http://127.0.0.1:{port}"
        finally:
            process.kill()


@pytest.fixture(scope="session")
def llama_server(tmp_path_factory):
    """The `[served]` table that reaches it."""
    folder = gguf_folder()
    flags = ["--model", folder / "model.gguf", "--mmproj", folder / "projector.gguf"]
    flags += ["--api-key", KEY, "--ctx-size", str(CONTEXT_TOKENS)]
    with _running(tmp_path_factory.mktemp("llama") / "log", *flags) as url:
        yield {
            "url": url,
            "api_key": KEY,
            "context_tokens": CONTEXT_TOKENS,
            "image_tokens": IMAGE_TOKENS,
            "parallel": 1,
            "timeout_seconds": 500,
        }


@pytest.fixture(scope="module")
def llama_grammar(tmp_path_factory):
    """Returns the grammar that the server makes of a schema. That takes no trained model."""
    folder = tmp_path_factory.mktemp("llama")
    _write_blank_model(folder / "blank.gguf")
    with _running(folder / "log", "--model", folder / "blank.gguf") as url:

        def grammar(schema):
            reply = httpx.post(f"{url}/completion", json={"prompt": "a", "n_predict": 1, "json_schema": schema})
            return reply.raise_for_status().json()["generation_settings"]["grammar"]

        yield grammar


def _write_blank_model(path, width=32):
    import gguf

    writer = gguf.GGUFWriter(path, "llama")
    tokens = ["<unk>", "<s>", "</s>", *(f"<0x{byte:02X}>" for byte in range(256))]
    writer.add_tokenizer_model("llama")
    writer.add_token_list(tokens)
    writer.add_token_types([gguf.TokenType.UNKNOWN, *[gguf.TokenType.CONTROL] * 2, *[gguf.TokenType.BYTE] * 256])
    writer.add_context_length(256)
    writer.add_embedding_length(width)
    writer.add_feed_forward_length(width)
    writer.add_block_count(1)
    writer.add_head_count(1)
    writer.add_layer_norm_rms_eps(1e-5)
    shapes = {"token_embd": (len(tokens), width), "output_norm": width}
    shapes |= {f"blk.0.{name}_norm": width for name in ("attn", "ffn")}
    shapes |= {f"blk.0.attn_{name}": (width, width) for name in ("q", "k", "v", "output")}
    shapes |= {f"blk.0.ffn_{name}": (width, width) for name in ("gate", "up", "down")}
    for name, shape in shapes.items():
        writer.add_tensor(f"{name}.weight", np.zeros(shape, np.float32))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def _wait_until_ready(url, process, log):
    deadline = time.monotonic() + START_SECONDS
    while process.poll() is None and time.monotonic() < deadline:
        try:
            if httpx.get(url).is_success:
                return
        except httpx.TransportError:
            pass
        time.sleep(0.2)
    pytest.fail(f"llama-server did not start: {log.read_text()[-2000:]}")
