"""What a rollback does to each model, and what it cannot take back."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence

from planner.backfill import Task
from planner.domain.model import Model
from planner.domain.times import NEVER
from planner.reach import Impacts
from planner.release.repair import Repair
from planner.report.consumers import ConsumerLink
from planner.report.entries import count, counted_spans, spans, unit_name
from planner.report.releases import Contents, Limit, Release, ReturnEntry
from planner.report.repairs import RepairEntry


def repair_entries(models: Mapping[str, Model], repairs: Mapping[str, Repair]) -> list[RepairEntry]:
    return [_repair_entry(models[key], repair) for key, repair in repairs.items()]


def _repair_entry(model: Model, repair: Repair) -> RepairEntry:
    return RepairEntry(
        name=model.name,
        action="unrepaired" if repair.is_banned else "restate" if repair.is_whole else "repair",
        unit=unit_name(model),
        intervals=counted_spans(model, repair.times),
        interval_count=count(model, repair.times),
        columns=sorted(repair.harm.columns),
        rows=repair.harm.rows,
        reason=repair.reason,
    )


def return_entries(
    impacts: Impacts,
    tasks: Mapping[str, Task],
    repairs: Mapping[str, Repair],
    switched: Collection[str],
    begun: Sequence[RepairEntry],
) -> list[ReturnEntry]:
    """Parents first. `switched` are the models that get another table than they have now."""
    entries, unfinished = [], {repair.name: repair.action for repair in begun}
    for key in [*tasks, *(key for key in repairs if key not in tasks)]:
        model, task = impacts.after.models[key], tasks.get(key, Task())
        entry = ReturnEntry(
            name=model.name,
            action="switch" if key in switched else "keep",
            unit=unit_name(model),
            intervals=counted_spans(model, task.missing),
            interval_count=count(model, task.missing),
            total_interval_count=count(model, task.total),
        )
        if key in repairs:
            repair = _repair_entry(model, repairs[key])
            entry = entry.model_copy(update={"action": repair.action, "reason": repair.reason})
        elif model.name in unfinished and entry.interval_count:
            said = {"action": unfinished[model.name], "reason": "An earlier attempt left this unfinished."}
            entry = entry.model_copy(update=said)
        elif task.outdated and entry.interval_count:
            entry = entry.model_copy(update={"reason": "What its old table read has been written since."})
        if key in impacts.by_key or key in repairs or entry.interval_count:
            entries.append(entry)
    return entries + [
        ReturnEntry(name=impact.model.name, action="remove") for impact in impacts if not impact.new
    ]


def data_limits(
    impacts: Impacts, repairs: Mapping[str, Repair], dropped: Mapping[str, Sequence[str]]
) -> Iterator[Limit]:
    models = impacts.after.models
    for key, repair in repairs.items():
        model, name = models[key], models[key].name
        if repair.is_banned:
            days = spans(repair.times if model.is_incremental else NEVER, model.unit)
            message = f"{name} keeps what was written" + (
                f" for {days[0][0]} to {days[-1][1]}." if days else "."
            )
            if model.seed:
                message += " Revert its file, and apply."
            else:
                message += f" If its sources still hold that history, pass --force-repair {name}."
            yield Limit(kind="history", models=[name], message=message)
    whole = (models[key] for key, repair in repairs.items() if repair.is_whole)
    if names := [model.name for model in whole if model.is_incremental]:
        message = (
            f"A restatement of {', '.join(names)} reads what the sources hold today. If they have dropped "
            "some of that history, the rollback stops and asks."
        )
        yield Limit(kind="restated", models=names, message=message)
    for key, columns in dropped.items():
        name, noun = models[key].name, "column" if len(columns) == 1 else "columns"
        message = f"{name} loses the {noun} {', '.join(columns)}, with all values."
        yield Limit(kind="column", models=[name], message=message)
    for impact in impacts:
        if impact.old and impact.old.has_statements and not impact.has_same_output:
            name = impact.old.name
            message = f"What the statements of {name} wrote outside its table stays."
            yield Limit(kind="statements", models=[name], message=message)


def release_limits(
    good: Contents, now: Contents, first_bad: Release | None, readers: Sequence[ConsumerLink]
) -> Iterator[Limit]:
    if good.statements is None:
        message = (
            "before_all and after_all stay as they are now: they hold a secret, so the ledger has no copy."
        )
        yield Limit(kind="statements", message=message)
    elif good.statements != now.statements:
        yield Limit(kind="statements", message="What before_all and after_all have done since stays.")
    if moved := [
        f"{name} {v}" for name, v in good.requirements.items() if now.requirements.get(name, v) != v
    ]:
        yield Limit(
            kind="packages", message=f"No package is installed. The release ran with {', '.join(moved)}."
        )
    if first_bad:
        names = ", ".join(dict.fromkeys(f"{link.name} ({link.owner})" for link in readers))
        message = (
            f"Whoever has read or exported the data since {first_bad.at[:16].replace('T', ' ')} UTC keeps it."
        )
        yield Limit(kind="consumers", message=f"{message} Tell {names}." if names else message)
