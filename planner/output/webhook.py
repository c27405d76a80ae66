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
from typing import Any, Final, cast
from urllib.parse import urlsplit

from tenacity import RetryCallState, Retrying, retry_if_result, stop_after_attempt, wait_exponential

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
    """Why the last attempt failed; None if the message arrived."""


@dataclass(frozen=True)
class _Answer:
    problem: str | None = None
    is_temporary: bool = False
    pause: float = 0.0


@dataclass(frozen=True)
class Webhook:
    """The URL that findings are posted to, with the limits on each delivery."""

    url: str = field(repr=False)
    timeout: float = _TIMEOUT
    """Seconds for one whole attempt."""
    retries: int = _RETRIES

    def send(self, message: WebhookMessage, sleep: Callable[[float], None] = time.sleep) -> Delivery:
        """Posts the message and never raises: a finding must not be lost because it could not be sent."""
        # An attempt that timed out may have arrived, so all have one id by which to drop repeats.
        identifier = uuid.uuid4().hex
        retrying = Retrying(
            retry=retry_if_result(lambda answer: answer.is_temporary),
            stop=stop_after_attempt(self.retries + 1),
            wait=_pause,
            sleep=sleep,
            retry_error_callback=_last_answer,
        )
        answer = retrying(self._attempt, message.body(identifier), identifier)
        return Delivery(retrying.statistics["attempt_number"], answer.problem)

    def _attempt(self, body: bytes, identifier: str) -> _Answer:
        # Imported before the clock starts, and only by a command that has something to send.
        import requests

        def post() -> _Answer:
            headers = {"Content-Type": "application/json", "Idempotency-Key": identifier}
            try:
                with requests.post(
                    self.url, body, headers=headers, timeout=self.timeout, allow_redirects=False, stream=True
                ) as response:
                    return _judged(response.status_code, response.headers.get("Retry-After", ""))
            except requests.Timeout:
                return late
            except requests.exceptions.SSLError:
                return _Answer("no trusted TLS connection could be made")
            except requests.ConnectionError:
                return _Answer("the connection failed", is_temporary=True)
            except Exception as error:
                return _Answer(f"the request could not be made ({type(error).__name__})")

        late = _Answer(f"it did not answer within {self.timeout:g} s", is_temporary=True)
        # A socket's time-out bounds each read, but neither a name lookup nor an answer that trickles in.
        answers: list[_Answer] = []
        thread = threading.Thread(target=lambda: answers.append(post()), daemon=True)
        thread.start()
        thread.join(self.timeout)
        return answers[0] if answers else late


def _last_answer(state: RetryCallState) -> _Answer:
    assert state.outcome is not None
    return cast(_Answer, state.outcome.result())


def _pause(state: RetryCallState) -> float:
    return min(max(wait_exponential(_FIRST_PAUSE)(state), _last_answer(state).pause), _LONGEST_PAUSE)


def _judged(status: int, retry_after: str) -> _Answer:
    if 200 <= status < 300:
        return _Answer()
    if 300 <= status < 400:
        return _Answer(f"it answered {status}, and redirects are not followed")
    is_temporary = status >= 500 or status in (HTTPStatus.REQUEST_TIMEOUT, HTTPStatus.TOO_MANY_REQUESTS)
    pause = float(retry_after) if retry_after.isdecimal() else 0
    return _Answer(f"it answered {status}", is_temporary, pause)


def webhook_in(variable: str | None = None, environment: Mapping[str, str] = os.environ) -> Webhook | None:
    """The webhook whose URL `variable` holds. By default that of `PLANNER_WEBHOOK_URL`, if it is set."""
    if variable is not None and not re.fullmatch(r"[A-Za-z_]\w*", variable):
        raise PlannerError("--webhook-env takes the name of an environment variable, not the URL in it.")
    name = variable or VARIABLE
    if not (url := environment.get(name, "").strip()):
        if variable:
            raise PlannerError(f"The environment variable {name} is not set. Put the webhook's URL in it.")
        return None
    try:
        parts = urlsplit(url)
        is_url = parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        is_url = False
    if not is_url:
        raise PlannerError(f"{name} does not hold a URL. It must start with https:// or http://.")
    timeout = _number(environment, _TIMEOUT_VARIABLE, _TIMEOUT, 0.1, 120)
    return Webhook(url, timeout, int(_number(environment, _RETRIES_VARIABLE, _RETRIES, 0, 10)))


def _number(environment: Mapping[str, str], name: str, default: float, least: float, most: float) -> float:
    try:
        number = float(environment.get(name) or default)
    except ValueError:
        number = math.nan
    if not least <= number <= most:
        raise PlannerError(f"{name} must be a number from {least:g} to {most:g}.")
    return number
