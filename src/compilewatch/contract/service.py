"""The config's tables for running as a service."""

from typing import Annotated

from pydantic import Field

from compilewatch.contract.base import FrozenModel

Amount = Annotated[float, Field(ge=0, le=100_000)]  # days or minutes
Seconds = Annotated[float, Field(gt=0, le=1e9)]


class NightlySettings(FrozenModel):
    """When the nightly runs, and how much time it spends on follow-up work. See docs/operations.md."""

    cron: str = "0 2 * * *"
    """The schedule, as a cron expression. Restart the service after you change it."""
    timezone: str = "UTC"
    """The time zone of the schedule, such as `Europe/Berlin`."""
    incremental: bool = True
    """Reuse the earlier results of cases that have not changed. If false, every nightly measures every case in full.
    See docs/operations.md.
    """
    full_every: int = Field(14, ge=1, le=1000)
    """Each case is measured in full on at least one run in this many. The cases take turns."""
    confirm_minutes: Amount = 20
    """The minutes that a nightly may spend measuring suspected slowdowns again. 0 turns this off."""
    bisect_minutes: Amount = 60
    """The minutes that a nightly may spend bisecting new regressions. It starts no further step after that. 0 turns
    bisection off.
    """
    late_minutes: Amount = 60
    """A nightly that has not started this many minutes after its scheduled time is reported as missed."""


class ServiceSettings(FrozenModel):
    """Settings of `compilewatch serve`. Restart the service after you change them. See docs/operations.md."""

    name: str = Field("compilewatch", pattern=r"^[\w. -]+$")
    """The flow's name in Prefect's UI. Projects that share a Prefect server each need a name of their own."""
    host: str = "127.0.0.1"
    """The address to listen on. `serve --host` overrides it. For any address but loopback, you must choose the
    password yourself, with `PREFECT_API_AUTH_STRING=user:password`.
    """
    port: int = Field(4200, ge=1, le=65535)
    """The port to listen on. `serve --port` overrides it."""
    url: str | None = None
    """The address to use in links, if it differs from the host and port, as it does behind a proxy."""
    environments: list[str] = []
    """The only environments that the UI's forms offer. If the list is empty, the forms accept any torch version. An
    interpreter, image, wheel or git revision is accepted only if it is listed here. See docs/compare.md.
    """


class NotifySettings(FrozenModel):
    """Where notifications are sent. Restart the service after you change this. See docs/operations.md."""

    webhook: str | None = None
    """A URL that receives each notification as a POST of JSON. It has `event`, `id`, `subject`, `body` and
    `details`, and also `text` for Slack or Mattermost. Discord and Teams get their own formats.
    """
    blocks: list[str] = []
    """Prefect notification blocks to send to, each as `type/name`, such as `slack-webhook/team`. You create them
    under Blocks in the UI.
    """


class WorkerSettings(FrozenModel):
    """How the nightly is divided between machines. Each worker gets a share of the cases, called a shard.

    See docs/operations.md.
    """

    pool: str | None = Field(None, pattern=r"^[\w.-]+$")
    """The name of the Prefect work pool that the workers join. If it is not set, the nightly measures on the machine
    that starts it.
    """
    storage: str | None = None
    """Where workers put their results and logs. It can be a shared folder. It can be `s3://bucket/path`, which needs
    the `s3` extra and the usual `AWS_*` variables. It can also be a Prefect storage block, such as
    `block:s3-bucket/name`, but compilewatch cannot empty a block afterwards.
    """
    lost_after: Seconds = 120
    """If a shard sends no heartbeat for this many seconds, its unfinished cases are sent out again, at most twice."""
    patience: Seconds = 1800
    """The seconds to wait for a worker with the right hardware. After that, its cases are shown as missing and the
    nightly fails.
    """


class RetentionSettings(FrozenModel):
    """What `compilewatch prune` removes. Every nightly and every shard starts by pruning. Results are never removed.

    `prune --days N` overrides both numbers of days. See docs/operations.md.
    """

    log_days: Amount = 30
    """Logs, scripts and reports are removed after this many days. So are the runs in compilewatch's own Prefect
    server.
    """
    cache_days: Amount = 14
    """Images, environments, warm toolchains, downloads, copies of git revisions and the cases kept for incremental
    runs are removed when they have not been used for this many days.
    """
    environments: int = Field(4, ge=0)
    """The number of images and environments to keep. The least recently used are removed first. Each takes about 6
    GB.
    """
