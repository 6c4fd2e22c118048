"""The Ray executor: on the cluster in RAY_ADDRESS, or else on a private one that it starts."""

import logging
import os
import secrets
import site
import tempfile
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

from lesionboard.errors import LesionboardError
from lesionboard.files import atomic
from lesionboard.runtime import environment
from lesionboard.tasks.processes import default_workers
from lesionboard.tasks.running import Update, worker_environment
from lesionboard.tasks.store import TaskStore
from lesionboard.tasks.task import Task
from lesionboard.versioning import training_code

RETRIES = 3  # after the loss of a worker or its node
# Two tasks keep a GPU busy. Their own environment keeps them from workers that have seen no GPU.
ON_GPU = {"num_gpus": 0.5, "runtime_env": {"env_vars": {"LESIONBOARD_WORKER": "gpu"}}}
MAX_SLOTS = 256
SUPPLIER_THREADS = 8
TOKEN = secrets.token_hex(32)  # Ray reads it once a process, which may start several clusters


class Cluster:
    def __init__(self, work: TaskStore, threads: ThreadPoolExecutor) -> None:
        import ray
        from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

        from lesionboard.tasks.remote import Supplier, run_remotely

        here = NodeAffinitySchedulingStrategy(ray.get_runtime_context().get_node_id(), soft=False)
        self.work, self.threads, self.code = work, threads, training_code()
        self.supplier: Any = (
            ray.remote(Supplier)
            .options(
                num_cpus=0,
                max_concurrency=SUPPLIER_THREADS,
                scheduling_strategy=here,
                max_restarts=RETRIES,
                max_task_retries=RETRIES,
            )
            .remote(work, Path.cwd())
        )
        # A process keeps the first GPU that it is given. Where a node has several, each task needs
        # a new worker, though torch then loads again.
        several = any(node["Resources"].get("GPU", 0) > 1 for node in ray.nodes())
        self.remote: Any = ray.remote(max_retries=RETRIES, max_calls=int(several))(run_remotely)
        self._asked: Any = None
        resources = ray.cluster_resources()
        self.has_gpus = resources.get("GPU", 0) > 0
        # Twice as many tasks as cores keeps every node busy, and signals demand to an autoscaler.
        self.slots = min(MAX_SLOTS, 2 * max(1, int(resources.get("CPU", 0))))

    def submit(self, task: Task) -> Future[None]:
        return self.threads.submit(self._run, task)

    def updates(self) -> Iterator[tuple[str, Update]]:
        import ray

        with suppress(ray.exceptions.RayError):  # the supplier is starting, or restarting
            self._asked = self._asked or self.supplier.take_events.remote()
            if ray.wait([self._asked], timeout=0.05)[0]:
                asked, self._asked = self._asked, None
                yield from ray.get(asked)

    def _run(self, task: Task) -> None:
        import ray

        from lesionboard.tasks.remote import write_files

        options = ON_GPU if task.accelerated and self.has_gpus else {}
        remote = self.remote.options(name=task.function.__name__, num_cpus=1, **options)
        try:
            files, blobs = ray.get(
                remote.remote(
                    task.key, task.function, task.arguments, self.work, self.supplier, self.code
                )
            )
        except ray.exceptions.RayError as error:
            cause: Any = error
            while isinstance(cause, ray.exceptions.RayTaskError):
                cause = cause.cause
            if isinstance(cause, ray.exceptions.RayError | ImportError | OSError):
                raise LesionboardError(
                    f"A task failed on Ray ({str(cause).splitlines()[0][:200]}): "
                    "check the nodes' installs, memory and disks, and run again"
                ) from error
            raise cause from error
        for name, content in blobs.items():
            self.work.blobs.put(content, Path(name).suffix)
        with atomic(task.folder) as scratch:
            write_files(scratch, files)


def private_ray(home: Path) -> dict[str, str]:
    """The environment for a Ray that listens on loopback only, needs a token, and sends no telemetry."""
    # Lacking this file, a head node asks the clouds' metadata addresses where it is running.
    (home / "ray_bootstrap_config.yaml").write_text("{}")
    return {
        "HOME": str(home),
        "USERPROFILE": str(home),
        "PYTHONUSERBASE": site.getuserbase(),
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_AUTH_MODE": "token",
        "RAY_AUTH_TOKEN": TOKEN,
    }


@contextmanager
def cluster(work: TaskStore, workers: int | None = None) -> Iterator[Cluster]:
    # Ray shuts down first, which frees any thread that still waits for a task.
    with ThreadPoolExecutor(MAX_SLOTS) as threads, _connected(workers):
        yield Cluster(work, threads)


def cluster_size() -> tuple[int, int] | None:
    """The cores and GPUs of the cluster in RAY_ADDRESS, if there is one."""
    if not os.environ.get("RAY_ADDRESS"):
        return None
    with _connected():
        import ray

        resources = ray.cluster_resources()
    return int(resources.get("CPU", 0)), int(resources.get("GPU", 0))


@contextmanager
def _connected(workers: int | None = None) -> Iterator[None]:
    address = os.environ.get("RAY_ADDRESS")
    if address and "://" in address:
        raise LesionboardError(
            "The study's machine supplies the data, so it must be a node: join the cluster with "
            "`ray start --address`, and set RAY_ADDRESS=auto"
        )
    with ExitStack() as stack:
        options: dict[str, Any] = {}
        if not address:
            home = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            stack.enter_context(environment(**private_ray(home)))
            options = {"num_cpus": workers or default_workers(), "include_dashboard": False}
        import ray  # reads the environment as it loads

        try:
            ray.init(
                address or "local",
                runtime_env={"env_vars": worker_environment(1)},
                logging_level=logging.ERROR,
                log_to_driver=False,
                **options,
            )
        except (ConnectionError, ValueError, ray.exceptions.RayError) as error:
            raise LesionboardError(
                f"Cannot use Ray at {address or 'this machine'} ({str(error).splitlines()[0][:200]}): "
                "check RAY_ADDRESS and the token"
            ) from error
        stack.callback(ray.shutdown)
        yield
