"""Compares each recomputed table with the one that it replaces, and decides what follows from that.

If history is lost, a person must decide, unless the edit does not reach those rows and they can simply be
kept. If the table has picked up late or corrected rows, the models that read it must follow.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cache, partial

from sqlmesh.core.snapshot import Snapshot
from sqlmesh.utils.date import now_timestamp

from planner.analysis.backfill.history import doubted, emptied, inputs_of, shrunk
from planner.analysis.graph.lineage import Graph
from planner.analysis.graph.lineage_search import needless
from planner.documents.intervals import spans
from planner.documents.plan import LossExtent
from planner.domain.model import Kind
from planner.domain.records import HistoryCheck, TableId
from planner.domain.times import ALWAYS, NEVER, Times
from planner.domain.verdicts import LossKind, Settlement
from planner.mesh.apply.history.find import find_loss
from planner.mesh.apply.history.late_rows import LateRows
from planner.mesh.apply.history.lost_keys import can_regain_keys
from planner.mesh.apply.history.replay import Parents, Replay
from planner.mesh.apply.history.search import Loss, Risks, pass_over
from planner.mesh.apply.history.table_pair import OldAndNew, holds_history
from planner.mesh.apply.stages import Stages
from planner.mesh.convert.models import unit_of
from planner.mesh.plan.proposal import ProposedPlan
from planner.mesh.state.tables import stored, table_id


@dataclass(frozen=True)
class HistoryChoices:
    """What people have decided, by the keys of models."""

    keep: Collection[str] = ()
    accept: Mapping[str, LossExtent | None] = field(default_factory=dict)
    """With the most that may go, where the choice has a limit."""


@dataclass
class HistoryFindings:
    """What the guard has found in one apply, by key. It outlasts a plan that is made again."""

    losses: dict[str, tuple[Loss, Settlement | None]] = field(default_factory=dict)
    moved: dict[str, Times] = field(default_factory=dict)
    """Where late or corrected rows came in. Always or never, for a table that is not cut by time."""
    presumed: set[str] = field(default_factory=set)
    """Those of `moved` where that is only presumed, since the digest has failed its self-test."""
    seen: set[str] = field(default_factory=set)
    """The names of the tables that were checked."""
    shrunk: dict[str, Times] = field(default_factory=dict)
    """Where a time-range table has fewer rows than its old one, by the old table's key, and has no loss."""
    recomputed: dict[str, Times] = field(default_factory=dict)
    """Likewise, where it was computed again at all."""
    rows: dict[str, int] = field(default_factory=dict)
    """How many rows were computed for each time-range table."""
    first_moments: dict[tuple[str, str], int] = field(default_factory=dict)
    """When the rows of each input begin, by its table and column."""


class HistoryGuard:
    """The check of history for one plan. The build asks it about each table as that is finished."""

    def __init__(
        self, proposal: ProposedPlan, stages: Stages, choices: HistoryChoices, findings: HistoryFindings
    ) -> None:
        self._proposal, self._stages, self._choices, self.findings = proposal, stages, choices, findings
        self._analysis, self._backfill = proposal.analysis, proposal.analysis.backfill
        self._checks: dict[TableId, HistoryCheck] = {}
        self._doubted = () if proposal.mode.repairs else doubted(self._backfill.impacts, self._is_edited)
        self._late_rows = LateRows(proposal, self._doubted)

    def concerns(self, key: str) -> bool:
        """Whether the model's new table replaces one that has history, or whose readers keep their rows."""
        snapshot, old = self._analysis.snapshots[key], self._analysis.predecessor(key)
        if not snapshot.is_model or snapshot.is_external or snapshot.is_seed:
            return False
        if key in self._analysis.unfinished.staged:
            # It passed while the old table was still whole. Since then it gains only what a run would add.
            return False
        if key in self._proposal.placement.published:
            old = old or snapshot
        elif (
            old is None
            or table_id(old) == table_id(snapshot)
            or not stored(old)
            or (key in self._proposal.placement.late and not snapshot.is_embedded)
            or not self._proposal.index.is_deployable(snapshot)
        ):
            return False
        if not old.is_materialized:
            return False
        impacts = self._backfill.impacts
        before = impacts.after if old is snapshot else impacts.before
        return holds_history(before.models[old.name]) or bool(
            snapshot.is_materialized and self._late_rows.readers(key)
        )

    @contextmanager
    def replays(self, reader: str) -> Iterator[list[Replay]]:
        """Of production's code, and of the other code that has written since the release to return to."""
        analysis, repair_scope = self._analysis, self._proposal.repair_scope
        codes = [analysis.old_snapshots, *(repair_scope.writers if repair_scope else ())]
        lost = {
            old.name: times
            for key, times in self._lost_to(reader).items()
            if (old := analysis.predecessor(key) or analysis.snapshots[key])
        }
        parents = Parents(partial(self._is_refreshed, reader), lost)
        # Only production's code has been analysed.
        pruned = replace(parents, needless=cache(partial(self._needless, reader)))
        replays = [
            Replay(self._stages, code, f"replay {n} for {reader}", parents if n else pruned)
            for n, code in enumerate(codes)
        ]
        try:
            yield replays
        finally:
            for replay in replays:
                replay.drop()

    def _needless(self, reader: str) -> dict[str, set[str]]:
        old = self._analysis.predecessor(reader)
        return needless(Graph(self._backfill.impacts.before), old.name) if old else {}

    def _is_refreshed(self, reader: str, key: str) -> bool:
        """Whether the plan computes a table again, so that its old rows say nothing about today's sources."""
        analysis, impacts = self._analysis, self._backfill.impacts
        impact = impacts.of_table(key)
        snapshot = analysis.snapshots.get(impact.model.key if impact else key)
        if snapshot is None:
            return False
        # Rows that a merging table has picked up are late rows to a model that reads it by date.
        dated = (
            inputs_of(impacts.after, impacts.after.models[reader]).dated if snapshot.is_incremental else ()
        )
        if any(table == key for table, _ in dated):
            return False
        old = analysis.predecessor(snapshot.name)
        is_replaced = (
            old and table_id(old) != table_id(snapshot)
        ) or key in self._proposal.placement.published
        return is_replaced and not (old and analysis.copied(snapshot, old))

    def refillable(self, pair: OldAndNew, earlier: Times, tables: Mapping[str, Snapshot]) -> Times:
        """What to run again, where a table from an earlier apply lacks rows that its query finds today.

        That is the empty intervals of a time-range table, or all intervals of one that merges by key.
        """
        if not earlier & pair.times:
            return NEVER
        replay = Replay(self._stages, tables, f"trial for {pair.key}")
        try:
            if not pair.is_by_time:
                return earlier if can_regain_keys(pair, replay) else NEVER
            times = earlier & emptied(*pair.counts, pair.before.unit).aligned(pair.after.unit)
            if not (times and pair.new.is_incremental_by_time_range):
                return NEVER
            # Where the rows depend on their batch, no interval can be computed alone.
            is_whole = self._backfill.depends_on_batches(pair.impact.model)
            trial = replay.run(pair.after, pair.key, earlier if is_whole else times, [pair.after.axis or ""])
            found = (Times.union(trial.counts(times)) - Times.union(pair.counts[1])).aligned(pair.after.unit)
            return earlier if found and is_whole else found
        except Exception as error:
            pass_over(error, pair)
            return NEVER
        finally:
            replay.drop()

    def find_loss(self, pair: OldAndNew, replays: list[Replay]) -> tuple[Loss, Settlement | None] | None:
        key = pair.key
        if not holds_history(pair.old_model):
            return None
        is_unreached = key in self._doubted and not self._is_forced(key)
        risks = Risks(
            suspect=self._suspect(pair),
            below_loss=self._below_loss(key),
            followed=ALWAYS if is_unreached else NEVER,
            shrunk_parents=partial(self._shrunk_parents, pair),
        )
        loss = find_loss(pair, replays, risks, self.findings.first_moments)
        self._note_check(pair, loss)
        if pair.is_by_time and not pair.new.is_symbolic and not (loss and loss.kind is LossKind.UNCHECKED):
            fewer = shrunk(*pair.counts, pair.before.unit) & pair.computed
            self.findings.rows[key] = sum(pair.counts[1].values())
            self.findings.shrunk[pair.old.name] = fewer - (loss.times if loss else NEVER)
            self.findings.recomputed[pair.old.name] = pair.computed - (loss.times if loss else NEVER)
        if loss is None:
            return None
        settled = None
        if key in self._choices.accept and _is_within(loss, pair, self._choices.accept[key]):
            settled = Settlement.ACCEPTED
        elif loss.can_keep and key in self._choices.keep:
            settled = Settlement.KEPT
        elif loss.can_keep and self._is_still_right(pair, loss.times or ALWAYS):
            settled = Settlement.PRESERVED
        self.findings.losses[key] = loss, settled
        return loss, settled

    def take_checks(self) -> dict[TableId, HistoryCheck]:
        """What is to be recorded of the tables that were checked since the last call."""
        checks, self._checks = self._checks, {}
        return checks

    def _note_check(self, pair: OldAndNew, loss: Loss | None) -> None:
        snapshot, lost = self._analysis.snapshots[pair.key], (loss.times or ALWAYS) if loss else NEVER
        intact = pair.computed - lost if pair.is_by_time and not pair.stand_in else NEVER
        self._checks[table_id(snapshot)] = HistoryCheck(
            snapshot.identifier,
            table_id(pair.old),
            now_timestamp(),
            intact,
            lost,
            loss.rows if loss else None,
        )

    def find_moves(self, pair: OldAndNew, replays: list[Replay]) -> bool:
        """Whether rows came in that a reader would miss, unless the plan is made again."""
        key, readers = pair.key, self._late_rows.readers(pair.key)
        if not pair.new.is_materialized or not (pair.is_by_time or readers):
            return False
        if self._late_rows.could_hide(pair, readers):
            moved = pair.computed
            self.findings.presumed.add(key)
        else:
            moved = self._late_rows.find(pair, readers, replays[0])
        loss, settled = self.findings.losses.get(key, (None, None))
        if loss and settled is not Settlement.ACCEPTED:
            moved -= loss.times or (NEVER if settled in (Settlement.KEPT, Settlement.PRESERVED) else ALWAYS)
        if not (moved := moved - self.findings.moved.get(key, NEVER)):
            return False
        self.findings.moved[key] = self.findings.moved.get(key, NEVER) | moved
        return any(map(self._late_rows.keeps_old_rows, readers))

    def _suspect(self, pair: OldAndNew) -> Times:
        """The intervals that are computed again on a doubt alone, and not in order to follow late rows."""
        if pair.key not in self._doubted or self._is_forced(pair.key):
            return NEVER
        models = self._backfill.impacts.after.models
        dated = {
            key: times for key, times in self.findings.moved.items() if models[key].kind is Kind.TIME_RANGE
        }
        late = self._backfill.spread(pair.impact.model, lambda key: dated.get(key, NEVER)) if dated else NEVER
        return ~(late | self._backfill.follows(pair.key)).aligned(pair.after.unit)

    def _below_loss(self, key: str) -> Times:
        """The model's intervals that read, at any distance, history that is lost upstream."""
        lost = self._lost_to(key)
        models = self._backfill.impacts.after.models
        for snapshot in self._analysis.order if lost else ():
            name = snapshot.name
            if name == key:
                return self._backfill.spread(models[key], lambda table: lost.get(table, NEVER))
            # A table with history of its own is checked itself.
            if snapshot.is_full and self._backfill.spread(models[name], lambda table: lost.get(table, NEVER)):
                lost[name] = ALWAYS
        return NEVER

    def _shrunk_parents(self, pair: OldAndNew, times: Times) -> dict[str, Times]:
        if not pair.is_by_time:
            # A late row can take the place of a key that is gone, so the number of rows says nothing.
            return {key: times for key, times in self.findings.recomputed.items() if times}
        found = {}
        for key, fewer in self.findings.shrunk.items():
            if fewer and key in self._analysis.old_snapshots:
                near = fewer & times.aligned(unit_of(self._analysis.old_snapshots[key].node))
                far = defaultdict(Times, {key: fewer - near})
                reads_far = self._backfill.spread(pair.impact.model, far.__getitem__)
                fewer = fewer if reads_far & times else near
            if fewer and key != pair.old.name:
                found[key] = fewer
        return found

    def _lost_to(self, reader: str) -> dict[str, Times]:
        """The history that other tables have lost. Kept rows are lost too, to a reader of a new column."""
        lost = {}
        for key, (loss, settled) in self.findings.losses.items():
            if key == reader or loss.kind is LossKind.UNCHECKED:
                continue
            if settled in (None, Settlement.ACCEPTED) or self._reads_unfilled(reader, key):
                lost[key] = loss.times or ALWAYS
        return lost

    def _reads_unfilled(self, reader: str, key: str) -> bool:
        impact = self._backfill.impacts.by_key.get(key)
        if impact is None:
            return False
        derived = self._backfill.formulas(key) or {}
        return any(
            not impact.origin(name) and name not in derived
            for name in self._backfill.reads(reader, key) or ()
        )

    def _is_still_right(self, pair: OldAndNew, times: Times) -> bool:
        """Whether the new code is not known to give other rows there than the old table holds."""
        repair_scope = self._proposal.repair_scope
        if not pair.has_edit or self._is_forced(pair.key) or not self._proposal.schedule.trusts_old_tables:
            return False
        if repair_scope and pair.key in repair_scope.repairs:
            return False
        recipe = self._backfill.recipes[pair.key]
        is_unreached = recipe.projection is not None and not recipe.answer and not recipe.stale & times
        return pair.impact.has_same_output or pair.key in self._doubted or is_unreached

    def _is_forced(self, key: str) -> bool:
        return key in self._backfill.options.rebuild

    def _is_edited(self, key: str) -> bool:
        return self._analysis.diff.directly_modified(key)


def _is_within(loss: Loss, pair: OldAndNew, limit: LossExtent | None) -> bool:
    unit = pair.impact.model.unit
    return limit is None or limit.covers(LossExtent(intervals=spans(loss.times, unit), rows=loss.rows))
