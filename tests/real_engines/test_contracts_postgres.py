from tests.contract_files import odcs, registered
from tests.warehouse import daily, view

SALES = "SELECT id, day, price, method FROM src.sales WHERE $BATCH"
TOTALS = "SELECT day, SUM(id) AS ids FROM w.sales GROUP BY day"
CONTRACTS = registered(
    sales=odcs(
        "name: id, physicalType: int4, primaryKey: true",
        "name: day, physicalType: date, relationships: [{to: totals.day}]",
        "name: price, physicalType: 'numeric(9,2)', logicalType: number, logicalTypeOptions: {minimum: 0}",
        "name: method, physicalType: text, logicalType: string, logicalTypeOptions: {pattern: '^[a-z%@]+$'}",
        top="team: {name: finance}\nslaProperties: [{property: latency, value: 1, unit: d, element: day}]",
    ),
    totals=odcs("name: day, physicalType: date", "name: ids, physicalType: bigint", model="w.totals"),
)


def test_bad_rows_and_a_type_that_postgres_chose_stop_the_promotion(postgres):
    postgres.write(CONTRACTS, sales=daily(SALES), totals=view(TOTALS))
    report = postgres.apply()
    assert (report.outcome.status, report.contracts.promises_tested) == ("applied", 6)
    before = postgres.tables()

    postgres.write(
        sales=daily(SALES.replace("method", "UPPER(method)::TEXT AS method")),
        totals=view(TOTALS.replace("SUM", "BIT_OR")),
    )
    report = postgres.apply()
    assert not report.refusals
    assert [finding.id for finding in report.contracts.data_findings] == [
        "promise-broken:sales.method:pattern",
        "column-retyped:totals.ids",
    ]
    assert (report.outcome.status, postgres.tables()) == ("stopped", before)
