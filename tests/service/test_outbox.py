"""Deliveries to local servers that answer as Discord, Slack and failing receivers do."""

import time
from email.utils import formatdate

import pytest
from services import webhook

from compilewatch.contract.service import NotifySettings
from compilewatch.service import outbox
from compilewatch.service.receivers import Notification, open_receiver

DISCORD, SLACK = "/api/webhooks/1/token", "/services/T1/B1/token"
LONG = "\n".join(f"line {number} of the body, with some words" for number in range(130))


def send(home, url, *bodies):
    """Queue a notification for each body, deliver the queue, and return what was said."""
    settings, said = NotifySettings(webhook=url), []
    for body in bodies:
        outbox.queue(home, settings, Notification(event="regression", id=body, subject="Subject", body=body))
    outbox.deliver(home, settings, said.append)
    return said


def answers(*statuses):
    """Give these answers first, and then 200. An answer is a status, or a status and a Retry-After header."""
    remaining = iter(statuses)
    return lambda _: next(remaining, 200)


@pytest.mark.parametrize("status", [400, 413, 422])
def test_a_rejected_notification_is_not_sent_again_and_holds_up_no_other(home, status):
    with webhook(answers(status)) as (url, taken):
        assert send(home, url, "a", "b", "c") == [f"'Subject' was rejected by the webhook: it answered {status}."]
        assert send(home, url) == []
    assert [each["body"] for each in taken] == ["b", "c"]


@pytest.mark.parametrize("status", [403, 404, 500])
def test_a_notification_that_keeps_failing_is_tried_less_often_and_holds_up_no_other(home, status):
    with webhook(lambda message: status if message["body"] == "a" else 200) as (url, taken):
        assert [len(send(home, url, body)) for body in "abc"] == [1, 1, 0]
    assert [each["body"] for each in taken] == ["b", "c"]


def test_the_order_is_kept_while_a_receiver_is_down(home):
    with webhook(answers(503)) as (url, taken):
        send(home, url, "a", "b", "c")
        assert not taken
        send(home, url)
    assert [each["body"] for each in taken] == ["a", "b", "c"]


def test_a_short_retry_after_is_waited_for(home):
    with webhook(answers((429, "0.2"))) as (url, taken):
        started = time.monotonic()
        assert send(home, url, "a", "b") == []
        assert time.monotonic() - started >= 0.2
    assert [each["body"] for each in taken] == ["a", "b"]


@pytest.mark.parametrize("as_date", [False, True])
def test_nothing_is_sent_before_a_long_retry_after_has_passed(home, monkeypatch, as_date):
    later = time.time() + 600
    with webhook(answers((429, formatdate(later, usegmt=True) if as_date else "600"))) as (url, taken):
        send(home, url, "a")
        send(home, url, "b")
        assert not taken
        monkeypatch.setattr(time, "time", lambda: later + 60)
        send(home, url)
    assert [each["body"] for each in taken] == ["a", "b"]


@pytest.mark.parametrize(
    ("path", "field", "limit", "parts"),
    [(DISCORD, "content", 2000, 3), (f"{DISCORD}/slack", "text", 2000, 3), (SLACK, "text", 4000, 2)],
)
def test_a_long_notification_is_split_and_resumed_without_repeats(home, path, field, limit, parts):
    with webhook(answers(200, 502), path) as (url, taken):
        send(home, url, LONG)
        send(home, url)
    texts = [each[field] for each in taken]
    assert "".join(texts) == f"Subject\n{LONG}"
    assert len(texts) == parts and max(map(len, texts)) <= limit
    assert all(text.endswith("\n") for text in texts[:-1])


def test_a_line_without_spaces_is_split_too(home):
    with webhook(path=DISCORD) as (url, taken):
        send(home, url, "x" * 2001)
    assert [len(each["content"]) for each in taken] == [len("Subject\n"), 2000, 1]


def test_discord_shows_names_as_text_and_keeps_links(home):
    with webhook(path=DISCORD) as (url, taken):
        send(home, url, "__init__ @everyone http://host/a_b")
    assert taken == [
        {"content": "Subject\n\\_\\_init\\_\\_ @everyone http://host/a_b", "allowed_mentions": {"parse": []}}
    ]


def test_any_other_webhook_gets_a_long_notification_whole(home):
    with webhook() as (url, taken):
        send(home, url, LONG)
    assert [each["body"] for each in taken] == [LONG]


def test_teams_gets_an_adaptive_card():
    with webhook(path="/workflows/0a1b/triggers/manual/paths/invoke") as (url, taken):
        receiver = open_receiver("the webhook", NotifySettings(webhook=url))
        for message in receiver.messages(Notification(event="failed", id="1", subject="**a_b**", body="more")):
            receiver.send(message)
    [[attachment]] = [message["attachments"] for message in taken]
    assert attachment["contentType"] == "application/vnd.microsoft.card.adaptive"
    assert attachment["content"]["body"][0]["inlines"] == [{"type": "TextRun", "text": "**a_b**\nmore"}]
