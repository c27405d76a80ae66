"""Runs the steps of many models side by side, on SQLMesh's `concurrent_tasks` threads.

The threads take turns. Only one runs the planner's code at a time, and it gives up its turn only while it
waits for the warehouse. So the analysis, the state and the progress lines need no locks of their own. But
whatever a step shares with other models can change during any of its queries. And a thread that waits
for a lock must do so inside `waiting`.
"""

from __future__ import annotations

import threading
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import copy_context
from typing import NamedTuple

from sqlmesh.core.snapshot import SnapshotEvaluator
from sqlmesh.core.state_sync import StateSync
from sqlmesh.utils.concurrency import NodeExecutionFailedError, concurrent_apply_to_dag
from sqlmesh.utils.dag import DAG

from planner.domain.errors import PlannerError
from planner.mesh.compat.catalog_memory import columns_remembered
from planner.mesh.compat.threads import sessions_nested, shared_by_threads
from planner.mesh.project.errors import failed_models

Steps = Sequence[Sequence[Callable[[], None]]]
"""What is done for one model, in order. The calls of one step can run side by side."""


class StepNode(NamedTuple):
    name: str
    step: int
    call: int


class Workers:
    """The workers of one apply. With one task, every step runs in the caller's thread, in a fixed order."""

    def __init__(
        self, evaluator: SnapshotEvaluator, state: StateSync, count: int, tables: Collection[str]
    ) -> None:
        """`tables` are those whose columns may be remembered during each `run`."""
        self.count = count
        self._evaluator, self._state, self._tables = evaluator, state, tables
        self._turn, self._holder = threading.Lock(), 0
        self._is_interrupted = False

    def run(self, steps: Mapping[str, Steps], after: Mapping[str, Iterable[str]] | None = None) -> None:
        """A model's steps begin when those of the models that it comes `after` have ended.

        As in SQLMesh, a failure skips only the steps that come after it. The error names every failure.
        """
        graph = _graph(steps, after or {})

        def call(node: StepNode) -> None:
            steps[node.name][node.step][node.call]()

        adapters = self._evaluator.adapters.values()
        with sessions_nested(self._evaluator), columns_remembered(adapters, self._tables):
            if self.count == 1 or not steps:
                failures, _ = concurrent_apply_to_dag(graph, call, 1, raise_on_error=False)
            else:
                failures = self._in_threads(graph, call)
        if failures:
            raise failed_models(sorted(failures, key=lambda failure: failure.node)) from failures[0].__cause__

    def check(self) -> None:
        """Raise after Ctrl-C, which only the main thread is told of."""
        if self._is_interrupted:
            raise PlannerError("The apply was interrupted.")

    @contextmanager
    def waiting(self) -> Iterator[None]:
        """Let the other threads have their turns meanwhile."""
        if self._holder != threading.get_ident():
            yield
            return
        self._end_turn()
        try:
            yield
        finally:
            self._take_turn()

    def _in_threads(
        self, graph: DAG[StepNode], call: Callable[[StepNode], None]
    ) -> list[NodeExecutionFailedError[StepNode]]:
        variables, interruptions = copy_context(), list[BaseException]()

        def in_turn(node: StepNode) -> None:
            self._take_turn()
            try:
                self.check()
                variables.copy().run(call, node)
            except Exception:
                raise
            except BaseException as interruption:
                # Before 0.236.4, SQLMesh's executor would wait for ever for a call that ends like this.
                interruptions.append(interruption)
                self._is_interrupted = True
                self.check()
            finally:
                self._end_turn()

        try:
            # SQLMesh's executor works off its queue before it lets Ctrl-C through, so it gets a thread too.
            with shared_by_threads(self._evaluator, self.waiting()), ThreadPoolExecutor(1) as thread:
                try:
                    outcome = thread.submit(concurrent_apply_to_dag, graph, in_turn, self.count, False)
                    failures, _ = outcome.result()
                except BaseException:
                    self._is_interrupted = True
                    raise
        finally:
            self._evaluator.recycle()
            self._state.recycle()
        if interruptions:
            raise interruptions[0]
        return failures

    def _take_turn(self) -> None:
        self._turn.acquire()
        self._holder = threading.get_ident()

    def _end_turn(self) -> None:
        self._holder = 0
        self._turn.release()


def _graph(steps: Mapping[str, Steps], after: Mapping[str, Iterable[str]]) -> DAG[StepNode]:
    nodes = {
        key: [[StepNode(key, step, n) for n in range(len(calls))] for step, calls in enumerate(own)]
        for key, own in steps.items()
    }
    graph = DAG[StepNode]()
    for key, own in nodes.items():
        earlier = [node for other in after.get(key, ()) if other in nodes for node in nodes[other][-1]]
        for step in own:
            for node in step:
                graph.add(node, earlier)
            earlier = step
    return graph
