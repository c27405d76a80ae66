"""The webhook, against a server on loopback."""

import socket

import pytest

from planner.cli.notifying import notify
from planner.domain.errors import PlannerError
from planner.output.webhook import VARIABLE, Delivery, Webhook, WebhookMessage, webhook_in
from tests.webhook import SECRET, SILENCE, receiver

NOTICE = WebhookMessage(
    "contracts check", "orders fails 1 check.", ["amount is NULL in 2 rows"], {"outcome": "failed"}
)


@pytest.fixture(autouse=True)
def no_proxy(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.delenv(VARIABLE, raising=False)


def sent(*statuses, headers=None, notice=NOTICE, **settings):
    pauses = []
    with receiver(*statuses, headers=headers) as hook:
        return Webhook(hook.url, **settings).send(notice, pauses.append), hook.bodies, pauses


def test_a_notice_arrives_as_versioned_json():
    delivery, (body,), _ = sent()
    assert delivery == Delivery(1)
    assert body == {
        "format_version": 1,
        "id": body["id"],
        "event": "contracts check",
        "text": "orders fails 1 check.\n- amount is NULL in 2 rows",
        "summary": "orders fails 1 check.",
        "findings": ["amount is NULL in 2 rows"],
        "report": {"outcome": "failed"},
    }


def test_a_fault_that_may_pass_is_retried_under_one_id():
    delivery, bodies, pauses = sent(503, 429)
    assert (delivery, pauses, len({body["id"] for body in bodies})) == (Delivery(3), [0.5, 1], 1)


def test_retries_and_pauses_are_bounded():
    delivery, bodies, pauses = sent(*[500] * 9, headers={"Retry-After": "86400"})
    assert (delivery, len(bodies), pauses) == (Delivery(3, "it answered 500"), 3, [10, 10])


@pytest.mark.parametrize("status", [307, 400, 404])
def test_a_refusal_is_not_retried_and_a_redirect_not_followed(status):
    delivery, bodies, _ = sent(status, headers={"Location": "/elsewhere"})
    assert (delivery.attempts, len(bodies), str(status) in delivery.problem) == (1, 1, True)


def test_silence_ends_at_the_time_out():
    delivery, _, _ = sent(SILENCE, SILENCE, timeout=0.1, retries=1)
    assert delivery == Delivery(2, "it did not answer within 0.1 s")


def test_a_failed_connection_does_not_reveal_the_url():
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        hook = Webhook(f"http://127.0.0.1:{deaf.getsockname()[1]}/{SECRET}")
        assert hook.send(NOTICE, lambda _: None) == Delivery(3, "the connection failed")
    assert SECRET not in repr(hook)


def test_names_are_not_markup_in_chat_and_a_long_list_is_cut():
    _, (body,), _ = sent(notice=WebhookMessage("drift", "<!channel>", [str(n) for n in range(25)]))
    lines = body["text"].splitlines()
    assert (lines[0], lines[-1], len(body["findings"])) == ("&lt;!channel&gt;", "and 5 more", 25)


@pytest.mark.parametrize(
    ("variable", "environment", "message"),
    [
        ("HOOK", {}, "HOOK is not set"),
        (f"http://127.0.0.1/{SECRET}", {}, "takes the name of an environment variable"),
        (None, {VARIABLE: f"file:///{SECRET}"}, "does not hold a URL"),
        (None, {VARIABLE: f"http://127.0.0.1:port/{SECRET}"}, "does not hold a URL"),
        (None, {VARIABLE: "http://127.0.0.1", "PLANNER_WEBHOOK_TIMEOUT": "nan"}, "from 0.1 to 120"),
        (None, {VARIABLE: "http://127.0.0.1", "PLANNER_WEBHOOK_RETRIES": "99"}, "from 0 to 10"),
    ],
)
def test_wrong_settings_are_named_and_never_quoted(variable, environment, message):
    with pytest.raises(PlannerError, match=message) as raised:
        webhook_in(variable, environment)
    assert SECRET not in str(raised.value)


def test_a_command_sends_only_findings_and_only_warns_of_a_fault(monkeypatch, capsys):
    notify(None, "drift", "Drift.", ["a"])
    with receiver(403) as hook:
        monkeypatch.setenv("HOOK", hook.url)
        notify("HOOK", "drift", "No drift.", [])
        assert (hook.bodies, capsys.readouterr().err) == ([], "")
        notify("HOOK", "drift", "Drift.", ["a"])
    assert (
        capsys.readouterr().err
        == "Warning: the findings did not reach the webhook in 1 attempt: it answered 403.\n"
    )
