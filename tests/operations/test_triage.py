"""Causes and victims, from signs alone."""

import pytest

from planner.domain.signs import Check, Symptom, Weight
from planner.operations.triage.diagnosis import InspectedTable, Sign, diagnose
from planner.operations.triage.volumes import volume

# a -> b -> d -> e, c -> d, and a straight to e.
PARENTS = {"a": "", "b": "a", "c": "", "d": "bc", "e": "da"}


def diagnosed(signs, guarded="", flowing="", recovered=""):
    """A symptom that ends in ? is a hint, and one that ends in ~ is tentative."""

    def sign(text):
        weight = Weight.HINT if "?" in text else Weight.FAULT
        return Sign(Check.RUN, text, Symptom(text.rstrip("?~")), weight, 1, is_tentative="~" in text)

    stops = {
        key: InspectedTable(
            list(parents),
            [*map(sign, signs.get(key, "").split())],
            key in guarded,
            key in flowing,
            key in recovered,
        )
        for key, parents in PARENTS.items()
    }
    return diagnose("e", stops)


@pytest.mark.parametrize(
    ("signs", "arguments", "causes", "victims"),
    [
        ({}, {}, "", ""),
        ({"a": "empty"}, {}, "a:empty", "bde"),
        ({"c": "empty", "e": "low"}, {}, "c:empty", "de"),
        ({"d": "empty", "e": "empty"}, {}, "d:empty", "e"),
        ({"a": "empty", "c": "load_failed", "d": "empty"}, {}, "c:load_failed a:empty", "bde"),
        ({"b": "failed behind", "d": "behind", "e": "behind"}, {}, "b:failed", "de"),
        ({"a": "drift", "b": "failed behind"}, {}, "a:drift", "bde"),
        ({"c": "empty", "d": "audit_failed behind"}, {}, "c:empty", "de"),
        # No lack of rows breaks a query, or stops a schedule.
        ({"c": "empty", "d": "failed behind"}, {}, "c:empty d:failed", "e"),
        ({"c": "empty", "d": "behind"}, {}, "c:empty d:behind", "e"),
        ({"c": "empty", "d": "behind"}, {"guarded": "d"}, "c:empty", "de"),
        ({"c": "empty", "d": "release low"}, {}, "c:empty d:release", "e"),
        ({"b": "release", "e": "unreconciled"}, {}, "b:release", "de"),
        ({"a": "drift? empty?"}, {}, "", ""),
        ({"a": "drift?", "b": "failed"}, {}, "a:drift", "bde"),
        ({"a": "drift?", "b": "behind"}, {}, "b:behind", "de"),
        ({"a": "empty?", "b": "empty?", "d": "empty"}, {}, "a:empty", "bde"),
        ({"b": "empty?", "d": "empty"}, {"flowing": "c"}, "d:empty", "e"),
        ({"c": "release~"}, {}, "c:release", "de"),
        ({"a": "empty", "c": "release~", "d": "low"}, {}, "a:empty", "bde"),
        ({"a": "empty", "c": "release~", "d": "failed"}, {}, "c:release a:empty", "bde"),
        ({"b": "release", "c": "release~"}, {}, "b:release c:release", "de"),
        ({"a": "empty", "c": "empty~"}, {}, "a:empty", "bde"),
        ({"a": "empty?", "b": "empty", "c": "empty"}, {"recovered": "a"}, "c:empty", "de"),
    ],
)
def test_the_deepest_tables_that_explain_the_rest_are_the_causes(signs, arguments, causes, victims):
    found = diagnosed(signs, **arguments)
    assert " ".join(f"{cause.key}:{cause.sign.symptom}" for cause in found.causes) == causes
    assert "".join(sorted(found.victims)) == victims


def test_a_change_to_one_column_has_only_its_readers_for_path_and_victims():
    stops = {key: InspectedTable(list(parents)) for key, parents in {"b": "a", "c": "a", "d": "bc"}.items()}
    stops["a"] = InspectedTable(
        [], [Sign(Check.DRIFT, "", Symptom.DRIFT, Weight.FAULT, reaches=frozenset("cdx"))]
    )
    found = diagnose("d", stops)
    assert (found.causes[0].path, sorted(found.victims)) == (["a", "c", "d"], ["c", "d"])


def test_a_chain_of_any_length_is_walked():
    stops = {str(n): InspectedTable([str(n + 1)]) for n in range(3000)}
    stops["3000"] = InspectedTable([], [Sign(Check.ROWS, "", Symptom.EMPTY, Weight.FAULT)])
    (cause,) = diagnose("0", stops).causes
    assert (cause.key, len(cause.path), cause.path[-1]) == ("3000", 3001, "0")


WEEK = [90, 100, 110, 95, 105, 0, 0]


@pytest.mark.parametrize(
    ("counts", "expected"),
    [
        ([0], "empty fault"),
        ([100, 100, 0], "empty fault"),
        ([100, 0, 100, 0], "empty fault"),
        ([100, 100, 0, 0, 0, 0], "empty fault"),
        ([100, 0, 100], "None fine"),
        ([3, 0, 0, 1, 0, 2, 0], "empty hint"),
        ([0] * 10, "empty hint"),
        (WEEK * 3, "empty hint"),
        ([*WEEK * 3, 0], "empty fault"),
        ([100, 110, 105, 50], "low fault"),
        ([4, 5, 4, 1], "None fine"),
        ([100, 30, 100, 100, 30], "None fine"),
        ([100, 100, 100, 200], "high fault"),
        ([100, 100, 100, 0, 200], "None fine"),
        ([100, 200, 300, 400, 500], "None fine"),
    ],
)
def test_a_count_is_judged_by_those_before_it(counts, expected):
    found = volume(counts, 7)
    assert f"{found.symptom} {found.weight}" == expected
