"""Posts findings to a URL. The URL is a secret, so no message here quotes it or a library's error."""

from __future__ import annotations

import html
import json
import math
import os
import re
import threading
import time
import uuid
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from http import HTTPStatus
from typing import Any, Final
from urllib.parse import urlsplit

from planner.domain.errors import PlannerError

VARIABLE: Final = "PLANNER_WEBHOOK_URL"
FORMAT_VERSION: Final = 1

_TIMEOUT_VARIABLE: Final = "PLANNER_WEBHOOK_TIMEOUT"
_RETRIES_VARIABLE: Final = "PLANNER_WEBHOOK_RETRIES"
_TIMEOUT: Final = 5.0
_RETRIES: Final = 2
_FIRST_PAUSE: Final = 0.5
_LONGEST_PAUSE: Final = 10.0
_FINDINGS_IN_TEXT: Final = 20
_LONGEST_LINE: Final = 500


class WebhookError(PlannerError):
    """The webhook's variables are wrong."""


@dataclass(frozen=True)
class WebhookMessage:
    event: str
    """The command that found something: `contracts check`, `drift`."""
    summary: str
    findings: Sequence[str] = ()
    report: Mapping[str, Any] | None = None
    """As in the command's JSON. It must hold no values of rows."""

    def body(self, identifier: str) -> bytes:
        lines = [self.summary, *(f"- {finding}" for finding in self.findings[:_FINDINGS_IN_TEXT])]
        if (more := len(self.findings) - _FINDINGS_IN_TEXT) > 0:
            lines.append(f"and {more:,} more")
        document = {
            "format_version": FORMAT_VERSION,
            "id": identifier,
            "event": self.event,
            # Chat services show this field, and read `<!channel>` and `<url|label>` in it as markup.
            "text": html.escape("\n".join(line[:_LONGEST_LINE] for line in lines), quote=False),
            "summary": self.summary,
            "findings": list(self.findings),
            "report": self.report,
        }
        return json.dumps(document).encode()


@dataclass(frozen=True)
class Delivery:
    attempts: int
    problem: str | None = None
    """Why the last attempt failed; None if the notice arrived."""


@dataclass(frozen=True)
class _Answer:
    problem: str | None = None
    may_pass: bool = False
    pause: float = 0.0


@dataclass(frozen=True)
class Webhook:
    url: str = field(repr=False)
    timeout: float = _TIMEOUT
    """Seconds for one whole attempt."""
    retries: int = _RETRIES

    def send(self, notice: WebhookMessage, sleep: Callable[[float], None] = time.sleep) -> Delivery:
        """It never raises: a finding must not be lost because it could not be announced."""
        # An attempt that timed out may have arrived, so all carry one id by which to drop repeats.
        identifier = uuid.uuid4().hex
        body, attempts = notice.body(identifier), 0
        while True:
            answer = self._attempt(body, identifier)
            attempts += 1
            if not answer.may_pass or attempts > self.retries:
                return Delivery(attempts, answer.problem)
            sleep(min(max(answer.pause, _FIRST_PAUSE * 2 ** (attempts - 1)), _LONGEST_PAUSE))

    def _attempt(self, body: bytes, identifier: str) -> _Answer:
        # A socket's time-out bounds each read, but neither a name lookup nor an answer that trickles in.
        answers: list[_Answer] = []
        post = self._poster(body, identifier)
        thread = threading.Thread(target=lambda: answers.append(post()), daemon=True)
        thread.start()
        thread.join(self.timeout)
        return answers[0] if answers else self._late()

    def _poster(self, body: bytes, identifier: str) -> Callable[[], _Answer]:
        import requests

        def post() -> _Answer:
            headers = {"Content-Type": "application/json", "Idempotency-Key": identifier}
            try:
                with requests.post(
                    self.url, body, headers=headers, timeout=self.timeout, allow_redirects=False, stream=True
                ) as response:
                    return _judged(response.status_code, response.headers.get("Retry-After", ""))
            except requests.Timeout:
                return self._late()
            except requests.exceptions.SSLError:
                return _Answer("no trusted TLS connection could be made")
            except requests.ConnectionError:
                return _Answer("the connection failed", may_pass=True)
            except Exception as error:
                return _Answer(f"the request could not be made ({type(error).__name__})")

        return post

    def _late(self) -> _Answer:
        return _Answer(f"it did not answer within {self.timeout:g} s", may_pass=True)


def _judged(status: int, retry_after: str) -> _Answer:
    if 200 <= status < 300:
        return _Answer()
    if 300 <= status < 400:
        return _Answer(f"it answered {status}, and redirects are not followed")
    may_pass = status >= 500 or status in (HTTPStatus.REQUEST_TIMEOUT, HTTPStatus.TOO_MANY_REQUESTS)
    return _Answer(f"it answered {status}", may_pass, float(retry_after) if retry_after.isdecimal() else 0)


def webhook_in(variable: str | None = None, environment: Mapping[str, str] = os.environ) -> Webhook | None:
    """The webhook whose URL `variable` holds. By default that of `PLANNER_WEBHOOK_URL`, if it is set."""
    if variable is not None and not re.fullmatch(r"[A-Za-z_]\w*", variable):
        raise WebhookError("--webhook-env takes the name of an environment variable, not the URL in it.")
    name = variable or VARIABLE
    if not (url := environment.get(name, "").strip()):
        if variable:
            raise WebhookError(f"The environment variable {name} is not set. Put the webhook's URL in it.")
        return None
    try:
        parts = urlsplit(url)
        is_url = parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        is_url = False
    if not is_url:
        raise WebhookError(f"{name} does not hold a URL. It must start with https:// or http://.")
    timeout = _number(environment, _TIMEOUT_VARIABLE, _TIMEOUT, 0.1, 120)
    return Webhook(url, timeout, int(_number(environment, _RETRIES_VARIABLE, _RETRIES, 0, 10)))


def _number(environment: Mapping[str, str], name: str, default: float, least: float, most: float) -> float:
    try:
        number = float(environment.get(name) or default)
    except ValueError:
        number = math.nan
    if not least <= number <= most:
        raise WebhookError(f"{name} must be a number from {least:g} to {most:g}.")
    return number
