"""The rules as Markdown, for `planner explain` and docs/rules.md."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Final

from planner.analysis.changes.rules.rule import Example, Rule

_LANGUAGES: Final = {"py": "python"}

_INTRODUCTION: Final = """\
# Rules

Every finding in a plan has the id of one of these rules, and `planner explain RULE` prints that rule's
section. Ids are stable. Fingerprints decide what changed and a rule only puts it into words, so the category
beside a rule is the usual one: a column added under `DISTINCT`, for one, is breaking.

A finding quotes the old and the new expression, with macros expanded. These are left out, since they can be
secrets: the values of `signals` and `*_properties`; strings that a variable put into a query (numbers are
shown); and strings in statements other than `INSERT`, `UPDATE`, `DELETE`, `MERGE` and `COMMENT`.

This page is made from `planner/analysis/changes/rules/`. After editing a rule, write it again:

```sh
python -c "from planner.analysis.changes.rules import reference; print(reference(), end='')" > docs/rules.md
```"""


def reference(topics: Mapping[str, Sequence[Rule]]) -> str:
    index = ["| rule | usual category | meaning |", "|---|---|---|"] + [
        f"| [`{rule.id}`](#{rule.id}) | `{rule.category}` | {rule.summary} |"
        for rules in topics.values()
        for rule in rules
    ]
    blocks = [_INTRODUCTION, "\n".join(index)]
    for title, rules in topics.items():
        blocks += [f"## {title}", *map(describe, rules)]
    return "\n\n".join(blocks) + "\n"


def describe(rule: Rule) -> str:
    """One rule's section."""
    blocks = [f"### {rule.id}", f"{rule.summary} Usual category: `{rule.category}`.", rule.explanation]
    return "\n\n".join([*blocks, *(block for example in rule.examples for block in _example(example))])


def _example(example: Example) -> Iterator[str]:
    for path, text in example.beside.items():
        yield f"With `{path}`:"
        yield _fenced(path, text)
    where = f", in `{example.path}`" if example.beside or not example.path.endswith(".sql") else ""
    for label, text in ((f"Before{where}", example.before), ("After", example.after)):
        yield f"{label}:\n\n{_fenced(example.path, text)}" if text else f"{label}: no such file."


def _fenced(path: str, text: str) -> str:
    suffix = path.rpartition(".")[2]
    return f"```{_LANGUAGES.get(suffix, suffix)}\n{text.strip()}\n```"
