"""Contract files for tests, written briefly."""

from pathlib import Path

from planner.contracts.registry.reading import read_registry


def odcs(*columns, version="1.0", model="w.sales", table="", top="team: {name: finance}"):
    """Each column is the inside of a YAML flow mapping. The first stands on line 9."""
    return "\n".join(
        [
            "apiVersion: v3.1.0\nkind: DataContract\nid: test",
            f"version: {version}",
            f"schema:\n  - name: {model.rpartition('.')[2]}\n    physicalName: {model}\n    properties:",
            *(f"      - {{{column}}}" for column in columns),
            f"    {table}",
            f"{top}\n",
        ]
    )


def registered(**contracts):
    """The files of a registry that agrees with these contracts' texts."""
    versions = {name: text.split("\nversion: ")[1].split()[0] for name, text in contracts.items()}
    return {
        "contracts/registry.yml": "".join(
            f"{name}:\n  current: {version}\n  path: contracts/{name}.yaml\n"
            for name, version in versions.items()
        ),
        "contracts/CHANGELOG.md": "".join(f"## {name} {version}\n" for name, version in versions.items()),
        **{f"contracts/{name}.yaml": text for name, text in contracts.items()},
    }


def waiver(finding, expires="2025-03-31"):
    entry = f"finding: '{finding}', reason: Agreed with the readers., owner: finance, expires: {expires}"
    return {"contracts/waivers.yml": f"- {{{entry}}}\n"}


def registry_of(files):
    return read_registry(Path(), files.get)


def contract_of(*columns, **keys):
    return registry_of(registered(sales=odcs(*columns, **keys))).named("sales")
