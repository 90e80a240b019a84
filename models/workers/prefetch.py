"""Downloads and converts models ahead of their first calls, side by side."""

from concurrent.futures import Future, ThreadPoolExecutor, as_completed
from contextlib import closing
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
_SLOW: tuple[Skill, ...] = ("reasoner", "vision", "image_text", "detector")
SLOWEST_FIRST = (*_SLOW, *(skill for skill in get_args(Skill) if skill not in (*_SLOW, "chat")))
"""In this order, no long conversion is left to run alone at the end."""


class Prefetcher:
    """Loads each model once in a process that then ends. A lane's worker may be busy, or get only spare time."""

    def __init__(self, settings: ModelSettings) -> None:
        self._settings = settings
        self._threads = ThreadPoolExecutor(AT_ONCE, "prefetch")
        self._workers: list[WorkerProcess] = []
        self._fetches: dict[Skill, Future[None]] = {}

    def fetch(self, skill: Skill) -> Future[None]:
        if skill not in self._fetches:
            self._workers.append(worker := WorkerProcess(threads=self._settings.threads))
            self._fetches[skill] = self._threads.submit(self._load, worker, skill)
        return self._fetches[skill]

    def close(self) -> None:
        """It ends what is under way. Workers ignore Ctrl-C."""
        self._threads.shutdown(wait=False, cancel_futures=True)
        for worker in self._workers:
            worker.end()
        self._threads.shutdown()

    def _load(self, worker: WorkerProcess, skill: Skill) -> None:
        with worker:
            for part in parts_of(skill):
                load_in_worker(worker.load, part, self._settings)


def fetch_models(settings: ModelSettings, served: ServedSettings | None = None) -> None:
    """Every one, so that no later call waits for that or needs a network."""
    for key, endpoint in (served or ServedSettings()).by_key().items():
        if endpoint.transformers:
            model_folder(endpoint.transformers, f"{key}.transformers")
    with closing(Prefetcher(settings)) as prefetcher:
        fetches = [prefetcher.fetch(skill) for skill in SLOWEST_FIRST]
        for done in tqdm(as_completed(fetches), "Models", len(fetches), leave=False, unit="model"):
            done.result()
