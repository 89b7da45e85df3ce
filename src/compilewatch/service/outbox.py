"""A queue of notifications on disk. Each is sent once to each destination, and tried again later if that fails."""

import contextlib
import os
import time
from collections.abc import Callable
from email.utils import parsedate_to_datetime
from functools import cached_property
from http import HTTPStatus
from pathlib import Path

import httpx
from filelock import FileLock

from compilewatch.contract.base import FrozenModel
from compilewatch.contract.errors import UsageError
from compilewatch.contract.home import Home
from compilewatch.contract.service import NotifySettings
from compilewatch.engine.secrets.masking import Secrets, mask
from compilewatch.runners.cache import short_hash
from compilewatch.service.receivers import WEBHOOK, Notification, Receiver, open_receiver

# With these answers, the receiver says that it will never take this message.
_REJECTIONS = (HTTPStatus.BAD_REQUEST, HTTPStatus.REQUEST_ENTITY_TOO_LARGE, HTTPStatus.UNPROCESSABLE_ENTITY)
# With these, it takes no message for now.
_BUSY = (HTTPStatus.TOO_MANY_REQUESTS, HTTPStatus.SERVICE_UNAVAILABLE)
_RETRY_SECONDS = (0, 10, 60, 300, 1800, 3600)  # after the first failure, the second, and so on
_MAX_RETRY_AFTER_SECONDS = 86400
# A short Retry-After is waited for at once, because without the service the next delivery may be a night away.
_SHORT_WAIT_SECONDS, _SHORT_WAITS = 10, 3


class _Attempts(FrozenModel):
    """How far one notification has got at one destination."""

    parts_sent: int = 0
    failures: int = 0
    not_before: float = 0  # seconds since the epoch
    receiver_is_busy: bool = False  # if so, later notifications wait too


class _Queued(FrozenModel):
    notice: Notification
    waiting_for: list[str]  # the destinations that have not received it
    attempts: dict[str, _Attempts] = {}  # by destination


def check_settings(settings: NotifySettings) -> None:
    if settings.webhook and not settings.webhook.startswith(("http://", "https://")):
        raise UsageError("notify.webhook must start with http:// or https://.")
    if wrong := [name for name in settings.blocks if name.count("/") != 1]:
        raise UsageError(f"notify.blocks has {wrong[0]!r}. Name a block by type and name, as in slack-webhook/team.")


def was_queued(home: Home, notification: Notification) -> bool:
    return _file(home, notification).exists()


def queue(home: Home, settings: NotifySettings, notification: Notification) -> None:
    """Save a notification for `deliver` to send, unless it has been queued before."""
    notification = Secrets().mask_record(notification)
    try:
        with _lock(home):
            if not was_queued(home, notification):
                _save(_file(home, notification), _Queued(notice=notification, waiting_for=_destinations(settings)))
    except OSError:  # the disk may be full, and that may be what the notification is about, so send it now
        for destination in _destinations(settings):
            _Delivery(destination, settings, lambda _: None).attempt(notification, _Attempts())


def deliver(home: Home, settings: NotifySettings, say: Callable[[str], None]) -> None:
    """Send the queued notifications, oldest first. One that a receiver does not take does not hold up the others."""
    with contextlib.suppress(OSError), _lock(home):
        deliveries = [_Delivery(destination, settings, say) for destination in _destinations(settings)]
        unsent = [file for file in _folder(home).glob("*.json") if file.stat().st_size]
        for file in sorted(unsent, key=lambda each: each.stat().st_mtime_ns):
            queued = _Queued.model_validate_json(file.read_bytes())
            for delivery in [each for each in deliveries if each.destination in queued.waiting_for]:
                name = delivery.destination
                before = queued.attempts.get(name, _Attempts())
                after = delivery.attempt(queued.notice, before)
                if after is None:
                    left = [each for each in queued.waiting_for if each != name]
                    _save(file, queued := queued.model_copy(update={"waiting_for": left}))
                elif after != before:
                    _save(file, queued := queued.model_copy(update={"attempts": {**queued.attempts, name: after}}))


class _Delivery:
    """Sends notifications to one destination, and decides what to do when it fails."""

    def __init__(self, destination: str, settings: NotifySettings, say: Callable[[str], None]) -> None:
        self.destination, self._settings, self._say = destination, settings, say
        self._is_busy = False

    @cached_property
    def _receiver(self) -> Receiver:
        return open_receiver(self.destination, self._settings)

    def attempt(self, notification: Notification, attempts: _Attempts) -> _Attempts | None:
        """Send the parts that are still unsent, if that is due. Return None if nothing is left to try."""
        if self._is_busy or time.time() < attempts.not_before:
            self._is_busy |= attempts.receiver_is_busy
            return attempts
        sent = attempts.parts_sent
        try:
            for message in self._receiver.messages(notification)[sent:]:
                self._send(message)
                sent += 1
        except Exception as error:  # each kind of block raises its own
            if _status(error) in _REJECTIONS:
                self._say(f"{notification.subject!r} was rejected by {self.destination}: {_cause(error)}.")
                return None
            self._say(f"A notification did not reach {self.destination}, and will be tried again: {_cause(error)}")
            self._is_busy = _status(error) in _BUSY or isinstance(error, httpx.TransportError)
            wait = max(_retry_after(error), _RETRY_SECONDS[min(attempts.failures, len(_RETRY_SECONDS) - 1)])
            failures, not_before = attempts.failures + 1, time.time() + wait
            return _Attempts(parts_sent=sent, failures=failures, not_before=not_before, receiver_is_busy=self._is_busy)
        return None

    def _send(self, message: dict[str, object]) -> None:
        for _ in range(_SHORT_WAITS):
            try:
                return self._receiver.send(message)
            except httpx.HTTPStatusError as error:
                if _status(error) not in _BUSY or not 0 < _retry_after(error) <= _SHORT_WAIT_SECONDS:
                    raise
                time.sleep(_retry_after(error))
        return self._receiver.send(message)


def _status(error: Exception) -> int | None:
    return error.response.status_code if isinstance(error, httpx.HTTPStatusError) else None


def _retry_after(error: Exception) -> float:
    """Return the seconds that the receiver asked us to wait, or 0. The header holds either seconds or a date."""
    header = error.response.headers.get("retry-after", "") if isinstance(error, httpx.HTTPStatusError) else ""
    try:
        seconds = float(header) if header[:1].isdigit() else parsedate_to_datetime(header).timestamp() - time.time()
    except ValueError:
        return 0
    return min(max(seconds, 0), _MAX_RETRY_AFTER_SECONDS)


def _cause(error: Exception) -> str:
    """Describe an error without its URL, which is often a secret."""
    if status := _status(error):
        return f"it answered {status}"
    return mask(f"{type(error).__name__}: {error}")[:200]


def _destinations(settings: NotifySettings) -> list[str]:
    return list(dict.fromkeys([*([WEBHOOK] if settings.webhook else []), *settings.blocks]))


def _save(file: Path, queued: _Queued) -> None:
    """Write a notification's file. When it has reached every destination, the file is left empty, as a marker."""
    draft, queued_at = file.with_suffix(".draft"), file.stat().st_mtime_ns if file.exists() else time.time_ns()
    draft.write_text(queued.model_dump_json() if queued.waiting_for else "", encoding="utf-8")
    os.utime(draft, ns=(queued_at, queued_at))  # the files' times give the queue its order
    draft.replace(file)


def _file(home: Home, notification: Notification) -> Path:
    return _folder(home) / f"{notification.event}-{short_hash(notification.id)}.json"


def _folder(home: Home) -> Path:
    return home.service / "notices"


def _lock(home: Home) -> FileLock:
    return FileLock(_folder(home) / "lock")
