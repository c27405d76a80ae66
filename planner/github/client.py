"""The calls to GitHub's REST API."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from typing import TYPE_CHECKING, Final, Literal, TypeVar

from planner.domain.errors import PlannerError
from planner.github.event import Account, PullRequest
from planner.github.reviews import Review

if TYPE_CHECKING:
    from github import Github, GithubException
    from github.IssueComment import IssueComment

COMMENT_LIMIT: Final = 65_536
DESCRIPTION_LIMIT: Final = 140
ATTEMPTS: Final = 4
LONGEST_WAIT: Final = 300
SECONDARY_WAIT: Final = 60
"""In seconds: what GitHub asks for when a rate limit names no time."""

State = Literal["pending", "success", "failure", "error"]
_T = TypeVar("_T")


class Client:
    def __init__(
        self, github: Github, repository: str, progress: Callable[[str], None], sleep: Callable[[float], None]
    ) -> None:
        self._github, self._repository = github, github.get_repo(repository)
        self._progress, self._sleep = progress, sleep

    def pull(self, number: int) -> PullRequest:
        return self._call(
            f"read pull request {number}",
            "pull-requests: read",
            lambda: PullRequest.model_validate(self._repository.get_pull(number).raw_data),
        )

    def pulls_of(self, commit: str) -> list[int]:
        return self._call(
            "list a commit's pull requests",
            "pull-requests: read",
            lambda: [pull.number for pull in self._repository.get_commit(commit).get_pulls()],
        )

    def reviews(self, number: int) -> list[Review]:
        def fetch() -> list[Review]:
            return [
                Review(
                    id=review.id,
                    user=review.user and Account(login=review.user.login, type=review.user.type),
                    state=review.state,
                    commit_id=review.commit_id,
                )
                for review in self._repository.get_pull(number).get_reviews()
            ]

        return self._call("list the reviews", "pull-requests: read", fetch)

    def can_write(self, login: str) -> bool:
        from github import UnknownObjectException

        def fetch() -> bool:
            try:
                # This field gives the role `maintain` as write, and `triage` as read.
                return self._repository.get_collaborator_permission(login) in ("admin", "write")
            except UnknownObjectException:
                return False

        return self._call(f"read the permission of {login}", "contents: read", fetch)

    def comment(self, number: int, marker: str, body: str, *, only_if: Callable[[], bool]) -> None:
        """Create or replace our comment that starts with `marker`. `only_if` is asked at the last moment."""

        def upsert() -> None:
            # Each attempt lists them again, since a request that timed out may have created one.
            issue = self._repository.get_issue(number)
            marked = (found for found in issue.get_comments() if (found.body or "").startswith(marker))
            ours = next(filter(self._is_ours, marked), None)
            if not only_if():
                return
            if ours is None:
                issue.create_comment(marker + body)
            elif ours.body != marker + body:
                ours.edit(marker + body)

        self._call("write the comment", "pull-requests: write", upsert)

    def set_status(self, commit: str, context: str, state: State, description: str, url: str | None) -> None:
        if len(description) > DESCRIPTION_LIMIT:
            description = description[: DESCRIPTION_LIMIT - 3] + "..."
        status = {"state": state, "context": context, "description": description, "target_url": url}
        self._call(
            "set the commit's status",
            "statuses: write",
            lambda: self._github.requester.requestJsonAndCheck(
                "POST", f"{self._repository.url}/statuses/{commit}", input=status
            ),
        )

    def _is_ours(self, comment: IssueComment) -> bool:
        """Anyone can paste the marker, and could go on editing a comment of their own."""
        if comment.user is None:
            return False
        return comment.user.login == self._login if self._login else comment.user.type == "Bot"

    @cached_property
    def _login(self) -> str | None:
        """None for a workflow's or an app's token, which stands for no user."""
        from github import GithubException

        try:
            return self._github.get_user().login
        except GithubException as error:
            if error.status != 403 or _wait_for(error) is not None:
                raise
            return None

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
                    raise PlannerError(f"Could not {purpose}: {cause}.{_remedy(error, permission)}") from None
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
        per_page=100,
        retry=None,
        lazy=True,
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
