"""Defines the findings about contracts, and applies the waivers that admit them."""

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
    """One problem with a contract, or with a change to its model or its consumers."""

    rule: str
    contract: str
    """Its name in the registry, with `@MAJOR` for a version that is not the current one."""
    message: str
    """The thing, the cause and the way out."""
    column: str | None = None
    subject: str | None = None
    """What sets the finding apart from others of its rule, such as a consumer's name."""
    severity: Severity = Severity.ERROR
    model: str | None = None
    old: str | None = None
    new: str | None = None
    path: str | None = None
    line: int | None = None
    waiver: Waiver | None = None
    """The waiver that names this finding, even if it has expired."""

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
