"""The event that started a workflow run, and what it asks of the planner."""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Final

from pydantic import BaseModel, Field, ValidationError

from planner.domain.errors import PlannerError

Sha = Annotated[str, Field(pattern=r"^[0-9a-f]{40}([0-9a-f]{24})?$")]

_PULL_REQUEST_EVENTS: Final = ("pull_request", "pull_request_review")


class Account(BaseModel):
    login: str
    type: str = "User"

    @property
    def is_bot(self) -> bool:
        return self.type == "Bot"


class _RepositoryId(BaseModel):
    id: int


class Repository(_RepositoryId):
    full_name: str = Field(pattern=r"^[\w.-]+/[\w.-]+$")
    default_branch: str


class Branch(BaseModel):
    ref: str
    sha: Sha
    repo: _RepositoryId | None = None
    """None once a fork is deleted."""


class PullRequest(BaseModel):
    """The part that events and the REST API have in common."""

    number: int = Field(gt=0)
    state: str
    user: Account | None = None
    head: Branch
    base: Branch
    merged_at: str | None = None
    merge_commit_sha: Sha | None = None
    """Before a merge, this is GitHub's trial merge."""

    @property
    def is_open(self) -> bool:
        return self.state == "open"

    @property
    def author(self) -> str:
        return self.user.login if self.user else ""

    @property
    def gets_no_secrets(self) -> bool:
        """GitHub runs Dependabot's pull requests as it runs those of forks."""
        return self.head.repo is None or self.head.repo != self.base.repo or self.author == "dependabot[bot]"

    def is_merged_into(self, branch: str) -> bool:
        return self.merged_at is not None and self.base.ref == branch


@dataclass(frozen=True)
class Check:
    pull: PullRequest


@dataclass(frozen=True)
class Promote:
    commit: str
    before: str
    """The production branch without what is being promoted. Its rules apply."""
    pull: PullRequest | None = None


@dataclass(frozen=True)
class Close:
    pull: PullRequest


@dataclass(frozen=True)
class Ignore:
    reason: str


@dataclass(frozen=True)
class Event:
    repository: Repository
    production_branch: str
    job: Check | Promote | Close | Ignore


class _Payload(BaseModel):
    repository: Repository


class _PullRequestPayload(_Payload):
    action: str
    pull_request: PullRequest


class _PushPayload(_Payload):
    ref: str
    before: Sha
    after: Sha
    deleted: bool = False


def read_event(variables: Mapping[str, str], production_branch: str | None = None) -> Event:
    name, path = variables.get("GITHUB_EVENT_NAME"), variables.get("GITHUB_EVENT_PATH")
    if not name or not path:
        raise PlannerError(
            "planner ci runs in GitHub Actions, and GITHUB_EVENT_NAME or GITHUB_EVENT_PATH is not set. "
            "Elsewhere, use `planner plan --against REF --fail-on CATEGORY`."
        )
    if name == "pull_request_target":
        raise PlannerError(
            "planner ci does not run on pull_request_target: loading a project runs its Python, and that "
            "event would give a fork's code your secrets. Use the pull_request event."
        )
    if name not in (*_PULL_REQUEST_EVENTS, "push"):
        raise PlannerError(
            f"planner ci has nothing to do on {name}. Run it on pull_request, pull_request_review and push."
        )
    try:
        document = json.loads(Path(path).read_bytes())
        payload = (_PushPayload if name == "push" else _PullRequestPayload).model_validate(document)
    except ValidationError as error:
        fault = error.errors()[0]
        cause = f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}"
        raise PlannerError(f"{path} is not a {name} event ({cause}). Check GITHUB_EVENT_PATH.") from None
    except (OSError, ValueError) as error:
        raise PlannerError(f"{path} cannot be read as JSON: {error}. Check GITHUB_EVENT_PATH.") from None
    branch = production_branch or payload.repository.default_branch
    job = _on_push(payload, branch) if isinstance(payload, _PushPayload) else _on_pull(payload, branch)
    return Event(payload.repository, branch, job)


def _on_push(push: _PushPayload, branch: str) -> Promote | Ignore:
    if push.ref != f"refs/heads/{branch}" or push.deleted:
        return Ignore(f"Only a push to {branch} is promoted.")
    return Promote(push.after, push.before if push.before.strip("0") else push.after)


def _on_pull(payload: _PullRequestPayload, branch: str) -> Check | Promote | Close | Ignore:
    pull = payload.pull_request
    if payload.action != "closed":
        return Check(pull) if pull.is_open else Ignore("The pull request is closed.")
    if pull.gets_no_secrets:
        return Ignore("The pull request had no environment.")
    if pull.is_merged_into(branch) and pull.merge_commit_sha:
        return Promote(pull.merge_commit_sha, pull.base.sha, pull)
    return Close(pull)
