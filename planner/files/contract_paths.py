"""Where a project keeps its registry of contracts, its consumers and its waivers."""

from __future__ import annotations

from typing import Final

REGISTRIES: Final = ("contracts/registry.yml", "contracts/registry.yaml")
CONSUMERS: Final = ("contracts/consumers.yml", "contracts/consumers.yaml")
WAIVERS: Final = ("contracts/waivers.yml", "contracts/waivers.yaml")
