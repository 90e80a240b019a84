"""The weights of the speaker encoder, which its makers publish only inside their wheel on PyPI."""

import io
import subprocess
import sys
import tempfile
from hashlib import sha256
from pathlib import Path
from zipfile import ZipFile

import numpy as np
from numpy.typing import NDArray

from framelore.config.models import ModelSettings
from framelore.models.client import ModelUnavailable
from framelore.models.runtime.cache import made_once

NAME, VERSION = "resemblyzer", "0.1.4"
WHEEL_SHA256 = "8f12eb2f1a9982d32e8db7856de754709b59c93a77bcf0ff536584b619a9dd1f"
CHECKPOINT = "pretrained.pt"
DOWNLOAD_SECONDS = 120


def voices_folder(settings: ModelSettings) -> Path:
    return settings.cache / f"{NAME}-{VERSION}"


def voice_weights(settings: ModelSettings) -> dict[str, NDArray[np.float32]]:
    if (own := Path(settings.voices).expanduser() / CHECKPOINT).is_file():
        return _arrays(own.read_bytes())
    if settings.voices != NAME:
        raise ModelUnavailable(f"models.voices: {settings.voices} is neither {NAME} nor a folder with {CHECKPOINT}.")
    with made_once(folder := voices_folder(settings)) as draft:
        if draft:
            np.savez(draft / "weights.npz", allow_pickle=False, **_arrays(_download()))
    with np.load(folder / "weights.npz") as stored:
        return dict(stored)


def _download() -> bytes:
    """pip knows the user's mirror and proxy. The wheel is not installed: what it depends on needs a compiler."""
    command = [sys.executable, "-m", "pip", "download", "--no-deps", "--only-binary=:all:", "--no-input"]
    with tempfile.TemporaryDirectory() as scratch:
        try:
            command += ["--retries=1", "--timeout=10", "--dest", scratch, f"{NAME}=={VERSION}"]
            # Its output may hold the password of an index.
            subprocess.run(command, check=True, capture_output=True, cwd=scratch, timeout=DOWNLOAD_SECONDS)
        except (OSError, subprocess.SubprocessError):
            raise ModelUnavailable(
                f"models.voices: pip can't download {NAME} {VERSION}. Check the connection, or give a folder."
            ) from None
        wheel = next(Path(scratch).glob("*.whl")).read_bytes()
    if sha256(wheel).hexdigest() != WHEEL_SHA256:
        raise ModelUnavailable(f"models.voices: the {NAME} {VERSION} that pip got is not the one that was published.")
    return ZipFile(io.BytesIO(wheel)).read(f"{NAME}/{CHECKPOINT}")


def _arrays(checkpoint: bytes) -> dict[str, NDArray[np.float32]]:
    import torch

    state = torch.load(io.BytesIO(checkpoint), map_location="cpu", weights_only=True)["model_state"]
    return {name: tensor.numpy() for name, tensor in state.items()}
