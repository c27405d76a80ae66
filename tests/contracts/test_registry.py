from datetime import timedelta
from decimal import Decimal

import pytest

from planner.contracts.registry.finding import load_registry
from planner.domain.contract import Bound, Freshness, Reference, Version
from planner.domain.errors import PlannerError
from planner.domain.request import Location
from planner.planning.validate_contracts import validate
from tests.contract_files import contract_of, odcs, registered, registry_of, waiver
from tests.repository import Repo

ID, PRICE = "name: id, physicalType: INT", "name: price, physicalType: DOUBLE"
FIRST = registered(sales=odcs(ID, PRICE))
REGISTRY, CHANGELOG, FILE = "contracts/registry.yml", "contracts/CHANGELOG.md", "contracts/sales.yaml"


def test_the_standards_spellings_become_promises():
    contract = contract_of(
        "name: Number, physicalName: id, primaryKey: true, relationships: [{to: w.orders.id}]",
        "name: code, logicalType: string, enum: [{value: 1.10}, {value: 007}, {value: no}]",
        "name: price, logicalType: number, logicalTypeOptions: {exclusiveMinimum: 0.10}, customProperties: [{property: unit, value: USD}]",
        "name: day, logicalType: date, quality: [{metric: nullValues, mustBe: 0}]",
        table="relationships: [{from: [sales.Number, sales.day], to: [days.id, days.day]}]",
        top="team: [{username: finance, role: Owner}]\nslaProperties: [{property: latency, value: 2, unit: d}]",
    )
    _, code, price, day = contract.columns
    assert (contract.model, contract.owner, contract.grain) == ("w.sales", "finance", ("id",))
    assert code.values == ("1.10", "007", "no")
    assert (price.minimum, price.unit, day.required) == (Bound(Decimal("0.10"), True), "USD", True)
    assert contract.references == (
        Reference(("id",), "w.orders", ("id",)),
        Reference(("id", "day"), "days", ("id", "day")),
    )
    assert contract.freshness == (Freshness("day", timedelta(days=2)),)


def test_release_3_0_is_read_in_its_own_spelling():
    column = "name: a, logicalType: number, logicalTypeOptions: {maximum: 5, exclusiveMaximum: true}, quality: [{type: library, rule: duplicateCount, mustBe: 0}]"
    (found,) = registry_of(registered(sales=odcs(column).replace("v3.1.0", "v3.0.2"))).named("sales").columns
    assert (found.maximum, found.unique) == (Bound(Decimal(5), True), True)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_files_as_windows_saves_them_read_alike_and_an_unquoted_1_10_is_not_1_1(tmp_path, encoding):
    files = registered(sales=odcs(ID, version="1.10")) | waiver("x:sales")
    (tmp_path / "contracts").mkdir()
    for name, text in files.items():
        (tmp_path / name).write_text(text.replace("contracts/", "contracts\\"), encoding, newline="\r\n")
    registry = load_registry(tmp_path)
    assert registry == registry_of(files)
    assert (registry.named("sales").version, registry.faults) == (Version(1, 10), ())


def test_names_may_stand_under_contracts_and_paths_may_start_at_the_registry():
    other = "format_version: 1\ncontracts:\n  sales: {current: 1.0.0, path: sales.yaml}\n"
    assert registry_of(FIRST | {REGISTRY: other}) == registry_of(FIRST)


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({REGISTRY: "sales:\n  path: sales.yaml\n  curent: 1.0"}, r"registry.yml:3: `curent` .* Did you mean `current`\?"),
        ({REGISTRY: "sales:\n  path: sales.yaml\n  current: 1,0"}, r"registry.yml:3: .*'1,0' is not a version"),
        ({REGISTRY: "sales: 1.0"}, "registry.yml:1: `sales` needs `current` and `path`"),
        ({REGISTRY: "sales: {current: 1, path: sales.yaml, latest: 2}"}, "serves no version 2"),
        ({REGISTRY: "format_version: 2"}, "reads up to 1"),
        ({"contracts/registry.yaml": ""}, "has both"),
        ({FILE: odcs(ID, "name: a, requird: true")}, r"sales.yaml:10: `requird` .* Did you mean `required`\?"),
        ({FILE: odcs("name: a, physical_type: INT")}, r"sales.yaml:9: .* Did you mean `physicalType`\?"),
        ({FILE: odcs("name: a, logicalType: number, logicalTypeOptions: {minimun: 0}")}, r":9: .* Did you mean `minimum`\?"),
        ({FILE: odcs("name: a, logicalType: strng")}, r":9: `logicalType` cannot be 'strng'. Did you mean `string`\?"),
        ({FILE: odcs("name: a, required: maybe")}, ":9: `required` must be true or false"),
        ({FILE: odcs("name: a, quality: [{metric: nullValues}]")}, ":9: a quality rule needs exactly one limit"),
        ({FILE: odcs("name: a, quality: [{metrik: nullValues}]")}, r":9: .* Did you mean `metric`\?"),
        ({FILE: odcs("name: a, quality: [{mustBe: 0}]")}, ":9: this rule has no `metric`"),
        ({FILE: odcs("name: a, quality: [{metric: missingValues, arguments: {missingValue: [x]}, mustBe: 0}]")}, r":9: .* Did you mean `missingValues`\?"),
        ({FILE: odcs("name: a, logicalTypeOptions: {maxLength: many}")}, ":9: "),
        ({FILE: odcs("name: a, relationships: [{to: shops}]")}, ":9: `to` cannot be 'shops'"),
        ({FILE: odcs(ID, ID)}, ":10: id is already listed on line 9"),
        ({FILE: odcs(ID).replace("id: test", "")}, "`id` is missing"),
        ({FILE: odcs(ID).replace("v3.1.0", "v2.2.0")}, ":1: .* reads v3"),
        ({FILE: odcs(ID, top="slaProperties: [{property: latency, value: 2}]")}, ":11: '2' is no length of time"),
        ({FILE: ""}, "this is no data contract"),
        ({FILE: "a: " + "[" * 100_000}, "limit of 32 levels"),
        (waiver("x", "01/02/2025"), "waivers.yml:1: .* with the year first"),
        ({"contracts/waivers.yml": "waivers:\n- {finding: x, owner: a, expires: 2025-01-01}"}, "waivers.yml:2: .*reason` is missing"),
    ],
)  # fmt: skip
def test_a_fault_in_a_file_gets_its_line_and_the_way_out(files, message):
    with pytest.raises(PlannerError, match=message):
        registry_of(FIRST | files)


def test_an_oversized_contract_is_refused_unread(tmp_path):
    Repo(tmp_path).write(FIRST | {FILE: "#" * 3_000_000})
    with pytest.raises(PlannerError, match="over the limit of 2,048 KiB"):
        load_registry(tmp_path)


ADDED = registered(sales=odcs(ID, PRICE, "name: day", version="1.1"))
REMOVED = registered(sales=odcs(ID, version="1.1"))
BREAK = "needs-major:sales.price:column-removed"


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    return Repo(tmp_path_factory.mktemp("registry"), FIRST | {CHANGELOG: "## sales 1.0\n## sales 1.5\n"})


@pytest.mark.parametrize(
    ("files", "alone", "against"),
    [
        ({}, [], []),
        (ADDED, [], []),
        ({FILE: None}, ["path-missing:sales"], []),
        ({CHANGELOG: None}, ["changelog-missing:sales"], []),
        (ADDED | {CHANGELOG: "## sales 1.0\n## sales 1.10\n"}, ["changelog-missing:sales"], []),
        ({FILE: ADDED[FILE]}, ["version-mismatch:sales"], []),
        (ADDED | {FILE: FIRST[FILE]}, ["version-mismatch:sales"], []),
        (registered(sales=odcs(ID, PRICE, version="1.5")) | {CHANGELOG: "## sales 1.0\n## sales 1.5\n"}, [], ["changelog-untouched:sales"]),
        ({FILE: odcs(ID, PRICE, "name: day")}, [], ["needs-minor:sales"]),
        ({FILE: odcs(ID, f"{PRICE}, description: Gross.")}, [], ["needs-patch:sales"]),
        ({FILE: f"# A comment.\n{FIRST[FILE]}"}, [], []),
        (REMOVED, [], [BREAK]),
        (registered(sales=odcs(ID, version="2.0")), [], []),
        (registered(sales=odcs(ID, PRICE, version="0.9")), [], ["version-lowered:sales"]),
        (REMOVED | waiver(BREAK), [], []),
        (REMOVED | waiver(BREAK, "2025-03-30"), [], [BREAK]),
        (registered(sales=odcs("name: id", version="1.1")) | waiver(BREAK), [], ["needs-major:sales.id:type-removed"]),
        (registered(sales=odcs(ID, PRICE), lines=odcs("name: a, relationships: [{to: sales.key}]")), ["reference-broken:lines.a"], []),
    ],
)  # fmt: skip
def test_each_guard_of_the_registry_fails_when_it_should(repository, files, alone, against):
    def errors(ref):
        report = validate(Location((repository.root,)), against=ref, execution_time="2025-03-31 23:00")
        found = [finding.id for finding in report.findings if finding.severity == "error"]
        assert report.passed == (not found)
        return found

    repository.write(FIRST | {"contracts/waivers.yml": None} | files)
    assert errors(None) == alone
    assert errors("main") == alone + against


@pytest.mark.parametrize(
    ("keys", "spelling"), [("nullable: false", "required: true"), ("data_type: INT", "physicalType")]
)
def test_another_tools_key_is_answered_with_the_standards(keys, spelling):
    with pytest.raises(PlannerError, match=f"Write `{spelling}"):
        contract_of(f"name: id, {keys}")


def test_a_column_cannot_replace_itself():
    notice = "{column: id, replaced_by: ID, owner: finance, date: 2025-06-30}"
    with pytest.raises(PlannerError, match="cannot replace itself"):
        registry_of({**FIRST, REGISTRY: f"sales: {{current: '1.0', path: {FILE}, deprecations: [{notice}]}}"})


def test_a_lowered_version_names_the_breaks_that_its_waiver_admits(repository):
    repository.write(FIRST | registered(sales=odcs(ID, version="0.9")) | waiver("version-lowered:sales"))
    (finding,) = validate(Location((repository.root,)), against="main", execution_time="2025-03-31").findings
    assert "price is removed" in finding.message
