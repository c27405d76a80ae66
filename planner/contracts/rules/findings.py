"""What is wrong with a contract or a change, and the waivers that admit it."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from enum import StrEnum


class Severity(StrEnum):
    ERROR = "error"
    WARNING = "warning"
    WAIVED = "waived"


@dataclass(frozen=True, slots=True)
class Waiver:
    finding: str
    """The `id` of the one finding that it admits."""
    reason: str
    owner: str
    expires: date
    """The last day on which it holds."""
    line: int | None = field(default=None, compare=False)


@dataclass(frozen=True, slots=True)
class ContractFinding:
    rule: str
    contract: str
    """Its name in the registry, with `@MAJOR` for a version that is not the current one."""
    message: str
    """The thing, the cause and the way out."""
    column: str | None = None
    subject: str | None = None
    """What else tells it from its like, such as a consumer's name."""
    severity: Severity = Severity.ERROR
    model: str | None = None
    old: str | None = None
    new: str | None = None
    path: str | None = None
    line: int | None = None
    waiver: Waiver | None = None
    """The one that names it, whether or not it still holds."""

    @property
    def id(self) -> str:
        """Such as `column-retyped:orders.amount`."""
        place = f"{self.contract}.{self.column}" if self.column else self.contract
        return ":".join(filter(None, (self.rule, place, self.subject)))

    @property
    def blocks(self) -> bool:
        return self.severity is Severity.ERROR


def waived(
    findings: Iterable[ContractFinding], waivers: Sequence[Waiver], today: date
) -> list[ContractFinding]:
    """The same findings, each with the waiver that names it. An expired one admits nothing."""
    by_id = {waiver.finding.casefold(): waiver for waiver in sorted(waivers, key=lambda w: w.expires)}
    judged = []
    for finding in findings:
        waiver = None if finding.waiver else by_id.get(finding.id.casefold())
        if waiver is None:
            judged.append(finding)
        elif today <= waiver.expires:
            judged.append(replace(finding, severity=Severity.WAIVED, waiver=waiver))
        else:
            message = f"{finding.message} The waiver of {waiver.owner} expired on {waiver.expires}."
            judged.append(replace(finding, message=message, waiver=waiver))
    return judged
