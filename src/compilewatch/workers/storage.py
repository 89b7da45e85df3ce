"""The shared storage through which the nightly and its shards exchange messages. It is Prefect's result storage.

The folder RUN/SHARD/ holds the shard's request, its latest heartbeat, and its batches of results, numbered from 1.
"""

import contextlib
import shutil
import stat
from pathlib import Path
from typing import Any, Literal, TypeVar

from prefect.filesystems import LocalFileSystem, RemoteFileSystem
from prefect.results import ResultStore, resolve_result_storage
from prefect.serializers import JSONSerializer
from pydantic import ConfigDict

from compilewatch.contract.base import FrozenModel
from compilewatch.contract.diagnosis import OpenWorkaround
from compilewatch.contract.errors import InfrastructureError, UsageError
from compilewatch.contract.experiments import Confirmation
from compilewatch.contract.names import RunnerName
from compilewatch.contract.plan import Plan
from compilewatch.contract.records import Result
from compilewatch.contract.service import WorkerSettings

REQUEST, HEARTBEAT = "order", "pulse"  # file names; a resumed run reads those that an earlier release wrote
RESULT = "result"
FollowUpKind = Literal["confirm", "bisect"]


class ShardRequest(FrozenModel):
    """What a worker is asked to measure."""

    plan: Plan
    runner: RunnerName
    folder: Path  # the project folder on the nightly's machine; a worker replaces it in the plan's paths
    done: list[Result]  # the statuses of the results that the run already has
    # These two are by case id. A worker has no database to look them up in.
    workarounds: dict[str, OpenWorkaround] = {}
    passing_runs: dict[str, list[str]] = {}
    code: dict[str, str] = {}  # see code_identity.py


class _WithFiles(FrozenModel):
    model_config = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64")


class ResultBatch(_WithFiles):
    """Results that a shard sends back."""

    results: list[Result]
    files: dict[str, bytes]  # logs and scripts, by their path in the run's folder


class FollowUpRequest(_WithFiles):
    """The suspects that a worker is asked to confirm, or the regressions that it is asked to bisect."""

    folder: Path  # as in `ShardRequest`
    reports_url: str | None  # where the service will show the experiments' reports
    rows: list[dict[str, Any]]
    journals: dict[str, bytes]  # of the runs that the rows name, by run id


class FollowUpResult(_WithFiles):
    """What a worker measured for a `FollowUpRequest`."""

    confirmations: list[Confirmation]
    journals: dict[str, bytes]  # of the experiments' runs, by run id
    artifacts: dict[str, dict[str, bytes]]  # by run id and file name


class Heartbeat(FrozenModel):
    beat: int  # counts up while the flow run is alive


Message = TypeVar("Message", bound=FrozenModel)


class ShardStorage:
    """The storage that `workers.storage` names. A relative path starts at `folder`."""

    def __init__(self, settings: WorkerSettings, folder: Path) -> None:
        place = settings.storage
        if place is None:
            raise UsageError("Workers need workers.storage: a folder that all machines share, or an s3:// address.")
        try:
            if place.startswith("block:"):
                self._storage = resolve_result_storage(place.removeprefix("block:"))
            elif "://" in place:
                self._storage = remote = RemoteFileSystem(basepath=place, settings={"use_listings_cache": False})
                remote.filesystem  # noqa: B018  (it raises if a package is missing)
            else:
                self._storage = LocalFileSystem(basepath=str(folder / Path(place).expanduser()))
        except (ValueError, RuntimeError, KeyError) as error:
            raise UsageError(f"workers.storage cannot be used: {error.__cause__ or error}") from error
        self._store = ResultStore(
            result_storage=self._storage, serializer=JSONSerializer(), cache_result_in_memory=False
        )

    def send(self, key: str, message: FrozenModel) -> None:
        try:
            self._make_private_folder(key.partition("/")[0])
            self._store.write(message.model_dump_json(), key)
        except Exception as error:  # each kind of storage raises its own
            raise InfrastructureError(f"Cannot write to workers.storage: {error}") from error

    def fetch(self, key: str, kind: type[Message]) -> Message | None:
        """Return a message, or None if it is missing or only partly written."""
        with contextlib.suppress(Exception):
            return kind.model_validate_json(self._store.read(key).result)
        return None

    def fetch_request(self, run_id: str, key: str, kind: type[Message], name: str) -> Message:
        """On a worker, return the nightly's request in the folder `key`. `name` says in an error what is missing."""
        # The id comes from a flow run's parameters, and must not lead to another folder.
        request = self.fetch(f"{key}/{REQUEST}", kind) if run_id.replace("-", "").isalnum() else None
        if request is None:
            raise UsageError(f"workers.storage has no request for {name}. Is it the same storage as the nightly's?")
        return request

    def _make_private_folder(self, run_id: str) -> None:
        """Messages hold the user's logs, weights and inputs. Only those who may write the folder may read them."""
        if (
            not isinstance(self._storage, LocalFileSystem)
            or (folder := Path(self._storage.basepath or "", run_id)).exists()
        ):
            return
        folder.mkdir(parents=True, exist_ok=True)
        mode = folder.stat().st_mode
        readers = (0 if mode & stat.S_IWGRP else stat.S_IRWXG) | (0 if mode & stat.S_IWOTH else stat.S_IRWXO)
        with contextlib.suppress(OSError):  # some shared file systems have no modes
            folder.chmod(mode & ~readers)

    def clear(self, run_id: str) -> None:
        """Delete a run's messages. They stay in other kinds of storage block, which have no way to delete."""
        with contextlib.suppress(Exception):
            if isinstance(self._storage, RemoteFileSystem):
                self._storage.filesystem.rm(f"{self._storage.basepath.rstrip('/')}/{run_id}", recursive=True)
            elif isinstance(self._storage, LocalFileSystem):
                shutil.rmtree(Path(self._storage.basepath or "", run_id))
