"""Send a notification to a webhook or a Prefect block, within that receiver's limits on length and rate."""

import html
import re
import time
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

import httpx

from compilewatch.contract.base import FrozenModel
from compilewatch.contract.service import NotifySettings

WEBHOOK = "the webhook"  # its name among the destinations, beside the blocks' names


class Notification(FrozenModel):
    """One message. A webhook receives these fields as JSON."""

    event: str  # regression, regressions (several), workaround, failed or missed
    id: str  # a second notification with the same event and id is not sent
    subject: str
    body: str
    details: dict[str, Any] = {}


@dataclass(frozen=True)
class _Limits:
    characters: int | None = None  # in one message
    seconds_between: float = 0


# A chat service is recognized by its webhooks' path and not by its host, which may be a company's proxy.
_DISCORD = re.compile(r"/api/(v\d+/)?webhooks/\d+/")
_SLACK = re.compile(r"/services/T\w+/B\w+/")
_TEAMS = re.compile(r"/workflows/[\w-]+/triggers/manual/paths/invoke|/webhookb2/")
_LIMITS = {_DISCORD: _Limits(2000, 0.4), _SLACK: _Limits(4000, 1), _TEAMS: _Limits(4000, 0.3)}
# Each message to these blocks pages someone or costs money, so only the first part of a long notification is sent.
_ONE_MESSAGE_BLOCKS = ("pager-duty-webhook", "opsgenie-webhook", "twilio-sms")
_PART_NUMBER_ROOM = len(" (10/10)\r\n")


class Receiver(ABC):
    """One destination. A long notification becomes several messages, which are sent one at a time."""

    def __init__(self, limits: _Limits) -> None:
        self._limits, self._free_at = limits, 0.0

    @abstractmethod
    def messages(self, notification: Notification) -> list[dict[str, Any]]:
        """Return the parts to send. The same notification always gives the same parts, so sending can resume."""

    @abstractmethod
    def _post(self, message: dict[str, Any]) -> None: ...

    def send(self, message: dict[str, Any]) -> None:
        """Send one of `messages`. Raise if it was not accepted."""
        time.sleep(max(self._free_at - time.monotonic(), 0))
        self._free_at = time.monotonic() + self._limits.seconds_between
        self._post(message)


def open_receiver(destination: str, settings: NotifySettings) -> Receiver:
    return _Webhook(settings.webhook or "") if destination == WEBHOOK else _Block(destination)


class _Webhook(Receiver):
    def __init__(self, url: str) -> None:
        super().__init__(_limits_of(url))
        self._url = url

    def messages(self, notification: Notification) -> list[dict[str, Any]]:
        text, limit = f"{notification.subject}\n{notification.body}", self._limits.characters
        if _DISCORD.search(self._url) and not httpx.URL(self._url).path.rstrip("/").endswith("/slack"):
            # A model's name must not be shown as bold, nor mention @everyone. Links are left as they are.
            text = re.sub(r"(https?://\S+)|[\\*_~`|>#\[]", lambda found: found[1] or f"\\{found[0]}", text)
            return [{"content": part, "allowed_mentions": {"parse": []}} for part in _split(text, limit)]
        if _TEAMS.search(self._url):
            return [_adaptive_card(part) for part in _split(text, limit)]
        # `text` is what Slack and Mattermost show. They would read <...> in it as a link or a mention.
        fields = {"mrkdwn": False, **notification.model_dump(mode="json")}
        return [{"text": part, **fields} for part in _split(html.escape(text, quote=False), limit)]

    def _post(self, message: dict[str, Any]) -> None:
        httpx.post(self._url, json=message, timeout=30).raise_for_status()


class _Block(Receiver):
    def __init__(self, name: str) -> None:
        import prefect.blocks.notifications  # noqa: F401  (it registers the types)
        from prefect.blocks.abstract import NotificationBlock
        from prefect.blocks.core import Block

        block = Block.load(name)
        if not isinstance(block, NotificationBlock):
            raise TypeError("it is not a notification block")
        # Most blocks send through Apprise, which knows each service's length and keeps to its rate.
        lengths = [service.body_maxlen for service in getattr(block, "_apprise_client", ())]
        # A custom webhook has a URL instead, which may be among its secrets.
        secrets = block.secrets.get_secret_value() if hasattr(block, "secrets") else ""
        super().__init__(_Limits(min(lengths)) if lengths else _limits_of(f"{getattr(block, 'url', '')} {secrets}"))
        self._block, self._sends_one_message = block, name.partition("/")[0] in _ONE_MESSAGE_BLOCKS

    def messages(self, notification: Notification) -> list[dict[str, Any]]:
        subject, limit = notification.subject, self._limits.characters
        if limit:  # many services put the subject into the body
            subject = subject[: limit // 2]
            limit -= len(subject) + _PART_NUMBER_ROOM
        parts = _split(notification.body, limit)
        if len(parts) == 1 or self._sends_one_message:
            return [{"subject": subject, "body": parts[0]}]
        return [{"subject": f"{subject} ({n}/{len(parts)})", "body": part} for n, part in enumerate(parts, 1)]

    def _post(self, message: dict[str, Any]) -> None:
        with self._block.raise_on_failure():
            self._block.notify(**message)  # type: ignore[unused-coroutine]


def _adaptive_card(text: str) -> dict[str, Any]:
    """Teams shows only cards. Unlike a TextBlock, a TextRun does not read Markdown in a model's name."""
    body = [{"type": "RichTextBlock", "inlines": [{"type": "TextRun", "text": text}]}]
    card = {"type": "AdaptiveCard", "version": "1.2", "body": body}
    attachment = {"contentType": "application/vnd.microsoft.card.adaptive", "content": card}
    return {"type": "message", "attachments": [attachment]}


def _limits_of(url: str) -> _Limits:
    return next((limits for pattern, limits in _LIMITS.items() if pattern.search(url)), _Limits())


def _split(text: str, limit: int | None) -> list[str]:
    """Cut text into parts of at most `limit` characters: after a line if possible, else after a word."""
    if limit is None or len(text) <= limit:
        return [text]
    parts = re.findall(rf"(?s).{{1,{limit}}}\Z|.{{0,{limit - 1}}}\n|.{{0,{limit - 1}}} |.{{{limit}}}", text)
    return [part for part in parts if part.strip()]  # a blank message would be rejected
