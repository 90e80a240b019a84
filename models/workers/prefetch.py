"""Downloads and converts every model ahead of time, so that no later call waits for that or needs a network."""

from concurrent.futures import ThreadPoolExecutor, as_completed
from typing import get_args

from tqdm import tqdm

from framelore.config.models import ModelSettings
from framelore.config.served import ServedSettings
from framelore.models.adapters.registry import load_in_worker
from framelore.models.parts import parts_of
from framelore.models.runtime.download import model_folder
from framelore.models.runtime.process import WorkerProcess
from framelore.models.skills import Skill

AT_ONCE = 3
"""So some download while others convert. More have more weights on the disk at once, and more models in memory."""


def fetch_models(settings: ModelSettings, served: ServedSettings | None = None) -> None:
    for key, endpoint in (served or ServedSettings()).by_key().items():
        if endpoint.transformers:
            model_folder(endpoint.transformers, f"{key}.transformers")
    workers = {skill: WorkerProcess(threads=settings.threads) for skill in get_args(Skill) if skill != "chat"}

    def fetch(skill: Skill) -> None:
        with workers[skill] as worker:
            for part in parts_of(skill):
                load_in_worker(worker.load, part, settings)

    with ThreadPoolExecutor(AT_ONCE) as threads:
        try:
            fetches = [threads.submit(fetch, skill) for skill in workers]
            for done in tqdm(as_completed(fetches), "Models", len(fetches), leave=False, unit="model"):
                done.result()
        finally:
            # After a failure or Ctrl-C, which workers ignore.
            threads.shutdown(wait=False, cancel_futures=True)
            for worker in workers.values():
                worker.end()
