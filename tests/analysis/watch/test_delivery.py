import email
import email.policy
import time

import pytest
from aiosmtpd.controller import Controller

from blocksight.analysis.watch.destinations import parse_destinations
from blocksight.analysis.watch.notify import Notifier
from blocksight.analysis.watch.triage import decide
from blocksight.core.ports import free_ports
from support.polling import wait_until
from support.records import block, empty_record, find
from support.webhook import local_webhook

NEWS, SHOP = block(), block("shop.example")


@pytest.fixture
def record(tmp_path):
    with empty_record(tmp_path) as record:
        find(record, NEWS)
        yield record


@pytest.fixture
def hook():
    with local_webhook() as hook:
        yield hook


class Mailbox:
    def __init__(self):
        self.messages, self.refuses = [], True

    async def handle_RCPT(self, server, session, envelope, address, options):
        if self.refuses and address.startswith("bad@"):
            return "550 No such user"
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, server, session, envelope):
        message = email.message_from_bytes(envelope.content, policy=email.policy.default)
        self.messages += [(address, message) for address in envelope.rcpt_tos]
        return "250 OK"


@pytest.fixture
def mail():
    mailbox, [port] = Mailbox(), free_ports(1)
    mailbox.url = f"mailto://127.0.0.1:{port}?from=watch@example.org&to="
    server = Controller(mailbox, "127.0.0.1", port, server_hostname="localhost", ready_timeout=30)
    server.start()
    yield mailbox
    server.stop()


def start(record, *urls):
    notifier = Notifier(parse_destinations(urls), record, lambda: None)
    notifier.deliver()
    return notifier


def once(record, *urls):
    notifier = start(record, *urls)
    succeeded = notifier.wait(60)
    notifier.settle()
    return succeeded


def titles(hook):
    return [message["title"] for message in hook.messages]


def test_a_slow_webhook_gets_a_message_once_and_holds_up_nobody(record, hook):
    with local_webhook() as slow:
        slow.delay = 6
        notifier = start(record, slow.url, hook.url)
        wait_until(lambda: hook.messages and slow.messages, "both messages")
        slow.delay = 0
        find(record, NEWS, SHOP)
        wait_until(lambda: notifier.deliver() or len(hook.messages) == 2, "the next message")
        assert len(slow.messages) == 1
        assert notifier.wait(60) and once(record, slow.url, hook.url)
        assert titles(slow) == titles(hook)


def test_a_webhook_that_never_answers_gets_three_copies_at_most(record, hook):
    hook.delay = 0.5
    assert [once(record, f"{hook.url}?rto=0.1") for _ in range(4)] == [False, False, False, True]
    wait_until(lambda: len(hook.messages) == 3, "three copies")


def test_a_refused_message_holds_up_no_other(record, hook):
    hook.refuses = "news.example"
    assert not once(record, hook.url)
    find(record, NEWS, SHOP)
    assert [once(record, hook.url) for _ in range(3)] == [False, False, True]
    assert titles(hook) == ["shop.example is blocked in XA"]


def test_a_destination_that_is_down_loses_nothing_and_keeps_the_order(record, hook):
    with local_webhook() as down:
        down.status = 503
        for _ in range(4):
            assert not once(record, down.url, hook.url)
        find(record, block(ended=True))
        down.status = 200
        assert once(record, down.url, hook.url)
    assert titles(down) == titles(hook) and len(titles(hook)) == 2


def test_a_failed_message_waits_before_its_next_try(record, hook):
    hook.status = 503
    began = time.monotonic()
    notifier = start(record, hook.url)
    assert not notifier.wait(60)
    hook.status = 200
    wait_until(lambda: notifier.deliver() or hook.messages, "the second try")
    assert time.monotonic() - began >= 5 and notifier.wait(60)


def test_a_claim_that_was_retracted_before_it_went_out_is_not_sent(record, hook):
    decide(record, NEWS.id, "dismiss", by="Ada")
    find(record, NEWS)
    assert once(record, hook.url)
    assert titles(hook) == ["Correction: news.example seemed blocked in XA"]


def test_a_correction_that_was_taken_back_before_it_went_out_is_not_sent(record, hook):
    assert once(record, hook.url)
    for action in ("dismiss", "reopen"):
        decide(record, NEWS.id, action, by="Ada")
        find(record, NEWS)
    assert once(record, hook.url)
    assert titles(hook)[1:] == ["Reopened: news.example is blocked in XA"]


def test_mail_reaches_a_good_recipient_once_beside_a_refused_one(record, mail):
    url = f"{mail.url}bad@example.org,good@example.org"
    assert not once(record, url) and not once(record, url)
    [(address, message)] = mail.messages
    assert (address, message["Subject"]) == ("good@example.org", "news.example is blocked in XA")
    assert NEWS.id in message.get_body(["plain"]).get_content()
    mail.refuses = False
    assert once(record, url)
    assert [address for address, _ in mail.messages] == ["good@example.org", "bad@example.org"]


def test_a_refused_copy_does_not_repeat_the_mail(record, mail):
    for _ in range(2):
        once(record, f"{mail.url}good@example.org&cc=bad@example.org")
    assert [address for address, _ in mail.messages] == ["good@example.org"]
