"""The client that calls GitHub's REST API, and waits out its rate limits and outages."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, Final, Literal, TypeVar, cast
from urllib.parse import quote, urlsplit

import requests
from pydantic import BaseModel, TypeAdapter
from tenacity import RetryCallState, Retrying, retry_if_exception, wait_exponential

from planner.ci.github.event import Account, PullRequest
from planner.ci.github.reviews import Review
from planner.domain.errors import PlannerError

COMMENT_LIMIT: Final = 65_536
DESCRIPTION_LIMIT: Final = 140
ATTEMPTS: Final = 4
TIMEOUT: Final = 15
LONGEST_WAIT: Final = 300
SECONDARY_WAIT: Final = 60
"""In seconds: what GitHub asks for when a rate limit names no time."""

State = Literal["pending", "success", "failure", "error"]
_READ_PULLS: Final = "pull-requests: read"
_T = TypeVar("_T")
_M = TypeVar("_M", bound=BaseModel)


class NotFoundError(PlannerError):
    """GitHub has no such thing, or this server no such endpoint."""


@dataclass
class _CallError(Exception):
    cause: str
    status: int | None = None
    """Set where GitHub refused the request, so that another attempt would fail too."""
    wait: float | None = None
    """The seconds that a rate limit asks for."""


class _Comment(BaseModel):
    id: int
    user: Account | None = None
    body: str | None = None


class _Numbered(BaseModel):
    number: int


class _Permission(BaseModel):
    permission: str


@dataclass
class Client:
    """The calls that `planner ci` makes for one repository."""

    session: requests.Session
    url: str
    repository: str
    progress: Callable[[str], None]
    sleep: Callable[[float], None]

    def pull(self, number: int) -> PullRequest:
        return self._get(f"read pull request {number}", _READ_PULLS, PullRequest, f"pulls/{number}")

    def pulls_of(self, commit: str) -> list[int]:
        pulls = self._get_all("list a commit's pull requests", _Numbered, f"commits/{commit}/pulls")
        return [pull.number for pull in pulls]

    def reviews(self, number: int) -> list[Review]:
        return self._get_all("list the reviews", Review, f"pulls/{number}/reviews")

    def can_write(self, login: str) -> bool:
        path = f"collaborators/{quote(login, safe='')}/permission"
        try:
            found = self._get(f"read the permission of {login}", "contents: read", _Permission, path)
        except NotFoundError:
            return False
        return found.permission in ("admin", "maintain", "write")

    def comment(self, number: int, marker: str, body: str, *, only_if: Callable[[], bool]) -> None:
        """Create or replace our comment that starts with `marker`. `only_if` is asked at the last moment."""

        def upsert() -> None:
            # Each attempt lists them again, since a request that timed out may have created one.
            comments = map(_Comment.model_validate, self._list(f"issues/{number}/comments"))
            marked = (found for found in comments if (found.body or "").startswith(marker))
            ours = next(filter(self._is_ours, marked), None)
            if not only_if():
                return
            if ours is None:
                self._send("POST", f"issues/{number}/comments", {"body": marker + body})
            elif ours.body != marker + body:
                self._send("PATCH", f"issues/comments/{ours.id}", {"body": marker + body})

        self._call("write the comment", "pull-requests: write", upsert)

    def set_status(self, commit: str, context: str, state: State, description: str, url: str | None) -> None:
        if len(description) > DESCRIPTION_LIMIT:
            description = description[: DESCRIPTION_LIMIT - 3] + "..."
        status = {"state": state, "context": context, "description": description, "target_url": url}
        post = partial(self._send, "POST", f"statuses/{commit}", status)
        self._call("set the commit's status", "statuses: write", post)

    def _is_ours(self, comment: _Comment) -> bool:
        """Anyone can paste the marker, and could go on editing a comment of their own."""
        return comment.user is None or comment.user.is_bot or comment.user.login == self._login

    @cached_property
    def _login(self) -> str | None:
        """None for a workflow's or an app's token, which stands for no user."""
        try:
            return Account.model_validate(self._request("GET", "user").json()).login
        except _CallError as error:
            if error.status is None:
                raise
            return None

    def _get(self, purpose: str, permission: str, model: type[_M], path: str) -> _M:
        return self._call(purpose, permission, lambda: model.model_validate(self._send("GET", path)))

    def _get_all(self, purpose: str, model: type[_M], path: str) -> list[_M]:
        return self._call(purpose, _READ_PULLS, lambda: [*map(model.model_validate, self._list(path))])

    def _send(self, method: str, path: str, content: Mapping[str, object] | None = None) -> Any:
        response = self._request(method, f"repos/{self.repository}/{path}", content)
        return response.json() if response.content else None

    def _list(self, path: str) -> Iterator[object]:
        query = "per_page=100"
        while query:
            response = self._request("GET", f"repos/{self.repository}/{path}?{query}")
            yield from TypeAdapter(list[object]).validate_json(response.content)
            # Only the link's query is used, since behind a proxy its address is another server's.
            query = urlsplit(response.links.get("next", {}).get("url", "")).query

    def _request(self, method: str, path: str, content: Any = None) -> requests.Response:
        # A redirect would turn a write into a GET, which succeeds and writes nothing.
        response = self.session.request(
            method, f"{self.url}/{path}", json=content, timeout=TIMEOUT, allow_redirects=method == "GET"
        )
        if (wait := _rate_limit_wait(response)) is not None or response.status_code >= 500:
            raise _CallError(_cause(response), wait=wait)
        if response.status_code >= 300:
            raise _CallError(_cause(response), response.status_code)
        return response

    def _call(self, purpose: str, permission: str, request: Callable[[], _T]) -> _T:
        """Repeats the whole of `request`, since a single POST is not safe to send twice."""

        def attempt() -> _T:
            try:
                return request()
            except ValueError:
                raise _CallError("the answer was not what GitHub's API gives") from None
            except OSError as error:
                raise _CallError(f"GitHub could not be reached ({type(error).__name__})") from None

        try:
            return Retrying(
                retry=retry_if_exception(lambda error: isinstance(error, _CallError) and not error.status),
                wait=lambda s: wait_exponential()(s) if (asked := _failure(s).wait) is None else asked,
                stop=lambda state: state.attempt_number == ATTEMPTS or state.upcoming_sleep > LONGEST_WAIT,
                before_sleep=self._announce_retry,
                sleep=self.sleep,
                reraise=True,
            )(attempt)
        except _CallError as error:
            kind = NotFoundError if error.status in (404, 410) else PlannerError
            raise kind(f"Could not {purpose}: {error.cause}.{_remedy(error, permission)}") from None

    def _announce_retry(self, state: RetryCallState) -> None:
        self.progress(f"{_failure(state).cause}. Trying again in {state.upcoming_sleep:.0f} s.")


@contextmanager
def connect(
    variables: Mapping[str, str],
    repository: str,
    progress: Callable[[str], None] = lambda _: None,
    sleep: Callable[[float], None] = time.sleep,
) -> Iterator[Client]:
    if not (token := variables.get("GITHUB_TOKEN", "").strip()):
        raise PlannerError(
            "GITHUB_TOKEN is not set. Give the step `GITHUB_TOKEN: ${{ github.token }}` in env."
        )
    # With no default, a token for one server can never be sent to another.
    if not (url := variables.get("GITHUB_API_URL", "")).startswith(("https://", "http://")):
        raise PlannerError("GITHUB_API_URL does not hold the address of GitHub's API. Actions sets it.")

    def authorize(request: requests.PreparedRequest) -> requests.PreparedRequest:
        request.headers["Authorization"] = f"token {token}"
        return request

    with requests.Session() as session:
        # A plain header would lose to an entry in ~/.netrc.
        session.auth, session.headers["User-Agent"] = authorize, "sqlmesh-planner"
        yield Client(session, url.rstrip("/"), repository, progress, sleep)


def _failure(state: RetryCallState) -> _CallError:
    return cast(_CallError, state.outcome and state.outcome.exception())


def _rate_limit_wait(response: requests.Response) -> float | None:
    """How many seconds a rate limit asks for. None if the response is no rate limit."""
    status, headers = response.status_code, response.headers
    if status not in (403, 429):
        return None
    if headers.get("retry-after", "").isdecimal():
        return int(headers["retry-after"])
    if headers.get("x-ratelimit-remaining") == "0" and headers.get("x-ratelimit-reset", "").isdecimal():
        return max(int(headers["x-ratelimit-reset"]) - time.time(), 0) + 1
    return SECONDARY_WAIT if status == 429 or "rate limit" in response.text.lower() else None


def _cause(response: requests.Response) -> str:
    try:
        return f"GitHub answered {response.status_code}, {response.json()['message'][:200].rstrip('.')}"
    except (ValueError, LookupError, TypeError, AttributeError):
        return f"GitHub answered {response.status_code}"


def _remedy(error: _CallError, permission: str) -> str:
    if error.status is None:
        wait = error.wait or 0
        return f" Run the job again {f'in {wait / 60:.0f} minutes' if wait > LONGEST_WAIT else 'later'}."
    if error.status == 401:
        return " Check GITHUB_TOKEN."
    return f" Check that the job's permissions include `{permission}`." if error.status in (403, 404) else ""
