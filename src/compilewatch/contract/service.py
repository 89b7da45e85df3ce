"""The config's tables for running as a service."""

from typing import Annotated

from pydantic import Field

from compilewatch.contract.base import Frozen

Amount = Annotated[float, Field(ge=0, le=100_000)]  # days or minutes
Seconds = Annotated[float, Field(gt=0, le=1e9)]


class NightlySettings(Frozen):
    cron: str = "0 2 * * *"
    timezone: str = "UTC"
    confirm_minutes: Amount = 20
    bisect_minutes: Amount = 60
    late_minutes: Amount = 60  # a nightly that starts later than this was missed


class ServiceSettings(Frozen):
    name: str = Field("compilewatch", pattern=r"^[\w. -]+$")  # its flow's, to tell projects apart on one server
    host: str = "127.0.0.1"
    port: int = Field(4200, ge=1, le=65535)
    url: str | None = None  # at which people reach it, where that is not the host and port
    environments: list[str] = []  # all that the forms offer. With none, any torch version.


class NotifySettings(Frozen):
    webhook: str | None = None
    blocks: list[str] = []  # Prefect's notification blocks, as type/name


class WorkerSettings(Frozen):
    pool: str | None = Field(None, pattern=r"^[\w.-]+$")
    storage: str | None = None  # a folder, an s3:// address, or a Prefect storage block as block:type/name
    lost_after: Seconds = 120  # without a sign of life from a shard
    patience: Seconds = 1800  # with no worker for a shard


class RetentionSettings(Frozen):
    log_days: Amount = 30
    cache_days: Amount = 14
    environments: int = Field(4, ge=0)
