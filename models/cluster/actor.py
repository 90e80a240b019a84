"""One worker as a Ray actor: what runs on its node, and the driver's handle on it."""

import os
import pickle
import time
from collections.abc import Callable
from typing import Any, Self

import ray
from ray.exceptions import ActorDiedError, GetTimeoutError, RayError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from framelore.config.cluster import LaneName, WorkerSettings
from framelore.config.models import ModelSettings
from framelore.models.adapters.registry import Loader
from framelore.models.client import ModelHung, OutOfMemory, WorkerLost
from framelore.models.parts import ModelPart
from framelore.models.runtime.process import LOAD_SECONDS, Request, execute
from framelore.models.runtime.spawn import QUIET_LIBRARIES, become_worker, thread_caps
from framelore.models.workers.queue import NICENESS

PING_SECONDS = 5
"""An idle actor that is slower to answer is skipped until it does. No call is lost by that."""
RETRY_SECONDS = 0.5


class ActorTimeout(WorkerLost, ModelHung):
    """A hung model looks the same as a node that has lost its power."""


class ModelHost:
    """Requests and replies are bytes, since Ray would hand over arrays that are read-only and pin its object store."""

    def __init__(self, niceness: int, threads: int | None, has_gpu: bool) -> None:
        # Ray sets this from the CPUs reserved, which by default are only a small fraction.
        os.environ.pop("OMP_NUM_THREADS", None)
        os.environ.update({**QUIET_LIBRARIES, **os.environ, **thread_caps(threads)})
        if not has_gpu:
            os.environ["CUDA_VISIBLE_DEVICES"] = ""
        become_worker(niceness)
        self._models: dict[str, object] = {}

    def holds(self, name: str) -> bool:
        return name in self._models

    def execute(self, request: bytes) -> bytes:
        return pickle.dumps(execute(pickle.loads(request), self._models))


def load_on_node(loader: Loader, part: ModelPart, settings: ModelSettings) -> object:
    return loader(part, as_on_this_node(settings))


def as_on_this_node(settings: ModelSettings) -> ModelSettings:
    """The default cache is under the user who runs the node."""
    return ModelSettings(**settings.model_dump(exclude_unset=True))


class ActorWorker:
    """Ray places it, and restarts it with no models loaded: on the node `node_id`, or else wherever there is room."""

    def __init__(self, lane: LaneName, resources: WorkerSettings, threads: int | None, node_id: str | None) -> None:
        self.node_id = node_id
        self.fault: str | None = None
        """Why Ray has given up on it."""
        self._stopped = False
        strategy = NodeAffinitySchedulingStrategy(node_id, soft=False) if node_id else "SPREAD"
        options = {
            "num_cpus": resources.cpus,
            "num_gpus": resources.gpus,
            "max_restarts": -1,
            "scheduling_strategy": strategy,
        }
        self._actor = ray.remote(ModelHost).options(**options).remote(NICENESS[lane], threads, resources.gpus > 0)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def stop(self) -> None:
        self._stopped = True
        ray.kill(self._actor)

    def wait_until_ready(self) -> None:
        while not self._stopped:
            try:
                ray.get(self._actor.holds.remote(""))
                self.fault = None
                return
            except RayError as error:
                self.fault = last_line(error) if isinstance(error, ActorDiedError) else None
                time.sleep(RETRY_SECONDS)
        raise WorkerLost("The worker's node has left the cluster.")

    def holds(self, name: str) -> bool:
        try:
            return ray.get(self._actor.holds.remote(name), timeout=PING_SECONDS)
        except RayError:
            raise WorkerLost(f"The worker of the {name} model is away.") from None

    def load(self, name: str, loader: Callable[..., object], arguments: tuple[Any, ...]) -> int:
        return self._exchange((name, loader, arguments), LOAD_SECONDS)

    def call(self, name: str, method: str, arguments: tuple[Any, ...], seconds: float) -> Any:
        return self._exchange((name, method, arguments), seconds)

    def _exchange(self, request: Request, seconds: float) -> Any:
        try:
            reply = ray.get(self._actor.execute.remote(pickle.dumps(request)), timeout=seconds)
        except GetTimeoutError:
            ray.kill(self._actor, no_restart=False)
            raise ActorTimeout(f"The {request[0]} model gave no reply in {seconds:.0f} s.") from None
        except RayError as error:
            raise WorkerLost(f"The worker of the {request[0]} model died ({type(error).__name__}).") from None
        failure, result = pickle.loads(reply)
        if isinstance(failure, OutOfMemory):
            ray.kill(self._actor, no_restart=False)
        if failure:
            raise failure
        return result


def last_line(error: Exception) -> str:
    """Ray's errors hold a whole traceback."""
    return str(error).strip().rpartition("\n")[2][:300] or type(error).__name__
