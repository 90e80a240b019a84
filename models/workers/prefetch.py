"""Downloads and converts every model ahead of time, so that no later call waits for that or needs a network."""

from typing import get_args

from tqdm import tqdm

from framelore.config.models import ModelSettings
from framelore.config.served import ServedSettings
from framelore.models.adapters.registry import load_in_worker
from framelore.models.parts import parts_of
from framelore.models.runtime.download import model_folder
from framelore.models.runtime.process import WorkerProcess
from framelore.models.skills import Skill


def fetch_models(settings: ModelSettings, served: ServedSettings | None = None) -> None:
    for key, endpoint in (served or ServedSettings()).by_key().items():
        if endpoint.transformers:
            model_folder(endpoint.transformers, f"{key}.transformers")
    parts = [part for skill in get_args(Skill) if skill != "chat" for part in parts_of(skill)]
    with tqdm(parts, desc="Models", unit="model", leave=False) as progress:
        for part in progress:
            progress.set_postfix_str(part)
            with WorkerProcess() as worker:
                load_in_worker(worker.load, part, settings)
