"""Getting a model's files: from a folder, from the cache, or else by download."""

import asyncio
import re
from pathlib import Path

from framelore.config.models import ModelSettings
from framelore.models.client import ModelUnavailable
from framelore.models.runtime.cache import made_once
from framelore.models.runtime.voice_weights import voices_folder
from framelore.models.skills import Skill

SMALL_FILES = ("*.json", "*.txt", "*.model", "*.jinja")
WEIGHTS = ("model*.safetensors", "open_clip_model.safetensors", "model.bin", "pytorch_model*.bin", "open_clip*.bin")
"""In order of preference. A repository often holds the same weights in several formats, and one is enough."""
OTHER_RUNTIMES = ("onnx/*", "openvino/*")
SPACY_SERIES = "3.8"
HUB_NAME = re.compile(r"\w[\w.-]*(/\w[\w.-]*)?")


def model_folder(name: str, setting: str) -> Path:
    """`name` is a folder or a hub name, and `setting` is the key that gave it, such as models.speech."""
    if (folder := Path(name).expanduser()).is_dir():
        return folder
    if not HUB_NAME.fullmatch(name):
        raise ModelUnavailable(f"{setting}: {name} is neither a folder nor a hub name.")
    return _cached(name) or _download(name, setting)


def is_fetched(skill: Skill, settings: ModelSettings) -> bool:
    name = getattr(settings, skill, None)
    if name is None or Path(name).expanduser().is_dir():
        return True
    if skill == "voices":
        return voices_folder(settings).is_dir()
    if skill == "parser":
        return (settings.cache / f"{name}-{SPACY_SERIES}").is_dir()
    return bool(HUB_NAME.fullmatch(name) and _cached(name))


def _cached(name: str) -> Path | None:
    from huggingface_hub import try_to_load_from_cache

    for marker in ("config.json", "open_clip_config.json"):
        found = try_to_load_from_cache(name, marker)
        if isinstance(found, str) and _has_weights(Path(found).parent):
            return Path(found).parent
    return None


def _has_weights(folder: Path) -> bool:
    """Weights are fetched last, so they show that a download ended. Shards are named `…-00001-of-00003`."""
    for pattern in WEIGHTS:
        if files := list(folder.glob(pattern)):
            shards = re.search(r"-of-(\d+)", files[0].name)
            return len(files) >= (int(shards[1]) if shards else 1)
    return False


def _download(name: str, setting: str) -> Path:
    from huggingface_hub import snapshot_download

    try:
        for patterns in (SMALL_FILES, *([pattern] for pattern in WEIGHTS)):
            found = snapshot_download(name, allow_patterns=list(patterns), ignore_patterns=list(OTHER_RUNTIMES))
            if _has_weights(folder := Path(str(found))):
                return folder
    except Exception as error:
        status = getattr(
            getattr(error, "response", None) or getattr(error.__cause__, "response", None), "status_code", 0
        )
        cause = f"the hub answered {status}" if status else type(error).__name__
        raise ModelUnavailable(
            f"{setting}: can't download {name} ({cause}). Check the name and the connection, or give a folder."
        ) from None
    raise ModelUnavailable(f"{setting}: {name} has no weights in a format that can be loaded.")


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
