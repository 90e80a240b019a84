"""From transformers' weights to CTranslate2's format."""

import hashlib
from collections.abc import Sequence
from pathlib import Path

from framelore.config.models import ModelSettings
from framelore.models.fetch import made_once, model_folder


def ctranslate_folder(settings: ModelSettings, key: str, copied: Sequence[str] = ()) -> Path:
    """The model that a settings key names. It is converted once, into the cache, with the `copied` files beside it."""
    name = getattr(settings, key)
    source = model_folder(name, f"models.{key}")
    if (source / "model.bin").exists():
        return source
    files = sorted((file.name, file.stat().st_size, file.stat().st_mtime) for file in source.iterdir())
    version = hashlib.sha256(repr((source.resolve(), files)).encode()).hexdigest()[:12]
    target = settings.cache / f"{Path(name).name}-{version}"
    with made_once(target) as draft:
        if draft:
            _convert(source, draft, copied)
    return target


def _convert(source: Path, folder: Path, copied: Sequence[str]) -> None:
    import transformers
    from ctranslate2.converters import TransformersConverter

    transformers.logging.disable_progress_bar()
    transformers.logging.set_verbosity_error()
    TransformersConverter(str(source), copy_files=list(copied)).convert(str(folder), quantization="int8", force=True)
    transformers.AutoTokenizer.from_pretrained(source).backend_tokenizer.save(str(folder / "tokenizer.json"))
