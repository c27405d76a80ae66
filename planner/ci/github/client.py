"""The calls to GitHub's REST API."""

from __future__ import annotations

import re
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from typing import TYPE_CHECKING, Any, Final, Literal, TypeVar
from urllib.parse import quote, urlsplit

from pydantic import BaseModel

from planner.ci.github.event import Account, PullRequest
from planner.ci.github.reviews import Review
from planner.domain.errors import PlannerError

if TYPE_CHECKING:
    from github import Github, GithubException

COMMENT_LIMIT: Final = 65_536
DESCRIPTION_LIMIT: Final = 140
ATTEMPTS: Final = 4
LONGEST_WAIT: Final = 300
SECONDARY_WAIT: Final = 60
"""In seconds: what GitHub asks for when a rate limit names no time."""

State = Literal["pending", "success", "failure", "error"]
_T = TypeVar("_T")


class NotFoundError(PlannerError):
    """GitHub has no such thing, or this server no such endpoint."""


class _Comment(BaseModel):
    id: int
    user: Account | None = None
    body: str | None = None


class _Numbered(BaseModel):
    number: int


class _Permission(BaseModel):
    permission: str


class Client:
    """Answers are read as plain JSON, since PyGithub's objects fetch again for each absent field."""

    def __init__(
        self, github: Github, repository: str, progress: Callable[[str], None], sleep: Callable[[float], None]
    ) -> None:
        self._requester, self._root = github.requester, f"/repos/{repository}"
        self._progress, self._sleep = progress, sleep

    def pull(self, number: int) -> PullRequest:
        return self._call(
            f"read pull request {number}",
            "pull-requests: read",
            lambda: PullRequest.model_validate(self._send("GET", f"pulls/{number}")),
        )

    def pulls_of(self, commit: str) -> list[int]:
        return self._call(
            "list a commit's pull requests",
            "pull-requests: read",
            lambda: [_Numbered.model_validate(pull).number for pull in self._list(f"commits/{commit}/pulls")],
        )

    def reviews(self, number: int) -> list[Review]:
        return self._call(
            "list the reviews",
            "pull-requests: read",
            lambda: [Review.model_validate(review) for review in self._list(f"pulls/{number}/reviews")],
        )

    def can_write(self, login: str) -> bool:
        path = f"collaborators/{quote(login, safe='')}/permission"
        try:
            found = self._call(
                f"read the permission of {login}",
                "contents: read",
                lambda: _Permission.model_validate(self._send("GET", path)),
            )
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
        self._call(
            "set the commit's status",
            "statuses: write",
            lambda: self._send("POST", f"statuses/{commit}", status),
        )

    def _is_ours(self, comment: _Comment) -> bool:
        """Anyone can paste the marker, and could go on editing a comment of their own."""
        return comment.user is None or comment.user.is_bot or comment.user.login == self._login

    @cached_property
    def _login(self) -> str | None:
        """None for a workflow's or an app's token, which stands for no user."""
        from github import GithubException

        try:
            return Account.model_validate(self._requester.requestJsonAndCheck("GET", "/user")[1]).login
        except GithubException as error:
            if error.status >= 500 or _wait_for(error) is not None:
                raise
            return None

    def _send(self, method: str, path: str, content: Mapping[str, object] | None = None) -> Any:
        return self._requester.requestJsonAndCheck(method, f"{self._root}/{path}", input=content)[1]

    def _list(self, path: str) -> Iterator[object]:
        query = "per_page=100"
        while query:
            headers, page = self._requester.requestJsonAndCheck("GET", f"{self._root}/{path}?{query}")
            if not isinstance(page, list):
                raise ValueError("not a list")
            yield from page
            # Only the link's query is used, since behind a proxy its address is another server's.
            link = re.search(r'<([^>]*)>;\s*rel="next"', headers.get("link", ""))
            query = urlsplit(link[1]).query if link else ""

    def _call(self, purpose: str, permission: str, request: Callable[[], _T]) -> _T:
        """PyGithub's own retries would repeat a POST blindly, and wait for up to an hour."""
        from github import GithubException

        attempt = 0
        while True:
            attempt += 1
            try:
                return request()
            except GithubException as error:
                said = error.data.get("message") if isinstance(error.data, dict) else None
                cause = f"GitHub answered {error.status}" + (
                    f", {str(said)[:200].rstrip('.')}" if said else ""
                )
                wait = _wait_for(error)
                if wait is None and error.status < 500:
                    kind = NotFoundError if error.status in (404, 410) else PlannerError
                    raise kind(f"Could not {purpose}: {cause}.{_remedy(error, permission)}") from None
            except OSError as error:
                cause, wait = f"GitHub could not be reached ({type(error).__name__})", None
            except ValueError:
                cause, wait = "the answer was not what GitHub's API gives", None
            wait = 2 ** (attempt - 1) if wait is None else wait
            if attempt == ATTEMPTS or wait > LONGEST_WAIT:
                when = f"in {wait / 60:.0f} minutes" if wait > LONGEST_WAIT else "later"
                raise PlannerError(f"Could not {purpose}: {cause}. Run the job again {when}.")
            self._progress(f"{cause}. Trying again in {wait:.0f} s.")
            self._sleep(wait)


@contextmanager
def connect(
    variables: Mapping[str, str],
    repository: str,
    progress: Callable[[str], None] = lambda _: None,
    sleep: Callable[[float], None] = time.sleep,
) -> Iterator[Client]:
    try:
        from github import Auth, Github
    except ImportError:
        raise PlannerError(
            "planner ci needs PyGithub. Install it with `pip install 'sqlmesh-planner[github]'`."
        ) from None
    if not (token := variables.get("GITHUB_TOKEN", "").strip()):
        raise PlannerError(
            "GITHUB_TOKEN is not set. Give the step `GITHUB_TOKEN: ${{ github.token }}` in env."
        )
    # With no default, a token for one server can never be sent to another.
    if not (url := variables.get("GITHUB_API_URL", "")).startswith(("https://", "http://")):
        raise PlannerError("GITHUB_API_URL does not hold the address of GitHub's API. Actions sets it.")
    with Github(
        auth=Auth.Token(token),
        base_url=url.rstrip("/"),
        user_agent="sqlmesh-planner",
        retry=None,
        seconds_between_requests=None,
        seconds_between_writes=None,
    ) as github:
        yield Client(github, repository, progress, sleep)


def _wait_for(error: GithubException) -> float | None:
    """How many seconds a rate limit asks for. None if this is no rate limit."""
    if error.status not in (403, 429):
        return None
    headers = {name.lower(): str(value) for name, value in (error.headers or {}).items()}
    if headers.get("retry-after", "").isdecimal():
        return int(headers["retry-after"])
    if headers.get("x-ratelimit-remaining") == "0" and headers.get("x-ratelimit-reset", "").isdecimal():
        return max(int(headers["x-ratelimit-reset"]) - time.time(), 0) + 1
    return SECONDARY_WAIT if error.status == 429 or "rate limit" in str(error.data).lower() else None


def _remedy(error: GithubException, permission: str) -> str:
    if error.status == 401:
        return " Check GITHUB_TOKEN."
    return f" Check that the job's permissions include `{permission}`." if error.status in (403, 404) else ""
