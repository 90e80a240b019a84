"""Getting a model's files: from a folder, from the cache, or else by download."""

import asyncio
import errno
import re
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from fnmatch import fnmatch
from pathlib import Path
from typing import Any

from framelore.config.models import ModelSettings
from framelore.models.client import ModelUnavailable
from framelore.models.runtime.cache import made_once, tell

SMALL_FILES = ("*.json", "*.txt", "*.model", "*.jinja")
WEIGHTS = ("model*.safetensors", "open_clip_model.safetensors", "model.bin", "pytorch_model*.bin", "open_clip*.bin")
"""In order of preference. A repository often holds the same weights in several formats, and one is enough."""
OTHER_RUNTIMES = ("onnx/*", "openvino/*")
SPACY_SERIES = "3.8"
HUB_NAME = re.compile(r"\w[\w.-]*(/\w[\w.-]*)?")


def model_folder(name: str, setting: str) -> Path:
    """For a model that runs as it is published: a download goes to Hugging Face's cache, and stays.

    `name` is a folder or a hub name, and `setting` is the key that gave it, such as models.speech.
    """
    return given_folder(name, setting) or in_hub_cache(name) or download_weights(name, setting, with_small_files=True)


def given_folder(name: str, setting: str) -> Path | None:
    """None for a hub name."""
    if (folder := Path(name).expanduser()).is_dir():
        return folder
    if not HUB_NAME.fullmatch(name):
        raise ModelUnavailable(f"{setting}: {name} is neither a folder nor a hub name.")
    return None


def in_hub_cache(name: str) -> Path | None:
    """The folder's name is its commit."""
    from huggingface_hub import try_to_load_from_cache

    for marker in ("config.json", "open_clip_config.json"):
        found = try_to_load_from_cache(name, marker)
        if isinstance(found, str) and has_weights(Path(found).parent):
            return Path(found).parent
    return None


def has_weights(folder: Path) -> bool:
    """Weights are fetched last, so they show that a download ended. Shards are named `…-00001-of-00003`."""
    for pattern in WEIGHTS:
        if files := list(folder.glob(pattern)):
            shards = re.search(r"-of-(\d+)", files[0].name)
            return len(files) >= (int(shards[1]) if shards else 1)
    return False


def download_small_files(name: str, setting: str, folder: Path) -> str:
    """All but the weights. Returns their commit."""
    with _from_hub(name, setting) as hub:
        commit = hub.model_info(name).sha
        _download(hub, name, SMALL_FILES, commit, folder)
    return commit


def download_weights(
    name: str, setting: str, commit: str | None = None, folder: Path | None = None, with_small_files: bool = False
) -> Path:
    """Into `folder`, or else into Hugging Face's cache."""
    with _from_hub(name, setting) as hub:
        files = hub.model_info(name, revision=commit, files_metadata=True).siblings or ()
        for pattern in WEIGHTS:
            if weights := [file for file in files if fnmatch(file.rfilename, pattern)]:
                size = sum(file.size or 0 for file in weights)
                tell(f"{setting}: downloading {name}{f' ({size / 1e9:.2f} GB)' if size else ''}, for its first use.")
                if with_small_files:
                    _download(hub, name, SMALL_FILES, commit, folder)
                # Where the connection is lost, the library may return what it has.
                if not has_weights(found := _download(hub, name, [pattern], commit, folder)):
                    raise ConnectionError
                return found
    raise ModelUnavailable(f"{setting}: {name} has no weights in a format that can be loaded.")


def _download(hub: Any, name: str, patterns: Sequence[str], commit: str | None, folder: Path | None) -> Path:
    wanted = {"allow_patterns": list(patterns), "ignore_patterns": list(OTHER_RUNTIMES)}
    return Path(hub.snapshot_download(name, revision=commit, local_dir=folder, **wanted))


@contextmanager
def _from_hub(name: str, setting: str) -> Iterator[Any]:
    from huggingface_hub import HfApi
    from huggingface_hub.utils import disable_progress_bars

    if not sys.stderr.isatty():
        disable_progress_bars()
    try:
        yield HfApi()
    except Exception as error:
        if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EACCES, errno.EROFS):
            raise ModelUnavailable(f"{setting}: can't store {name}: {error.strerror}.") from None
        status = getattr(
            getattr(error, "response", None) or getattr(error.__cause__, "response", None), "status_code", 0
        )
        cause = f"the hub answered {status}" if status else type(error).__name__
        raise ModelUnavailable(
            f"{setting}: can't download {name} ({cause}). Check the name and the connection, or give a folder."
        ) from None


def parser_folder(settings: ModelSettings) -> Path:
    """spaCy's models are not on PyPI, so a named one comes from conda-forge."""
    name = settings.parser
    if (folder := Path(name).expanduser()).is_dir():
        return folder
    if not re.fullmatch(r"\w+", name):
        raise ModelUnavailable(f"models.parser: {name} is neither a folder nor the name of a spaCy model.")
    folder = settings.cache / f"{name}-{SPACY_SERIES}"
    with made_once(folder) as draft:
        if draft:
            try:
                asyncio.run(_download_package(f"spacy-model-{name} {SPACY_SERIES}.*", draft))
            except Exception as error:
                raise ModelUnavailable(
                    f"models.parser: can't download {name} ({type(error).__name__}). "
                    "Check the name and the connection, or give a folder."
                ) from None
    return next(folder.rglob("config.cfg")).parent


async def _download_package(spec: str, folder: Path) -> None:
    from rattler import Client, Gateway
    from rattler.package_streaming import download_and_extract

    found = await Gateway(show_progress=True).query(["conda-forge"], ["noarch"], [spec], recursive=False)
    records = [record for channel in found for record in channel]
    if not records:
        raise LookupError(spec)
    newest = max(records, key=lambda record: (record.version, record.build_number))
    await download_and_extract(Client(), newest.url, folder, newest.sha256)
