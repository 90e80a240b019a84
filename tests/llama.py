"""A real OpenAI-compatible server: llama.cpp with the default vision model. It proves the protocol, not a prompt."""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import httpx
import pytest

from framelore.config.models import ModelSettings
from framelore.models.fetch import made_once, model_folder
from tests.needs import free_port, program

KEY = "a-key-for-tests"
CONTEXT_TOKENS = 8192
START_SECONDS = 300


def gguf_folder():
    """The language model and its vision projector, converted once."""
    settings = ModelSettings()
    converter = program("convert_hf_to_gguf.py")
    source = model_folder(settings.vision, "models.vision")
    folder = settings.cache / f"{Path(settings.vision).name}-gguf"
    with made_once(folder) as draft, tempfile.TemporaryDirectory() as scratch:
        if draft:
            copy = _untiled_copy(source, Path(scratch))
            for name, flags in (("model", ["--outtype", "q8_0"]), ("projector", ["--outtype", "q8_0", "--mmproj"])):
                command = [sys.executable, converter, copy, "--outfile", draft / f"{name}.gguf", *flags]
                done = subprocess.run(command, capture_output=True, text=True)
                assert done.returncode == 0, done.stderr[-2000:]
    return folder


def _untiled_copy(source, copy):
    """Tiled, one image is 875 tokens and not 80."""
    for file in source.iterdir():
        (copy / file.name).symlink_to(file)
    path = copy / "preprocessor_config.json"
    untiled = json.loads(path.read_text()) | {"do_image_splitting": False, "size": {"longest_edge": 0}}
    path.unlink()
    path.write_text(json.dumps(untiled))
    return copy


@pytest.fixture(scope="session")
def llama_server(tmp_path_factory):
    """The `[served]` table that reaches it."""
    server, folder, port = program("llama-server"), gguf_folder(), free_port()
    log = tmp_path_factory.mktemp("llama") / "log"
    command = [server, "--model", folder / "model.gguf", "--mmproj", folder / "projector.gguf"]
    command += ["--host", "127.0.0.1", "--port", str(port), "--api-key", KEY, "--ctx-size", str(CONTEXT_TOKENS)]
    command += ["--parallel", "1", "--threads", "2", "--poll", "0", "--cache-ram", "0", "--no-warmup"]
    with log.open("w") as output, subprocess.Popen(command, stdout=output, stderr=output) as process:
        try:
            _wait_until_ready(f"http://127.0.0.1:{port}/health", process, log)
            yield {
                "url": f"http://127.0.0.1:{port}",
                "api_key": KEY,
                "context_tokens": CONTEXT_TOKENS,
                "image_tokens": 80,
                "parallel": 1,
                "timeout_seconds": 500,
            }
        finally:
            process.kill()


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
