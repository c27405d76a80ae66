"""Decides which reviews of a pull request count as approvals or objections."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import Final

from pydantic import BaseModel

from planner.ci.github.event import Account, PullRequest

# A reply in a thread is a review too, and on GitHub it leaves the reviewer's verdict standing.
_VERDICTS: Final = ("APPROVED", "CHANGES_REQUESTED", "DISMISSED")


class Review(BaseModel):
    id: int
    user: Account | None = None
    state: str
    commit_id: str | None = None
    body: str | None = None

    @property
    def approves(self) -> bool:
        return self.state == "APPROVED"


@dataclass(frozen=True)
class Tally:
    """Who approves a pull request, and who requests changes."""

    approvers: tuple[str, ...] = ()
    objectors: tuple[str, ...] = ()
    not_counted: tuple[str, ...] = ()
    """A sentence for each approval that does not count."""
    approvals: tuple[Review, ...] = ()
    """The approving reviews that count."""

    @property
    def is_approved(self) -> bool:
        return bool(self.approvers) and not self.objectors


def tally(
    reviews: Sequence[Review],
    pull: PullRequest,
    can_write: Callable[[str], bool],
    required: Collection[str] | None = None,
    void: Collection[int] = (),
) -> Tally:
    """`reviews` are oldest first. With `required`, only those logins count. `void` holds ids of reviews."""

    def flaw(review: Review, user: Account) -> str | None:
        if user.is_bot or user.login.lower() == pull.author.lower():
            return "it comes from a bot" if user.is_bot else "it comes from the author"
        if review.commit_id != pull.head.sha:
            return "it is for an earlier commit"
        if review.approves and review.id in void:
            return "it was given for another plan"
        if required is not None and user.login.lower() not in {login.lower() for login in required}:
            return "they are not a required approver"
        return None if can_write(user.login) else "they have no write permission"

    latest = {r.user.login.lower(): (r, r.user) for r in reviews if r.user and r.state in _VERDICTS}
    approvals: dict[str, Review] = {}
    objectors, not_counted = [], []
    for review, user in latest.values():
        if review.state == "CHANGES_REQUESTED" and flaw(review, user) is None:
            objectors.append(user.login)
        elif review.approves and (reason := flaw(review, user)):
            not_counted.append(f"The approval of {user.login} does not count: {reason}.")
        elif review.approves:
            approvals[user.login] = review
    return Tally(tuple(approvals), tuple(objectors), tuple(not_counted), tuple(approvals.values()))
