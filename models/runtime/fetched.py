"""Whether a model can be loaded with no download."""

from contextlib import suppress
from pathlib import Path

from framelore.config.models import ModelSettings
from framelore.models.client import GpuUnusable
from framelore.models.runtime.ctranslate2 import ctranslate_target
from framelore.models.runtime.download import HUB_NAME, SPACY_SERIES, in_hub_cache
from framelore.models.runtime.network import RECIPES, network_folder, uses_openvino
from framelore.models.runtime.source import downloaded
from framelore.models.runtime.voice_weights import voices_folder
from framelore.models.skills import Skill


def is_fetched(skill: Skill, settings: ModelSettings) -> bool:
    name = getattr(settings, skill, None)
    if name is None or Path(name).expanduser().is_dir():
        return True
    if skill == "voices":
        return voices_folder(settings).is_dir()
    if skill == "parser":
        return (settings.cache / f"{name}-{SPACY_SERIES}").is_dir()
    return bool(HUB_NAME.fullmatch(name) and (_is_in_own_cache(skill, settings) or in_hub_cache(name)))


def _is_in_own_cache(skill: Skill, settings: ModelSettings) -> bool:
    if not (source := downloaded(settings, skill)):
        return False
    if skill not in RECIPES:
        return source.holds_weights() or ctranslate_target(source).is_dir()
    if not (source.holds_weights() or all(network_folder(source, recipe).is_dir() for recipe in RECIPES[skill])):
        return False
    with suppress(GpuUnusable):
        return uses_openvino(settings)
    return True
