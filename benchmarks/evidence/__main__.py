"""python -m benchmarks.evidence: it reads the files that it is given, and fetches nothing."""

from __future__ import annotations

import re
import sys
from pathlib import Path

import click

from benchmarks.evidence import samples
from benchmarks.evidence.trial import Trial, parsed
from benchmarks.tables import machine, markdown

_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
_mutations = click.option("--mutations", default=20, show_default=True, help="Mutants of each query.")
_verbose = click.option("--verbose", is_flag=True, help="Print the pairs that were not proven equal.")


@click.group()
def main() -> None:
    """Hold the analysis against DuckDB. The exit status is 1 if any verdict is unsound."""


@main.command()
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.argument("database", type=_FILE)
@_mutations
@_verbose
def queries(folder: Path, database: Path, mutations: int, verbose: bool) -> None:
    """Each .sql file of FOLDER against its rewrites and mutants, on the DuckDB file DATABASE."""
    trial = Trial(*samples.of_database(database))
    for path in sorted(folder.glob("*.sql")):
        trial.query(path.read_text(encoding="utf-8-sig"), mutations)
    _report(trial, verbose)


@main.command()
@click.argument("file", type=_FILE)
@click.argument("schema", type=_FILE)
@click.option("--schema-dialect", default="mysql", show_default=True)
@_mutations
@_verbose
def pairs(file: Path, schema: Path, schema_dialect: str, mutations: int, verbose: bool) -> None:
    """FILE has a query on each line, and each two are meant to be equal. SCHEMA creates their tables."""
    # Calcite makes up names such as $f1, which DuckDB would take for parameters.
    text = re.sub(r"(?<![\w$\"'])(\$\w[\w$]*)", r'"\1"', file.read_text(encoding="utf-8-sig"))
    lines = [line for line in text.splitlines() if line.strip()]
    if len(lines) % 2:
        raise click.UsageError(f"{file} has an odd number of queries.")
    trees = [tree for line in lines if (tree := parsed(line))]
    trial = Trial(*samples.of_definitions(schema.read_text(encoding="utf-8-sig"), schema_dialect, trees))
    for left, right in zip(lines[::2], lines[1::2], strict=True):
        trial.pair(trial.query(left, mutations), trial.query(right, mutations), "pairs")
    _report(trial, verbose)


def _report(trial: Trial, verbose: bool) -> None:
    rows = [[name, f"{count:,}"] for name, count in sorted(trial.counts.items())]
    rows += [[f"not understood: {name}", str(count)] for name, count in trial.obstacles.most_common()]
    click.echo(markdown(["", "count"], [*rows, ["unsound verdicts", str(len(trial.unsound))]]))
    click.echo(f"\n{machine()}")
    for title, found in (("Not proven", trial.unproven if verbose else []), ("Unsound", trial.unsound)):
        for left, right in found:
            click.echo(f"\n-- {title}\n{left}\n-- against\n{right}")
    sys.exit(bool(trial.unsound))


if __name__ == "__main__":
    main()
