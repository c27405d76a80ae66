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
        return self.type == "Bot" or self.login.endswith("[bot]")


class _Source(BaseModel):
    """The repository that a branch is in."""

    id: int | None = None
    full_name: str | None = None

    def is_other_than(self, other: _Source) -> bool:
        pairs = ((self.id, other.id), (self.full_name, other.full_name))
        return any(ours and theirs and str(ours).lower() != str(theirs).lower() for ours, theirs in pairs)


class GitHubRepository(_Source):
    full_name: str = Field(pattern=r"^[\w.-]+/[\w.-]+$")
    default_branch: str | None = None


class Branch(BaseModel):
    ref: str = ""
    sha: Sha | None = None
    repo: _Source | None = _Source()
    """None once a fork is deleted."""


class _Head(Branch):
    sha: Sha


class PullRequest(BaseModel):
    """The fields of a pull request that events and the REST API have in common."""

    number: int = Field(gt=0)
    state: str = "open"
    user: Account | None = None
    head: _Head
    base: Branch
    merged: bool | None = None
    merged_at: str | None = None
    merge_commit_sha: Sha | None = None
    """Before a merge, this is GitHub's trial merge."""

    @property
    def is_open(self) -> bool:
        return self.state == "open" and not self.is_merged

    @property
    def is_merged(self) -> bool:
        return bool(self.merged or self.merged_at)

    @property
    def author(self) -> str:
        return self.user.login if self.user else ""

    def gets_no_secrets(self, repository: GitHubRepository) -> bool:
        """GitHub runs Dependabot's pull requests as it runs those of forks."""
        source = self.head.repo
        return source is None or source.is_other_than(repository) or self.author == "dependabot[bot]"

    def is_merged_into(self, branch: str) -> bool:
        return self.is_merged and self.base.ref == branch


@dataclass(frozen=True)
class CheckPull:
    pull: PullRequest


@dataclass(frozen=True)
class Promote:
    commit: str
    before: str | None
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
    """What started the workflow run, and the job that `planner ci` has to do for it."""

    repository: GitHubRepository
    production_branch: str
    job: CheckPull | Promote | Close | Ignore


class _Payload(BaseModel):
    repository: GitHubRepository


class _PullRequestPayload(_Payload):
    action: str = ""
    pull_request: PullRequest


class _PushPayload(_Payload):
    ref: str
    before: Sha | None = None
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
        model = _PushPayload if name == "push" else _PullRequestPayload
        payload = model.model_validate(_completed(document, variables))
    except ValidationError as error:
        fault = error.errors()[0]
        cause = f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}"
        raise PlannerError(f"{path} is not a {name} event ({cause}). Check GITHUB_EVENT_PATH.") from None
    except (OSError, ValueError) as error:
        raise PlannerError(f"{path} cannot be read as JSON: {error}. Check GITHUB_EVENT_PATH.") from None
    if not (branch := production_branch or payload.repository.default_branch or _usual_branch(payload)):
        raise PlannerError(f"{path} does not name the repository's default branch. Pass --production-branch.")
    job = _on_push(payload, branch) if isinstance(payload, _PushPayload) else _on_pull(payload, branch)
    return Event(payload.repository, branch, job)


def _completed(document: object, variables: Mapping[str, str]) -> object:
    """Fills in what the event leaves out from the runner's variables."""
    if not isinstance(document, dict):
        return document
    repository, pull = document.get("repository") or {}, document.get("pull_request")
    filled = {"ref": variables.get("GITHUB_REF"), "after": variables.get("GITHUB_SHA"), **document}
    if isinstance(repository, dict):
        filled["repository"] = {"full_name": variables.get("GITHUB_REPOSITORY"), **repository}
    if isinstance(pull, dict):
        pull = {"number": document.get("number"), **pull}
        if document.get("action") == "closed":
            # For a merged pull request, the run's commit is the merge.
            merge = pull.get("merge_commit_sha") or variables.get("GITHUB_SHA") or None
            pull |= {"state": "closed", "merge_commit_sha": merge}
        filled["pull_request"] = pull
    return filled


def _usual_branch(payload: _PushPayload | _PullRequestPayload) -> str | None:
    ref = payload.ref if isinstance(payload, _PushPayload) else f"refs/heads/{payload.pull_request.base.ref}"
    return {"refs/heads/main": "main", "refs/heads/master": "master"}.get(ref)


def _on_push(push: _PushPayload, branch: str) -> Promote | Ignore:
    if push.ref != f"refs/heads/{branch}" or push.deleted:
        return Ignore(f"Only a push to {branch} is promoted.")
    return Promote(push.after, push.before if (push.before or "").strip("0") else None)


def _on_pull(payload: _PullRequestPayload, branch: str) -> CheckPull | Promote | Close | Ignore:
    pull = payload.pull_request
    if payload.action != "closed":
        return CheckPull(pull) if pull.is_open else Ignore("The pull request is closed.")
    if pull.gets_no_secrets(payload.repository):
        return Ignore("The pull request had no environment.")
    if not pull.is_merged_into(branch):
        return Close(pull)
    if pull.merge_commit_sha is None:
        raise PlannerError("Neither the event nor GITHUB_SHA names the merge's commit. Set GITHUB_SHA.")
    return Promote(pull.merge_commit_sha, pull.base.sha, pull)
