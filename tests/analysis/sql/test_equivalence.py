import pytest

from tests.analysis.sql.warehouse import SEEDS, fingerprints, meaning, run, warehouse


def pairs(text):
    return [tuple(part.strip() for part in line.split("<>>")) for line in text.strip().splitlines()]


EQUIVALENT = pairs("""
select ID, qty from O /* note */ <>> SELECT x.id, (x.qty) FROM o AS x
WITH s AS (SELECT id, qty AS q FROM o WHERE qty > 1) SELECT s.id, q FROM s <>> SELECT id, qty FROM o WHERE 1 < qty
WITH a AS (SELECT * FROM o), b AS (SELECT * FROM c) SELECT a.id, name FROM a JOIN b ON cid = b.id <>> SELECT o.id, name FROM c, o WHERE c.id = cid
WITH dead AS (SELECT * FROM o USING SAMPLE 1), s AS (SELECT id, UPPER(status) AS x FROM o) SELECT id FROM s <>> SELECT id FROM o
WITH s AS (SELECT cid, COUNT(*) AS n, FIRST(qty) AS dead FROM o GROUP BY 1) SELECT cid, n FROM s WHERE n > 2 <>> SELECT cid, COUNT(1) FROM o GROUP BY cid HAVING COUNT(*) > 2
WITH s AS (SELECT * FROM u) SELECT w FROM s WHERE tag = 'a' <>> SELECT u.w FROM u WHERE 'a' = u.tag
WITH s AS (SELECT * FROM u), t AS (SELECT * FROM s) SELECT * FROM t <>> SELECT * FROM u
SELECT w FROM (SELECT * REPLACE (w + 1 AS w) FROM u) <>> SELECT 1 + w FROM u
SELECT id FROM o WHERE qty > 1 AND (status = 'a' OR cid = 2) <>> SELECT id FROM o WHERE (2 = cid OR status = 'a' OR cid = 2) AND 1 < qty AND qty > 1
SELECT id FROM o WHERE status IN ('a', 'b') <>> SELECT id FROM o WHERE status = 'b' OR status = 'a'
SELECT qty IN (cid, id, NULL) FROM o <>> SELECT qty IN (NULL, id, cid) FROM o
SELECT qty NOT IN (1, 2) FROM o <>> SELECT qty <> 2 AND qty != 1 FROM o
SELECT qty BETWEEN 1 AND cid FROM o <>> SELECT cid >= qty AND qty >= 1 FROM o
SELECT NOT (qty > 1 OR status IS NULL) FROM o <>> SELECT status IS NOT NULL AND qty <= 1 FROM o
SELECT qty IS DISTINCT FROM cid FROM o <>> SELECT NOT (cid IS NOT DISTINCT FROM qty) FROM o
SELECT id FROM o WHERE TRUE AND ds >= '2024-01-03' <>> SELECT id FROM o WHERE ds >= DATE '2024-01-03'
SELECT o.id FROM o JOIN c ON cid = c.id JOIN d ON d.ds = o.ds WHERE tier = 1 <>> SELECT o.id FROM d CROSS JOIN c JOIN o ON o.ds = d.ds AND tier = 1 AND c.id = o.cid
SELECT a.id, b.qty FROM o a JOIN o b ON a.cid = b.id <>> SELECT y.id, x.qty FROM o x JOIN o y ON y.cid = x.id
SELECT o.id, name FROM o LEFT JOIN c ON cid = c.id <>> SELECT o.id, name FROM c RIGHT OUTER JOIN o ON c.id = cid
SELECT o.id, name FROM o FULL JOIN c ON cid = c.id <>> SELECT o.id, name FROM c FULL JOIN o ON c.id = cid
SELECT o.id, name FROM o LEFT JOIN c ON cid = c.id WHERE qty > 1 <>> SELECT s.id, name FROM (SELECT * FROM o WHERE qty > 1) s LEFT JOIN c ON cid = c.id
SELECT o.id, name FROM o LEFT JOIN c ON cid = c.id AND tier = 1 <>> SELECT o.id, name FROM o LEFT JOIN (SELECT * FROM c WHERE tier = 1) c ON cid = c.id
SELECT tier * 2, UPPER(name) FROM o LEFT JOIN c ON cid = c.id <>> SELECT t, n FROM o LEFT JOIN (SELECT id, tier * 2 AS t, UPPER(name) AS n FROM c) c ON cid = c.id
SELECT name, cost FROM o LEFT JOIN c ON o.cid = c.id LEFT JOIN d ON d.ds = o.ds <>> SELECT name, cost FROM o LEFT JOIN d ON d.ds = o.ds LEFT JOIN c ON o.cid = c.id
SELECT id, name FROM o JOIN c USING (id) <>> SELECT o.id, name FROM o JOIN c ON o.id = c.id
SELECT COALESCE(o.id, c.id) FROM o LEFT JOIN c ON o.id = c.id <>> SELECT id FROM o LEFT JOIN c USING (id)
SELECT COALESCE(o.id, c.id) FROM o FULL JOIN c ON o.id = c.id <>> SELECT id FROM o FULL JOIN c USING (id)
SELECT * FROM c JOIN (SELECT cost, cid AS tier FROM d) x USING (tier) <>> SELECT id, name, c.tier, cost FROM c JOIN d ON cid = tier
SELECT cost FROM o NATURAL JOIN d <>> SELECT cost FROM o JOIN d ON o.ds = d.ds AND o.cid = d.cid
SELECT o.id FROM o JOIN (c JOIN d ON c.id = d.cid) ON o.cid = c.id <>> SELECT o.id FROM o, c, d WHERE c.id = d.cid AND o.cid = c.id
SELECT * FROM c SEMI JOIN o ON cid = c.id <>> SELECT x.* FROM c x SEMI JOIN (SELECT cid FROM o) y ON x.id = y.cid
SELECT cid, status, SUM(qty) FROM o GROUP BY ALL <>> SELECT cid, status, SUM(qty) FROM o GROUP BY 2, cid
SELECT cid, 'web', SUM(qty) FROM o GROUP BY 1, 2 <>> SELECT cid, 'web', SUM(qty) FROM o GROUP BY cid
SELECT qty + 1 AS k, COUNT(*) FROM o GROUP BY k <>> SELECT k, COUNT(*) FROM (SELECT 1 + qty AS k FROM o) GROUP BY 1
SELECT cid, SUM(qty) AS qty FROM o GROUP BY 1 HAVING qty > 3 <>> SELECT cid, SUM(qty) FROM o GROUP BY 1 HAVING SUM(qty) > 3
SELECT cid, SUM(qty) AS qty FROM o GROUP BY 1 HAVING SUM(qty) > 3 <>> SELECT cid, SUM(o.qty) FROM o GROUP BY 1 HAVING SUM(o.qty) > 3
SELECT cid, SUM(qty) FROM o WHERE cid > 1 OR cid IS NULL GROUP BY 1 <>> SELECT * FROM (SELECT cid, SUM(qty) FROM o GROUP BY 1) WHERE cid > 1 OR cid IS NULL
SELECT DISTINCT cid, status FROM o WHERE status = 'a' <>> SELECT * FROM (SELECT DISTINCT cid, status FROM o) WHERE status = 'a'
SELECT cid, n FROM (SELECT cid, cid > 1 AS big, COUNT(*) AS n FROM o GROUP BY ALL) <>> SELECT cid, COUNT(*) FROM o GROUP BY 1
SELECT DISTINCT ds, YEAR(ds) FROM o <>> SELECT ds, YEAR(ds) FROM (SELECT DISTINCT ds FROM o)
SELECT id FROM o WHERE ds IN ('2024-01-02', MAKE_DATE(2024, 1, 5)) <>> SELECT id FROM o WHERE ds = '2024-01-05' OR ds = '2024-01-02'
SELECT DISTINCT cid, status FROM o <>> SELECT cid, status FROM o GROUP BY status, cid
SELECT DISTINCT cid, status, COUNT(*) FROM o GROUP BY 1, 2 HAVING SUM(qty) > 1 <>> SELECT cid, status, COUNT(*) FROM o GROUP BY 1, 2 HAVING SUM(qty) > 1
SELECT DISTINCT * FROM (SELECT id FROM o UNION SELECT tier FROM c) <>> SELECT id FROM o UNION SELECT tier FROM c
SELECT TRIM(BOTH 'a' FROM status || 'b') FROM o <>> SELECT TRIM(status || 'b', 'a') FROM o
SELECT id + qty % 2, id % 3 * qty, 7 - id * 3 % 2 / 4 FROM o <>> SELECT (qty % 2) + id, (id % 3) * qty, 7 - (((id * 3) % 2) / 4) FROM o
SELECT id = qty IS NULL FROM o WHERE id + 1 % 2 > 0 AND ds >= @start_date <>> SELECT x = qty IS NULL FROM (SELECT id AS x, * FROM o) WHERE @start_date <= ds AND id + 1 % 2 > 0
SELECT DISTINCT MAX(qty) FROM o <>> SELECT MAX(qty) FROM o
SELECT cid, status, COUNT(*) FROM o GROUP BY ROLLUP (cid, status) <>> WITH s AS (SELECT * FROM o) SELECT cid, status, COUNT(*) FROM s GROUP BY ROLLUP (1, 2)
SELECT IF(qty > 1, id, NULL) FROM o <>> SELECT CASE WHEN qty > 1 THEN id END FROM o
SELECT CASE qty WHEN 1 THEN 'a' ELSE NULL END FROM o <>> SELECT CASE WHEN qty = 1 THEN 'a' END FROM o
SELECT amount * qty, qty + rate FROM o <>> SELECT qty * amount, rate + qty FROM o
SELECT qty::INTEGER, status::VARCHAR, (qty + 1)::INT FROM o <>> SELECT qty, status, qty + 1 FROM o
SELECT TRY_CAST(ds AS DATE), TRY_CAST(qty AS BIGINT), TRY_CAST(ts AS DATE) FROM o <>> SELECT ds, qty::BIGINT, ts::DATE FROM o
SELECT qty * 2 AS units, units + 1 FROM o <>> SELECT qty * 2, qty * 2 + 1 FROM o
SELECT id AS qty, qty + 1 FROM o <>> SELECT id, o.qty + 1 FROM o
SELECT y FROM c AS t(x, y) <>> SELECT name FROM c
WITH t(x) AS (SELECT tier, name FROM c) SELECT x, name FROM t <>> SELECT tier, name FROM c
SELECT * EXCLUDE (name) REPLACE (tier + 1 AS tier) FROM c <>> SELECT id, tier + 1 FROM c
SELECT n FROM (SELECT * RENAME (name AS n) FROM c) <>> SELECT name FROM c
SELECT id_1 FROM (SELECT * FROM o, c) <>> SELECT c.id FROM o, c
SELECT id FROM o ORDER BY qty DESC <>> SELECT id FROM o
SELECT id AS qty FROM o ORDER BY qty LIMIT 3 <>> SELECT id FROM o ORDER BY 1 LIMIT 3
SELECT id FROM o QUALIFY RANK() OVER (PARTITION BY cid, ds ORDER BY qty) = 1 <>> SELECT id FROM (SELECT id, RANK() OVER (PARTITION BY ds, cid ORDER BY qty ASC) AS r FROM o) WHERE r = 1
SELECT SUM(qty) OVER w FROM o WINDOW w AS (PARTITION BY cid) <>> SELECT SUM(qty) OVER (PARTITION BY cid) FROM o
SELECT SUM(qty) OVER (w ORDER BY ds) FROM o WINDOW w AS (PARTITION BY cid) <>> SELECT SUM(qty) OVER (PARTITION BY cid ORDER BY ds) FROM o
SELECT id FROM (SELECT id, ROW_NUMBER() OVER () AS dead FROM o) <>> SELECT id FROM o
SELECT id FROM o UNION ALL SELECT tier FROM c <>> SELECT tier FROM c UNION ALL SELECT id FROM o
SELECT id FROM (SELECT id, status FROM o UNION ALL SELECT tier, name FROM c) <>> SELECT id FROM o UNION ALL SELECT tier FROM c
SELECT id FROM o UNION SELECT tier FROM c <>> SELECT DISTINCT id FROM (SELECT id FROM o UNION ALL SELECT tier FROM c)
SELECT id, qty FROM o UNION ALL BY NAME SELECT tier AS qty, id FROM c <>> SELECT id, qty FROM o UNION ALL SELECT id, tier FROM c
SELECT id FROM o EXCEPT SELECT tier FROM c <>> WITH a AS (SELECT id FROM o) SELECT * FROM a EXCEPT (SELECT tier FROM c)
SELECT name FROM c WHERE EXISTS (SELECT 1 FROM o WHERE cid = c.id AND qty = tier) <>> SELECT name FROM c x WHERE EXISTS (SELECT * FROM o WHERE x.tier = qty AND x.id = cid)
SELECT (SELECT MAX(qty) FROM o WHERE cid = k) FROM (SELECT id + 1 AS k FROM c) <>> SELECT (SELECT MAX(qty) FROM o WHERE cid = c.id + 1) FROM c
SELECT id FROM c WHERE id IN (SELECT cid FROM o) <>> WITH s AS (SELECT cid FROM o) SELECT id FROM c WHERE id IN (SELECT * FROM s)
SELECT id, x FROM o, UNNEST(items) AS t(x) <>> SELECT id, y FROM (SELECT id, items AS l FROM o) s CROSS JOIN UNNEST(s.l) AS z(y)
SELECT id, UNNEST(items) FROM o <>> WITH s AS (SELECT * FROM o) SELECT id, UNNEST(s.items) FROM s
SELECT n FROM c, LATERAL (SELECT COUNT(*) AS n FROM o WHERE cid = c.id) <>> SELECT m FROM c x, (SELECT COUNT(*) AS m FROM o WHERE x.id = cid) y
SELECT a FROM (VALUES (1, 'x'), (2, 'y')) t(a, b) <>> SELECT col0 FROM (VALUES (1, 'x'), (2, 'z'))
SELECT i FROM range(3) t(i) <>> SELECT j FROM range(3) s(j)
SELECT list_transform(items, x -> x + qty), {'a': id}.a FROM o <>> SELECT list_transform(l, x -> x + q), {'a': id}.a FROM (SELECT id, items AS l, qty AS q FROM o)
SELECT cost FROM o ASOF JOIN (SELECT DISTINCT cid, ds, cid * 2 AS cost FROM d) d USING (cid, ds) <>> SELECT cost FROM o ASOF JOIN (SELECT DISTINCT cid, ds, cid * 2 AS cost FROM d) d ON o.ds >= d.ds AND o.cid = d.cid
SELECT ds BETWEEN '2024-01-03' AND ts FROM o <>> SELECT ds >= DATE '2024-01-03' AND ds <= ts FROM o
SELECT w BETWEEN 1 AND 2 FROM u <>> SELECT w >= 1 AND w <= 2 FROM u
(SELECT id FROM o UNION ALL SELECT qty FROM o) UNION ALL SELECT id FROM c <>> SELECT * FROM (SELECT id FROM o UNION ALL SELECT qty FROM o) UNION ALL SELECT id FROM c
SELECT 'web' FROM o <>> SELECT k FROM (SELECT 'web' AS k FROM o)
""")

DIFFERENT = pairs("""
SELECT id FROM o WHERE status = 'a' OR status <> 'a' <>> SELECT id FROM o
SELECT id FROM o WHERE status = 'a' <>> SELECT id FROM o WHERE status = 'A'
SELECT qty AND qty FROM o <>> SELECT qty FROM o
SELECT NOT NOT qty FROM o <>> SELECT qty FROM o
SELECT qty - id FROM o <>> SELECT id - qty FROM o
SELECT id + qty % 2 FROM o <>> SELECT (id + qty) % 2 FROM o
SELECT id + qty % 2 FROM o <>> SELECT qty + id % 2 FROM o
SELECT id % 2 * qty FROM o <>> SELECT id % (2 * qty) FROM o
SELECT id % 7 // 2 FROM o <>> SELECT id % (7 // 2) FROM o
SELECT id = qty IS NULL FROM o <>> SELECT id = (qty IS NULL) FROM o
SELECT id < qty IS DISTINCT FROM TRUE FROM o <>> SELECT id < (qty IS DISTINCT FROM TRUE) FROM o
SELECT ~id + qty FROM o <>> SELECT (~id) + qty FROM o
SELECT qty + qty FROM o <>> SELECT qty FROM o
SELECT qty::BIGINT FROM o <>> SELECT qty FROM o
SELECT qty * 1.0 FROM o <>> SELECT qty * 1.00 FROM o
SELECT qty::TINYINT + 1 FROM o <>> SELECT qty::TINYINT + k FROM o, (SELECT 1 AS k)
SELECT NOT (qty = ANY (SELECT id FROM c WHERE id > 0)) FROM o <>> SELECT qty <> ANY (SELECT id FROM c WHERE id > 0) FROM o
SELECT id FROM c WHERE id + 1 NOT IN (SELECT cid FROM o) <>> SELECT id FROM c WHERE NOT EXISTS (SELECT 1 FROM o WHERE cid = c.id + 1)
SELECT COUNT(qty) FROM o <>> SELECT COUNT(*) FROM o
SELECT COUNT(NULL) FROM o <>> SELECT COUNT(*) FROM o
SELECT COUNT(DISTINCT qty) FROM o <>> SELECT COUNT(qty) FROM o
SELECT SUM(qty) FILTER (WHERE cid = 1) FROM o <>> SELECT SUM(qty) FROM o
SELECT k FROM (SELECT 1 AS k, COUNT(*) FROM o) <>> SELECT 1 FROM o
SELECT COUNT(*) FROM (SELECT 1 AS k FROM o) GROUP BY k <>> SELECT COUNT(*) FROM o
SELECT 1, COUNT(*) FROM o GROUP BY ALL <>> SELECT k, COUNT(*) FROM (SELECT 1 AS k FROM o) GROUP BY ALL
SELECT cid FROM (SELECT DISTINCT cid, cid + qty FROM o) <>> SELECT DISTINCT cid FROM o
SELECT DISTINCT cid FROM o GROUP BY cid, status <>> SELECT cid FROM o GROUP BY cid, status
SELECT DISTINCT cid FROM o GROUP BY ROLLUP (cid) <>> SELECT cid FROM o GROUP BY ROLLUP (cid)
SELECT DISTINCT cid, UNNEST([1, 1]) FROM o GROUP BY cid <>> SELECT cid, UNNEST([1, 1]) FROM o GROUP BY cid
SELECT DISTINCT cid, UNLIST([1, 1]) FROM o GROUP BY cid <>> SELECT cid, UNLIST([1, 1]) FROM o GROUP BY cid
SELECT cid FROM (SELECT DISTINCT cid, status FROM o) <>> SELECT DISTINCT cid FROM o
SELECT cid FROM (SELECT cid, status, SUM(qty) FROM o GROUP BY ALL) <>> SELECT cid FROM (SELECT cid, SUM(qty) FROM o GROUP BY ALL)
SELECT k FROM (SELECT 1 AS k, id FROM o) GROUP BY ROLLUP (k) <>> SELECT 1 FROM (SELECT 1 AS k, id FROM o) GROUP BY ROLLUP (k)
SELECT cid FROM o WHERE cid = 1 GROUP BY ROLLUP (cid) <>> SELECT cid FROM o GROUP BY ROLLUP (cid) HAVING cid = 1
SELECT COUNT(*) FROM o GROUP BY ROLLUP (cid, status) <>> SELECT COUNT(*) FROM o GROUP BY ROLLUP (status, cid)
SELECT COUNT(*) FROM o GROUP BY ROLLUP (cid, status) <>> SELECT COUNT(*) FROM o GROUP BY CUBE (cid, status)
SELECT o.id FROM o LEFT JOIN c ON cid = c.id AND tier = 1 <>> SELECT o.id FROM o LEFT JOIN c ON cid = c.id WHERE tier = 1
SELECT o.id FROM o LEFT JOIN c ON cid = c.id AND qty = 1 <>> SELECT o.id FROM o LEFT JOIN c ON cid = c.id WHERE qty = 1
SELECT o.id FROM o LEFT JOIN u ON u.cid = o.cid <>> SELECT id FROM o
SELECT o.id FROM o FULL JOIN c ON cid = c.id WHERE qty = 1 <>> SELECT o.id FROM (SELECT * FROM o WHERE qty = 1) o FULL JOIN c ON cid = c.id
SELECT o.id FROM o FULL JOIN c ON cid = c.id AND tier = 1 <>> SELECT o.id FROM o FULL JOIN (SELECT * FROM c WHERE tier = 1) c ON cid = c.id
SELECT k FROM o LEFT JOIN (SELECT id, 1 AS k FROM c) c ON cid = c.id <>> SELECT 1 FROM o LEFT JOIN c ON cid = c.id
SELECT k FROM o LEFT JOIN (SELECT id, COALESCE(tier, 0) + 1 AS k FROM c) c ON cid = c.id <>> SELECT COALESCE(tier, 0) + 1 FROM o LEFT JOIN c ON cid = c.id
SELECT COALESCE(c.id, o.id) FROM o LEFT JOIN c ON o.id = c.id <>> SELECT c.id FROM o LEFT JOIN c ON o.id = c.id
SELECT o.id FROM o SEMI JOIN c ON cid = c.id <>> SELECT o.id FROM o ANTI JOIN c ON cid = c.id
SELECT a.qty FROM o a JOIN o b ON a.cid = b.id <>> SELECT b.qty FROM o a JOIN o b ON a.cid = b.id
WITH s AS (SELECT id FROM c) SELECT a.id, b.id FROM s a, s b <>> WITH s AS (SELECT id FROM c) SELECT a.id, a.id FROM s a, s b
SELECT n FROM (SELECT qty, COUNT(*) OVER () AS n FROM o) WHERE qty = 1 <>> SELECT COUNT(*) OVER () FROM o WHERE qty = 1
SELECT n FROM (SELECT COUNT(*) OVER () AS n FROM o), c <>> SELECT COUNT(*) OVER () FROM o, c
SELECT RANK() OVER (ORDER BY qty NULLS FIRST) FROM o <>> SELECT RANK() OVER (ORDER BY qty) FROM o
SELECT id FROM (SELECT * FROM o ORDER BY id LIMIT 9) WHERE qty = 1 <>> SELECT id FROM o WHERE qty = 1 ORDER BY id LIMIT 9
SELECT id FROM (SELECT id FROM o ORDER BY id) LIMIT 3 <>> SELECT id FROM (SELECT id FROM o ORDER BY id DESC) LIMIT 3
SELECT LIST(id) FROM (SELECT id FROM o ORDER BY id) <>> SELECT LIST(id) FROM (SELECT id FROM o ORDER BY id DESC)
SELECT id, ROW_NUMBER() OVER () FROM (SELECT id FROM o ORDER BY id) <>> SELECT id, ROW_NUMBER() OVER () FROM (SELECT id FROM o ORDER BY id DESC)
SELECT DISTINCT ON (cid) qty FROM o ORDER BY qty <>> SELECT DISTINCT ON (cid) qty FROM o ORDER BY qty DESC
SELECT -id AS qty FROM o ORDER BY qty LIMIT 3 <>> SELECT -id AS qty FROM o ORDER BY o.qty LIMIT 3
SELECT id FROM o UNION SELECT id FROM c <>> SELECT id FROM o UNION ALL SELECT id FROM c
SELECT id FROM (SELECT id, 1 FROM o UNION SELECT id, 2 FROM c) <>> SELECT id FROM o UNION SELECT id FROM c
SELECT id, qty FROM o UNION ALL SELECT cid, id FROM o <>> SELECT cid, qty FROM o UNION ALL SELECT id, id FROM o
SELECT id FROM o EXCEPT ALL SELECT id FROM c <>> SELECT id FROM c EXCEPT ALL SELECT id FROM o
SELECT id FROM (SELECT id, UNNEST([1, 2]) FROM c) <>> SELECT id FROM c
SELECT UNNEST([1, 2]), UNNEST([3, 4]) <>> SELECT a, UNNEST([3, 4]) FROM (SELECT UNNEST([1, 2]) AS a)
SELECT id FROM o, UNNEST(items) t(x) <>> SELECT id FROM o LEFT JOIN UNNEST(items) t(x) ON TRUE
SELECT (SELECT COUNT(*) FROM c WHERE id = o.id) FROM o <>> SELECT (SELECT COUNT(*) FROM c WHERE id = id) FROM o
SELECT (SELECT COUNT(*) FROM c WHERE tier = a.id) FROM c a JOIN c b ON a.id < b.id <>> SELECT (SELECT COUNT(*) FROM c WHERE tier = b.id) FROM c a JOIN c b ON a.id < b.id
SELECT z FROM (SELECT u.w AS cid, cid AS z FROM u) <>> SELECT z FROM (SELECT u.cid AS w, w AS z FROM u)
SELECT * REPLACE (cid + 1 AS cid) FROM u <>> SELECT * EXCLUDE (cid), cid + 1 AS cid FROM u
SELECT * FROM u <>> SELECT * EXCLUDE (w) FROM u
SELECT r::TEXT FROM (SELECT id AS a FROM c) r <>> SELECT r::TEXT FROM (SELECT id AS b FROM c) r
SELECT struct_pack(a)::TEXT FROM (SELECT id AS a FROM c) <>> SELECT struct_pack(b)::TEXT FROM (SELECT id AS b FROM c)
SELECT json_object('A', 1, 'a', 2) ->> '$.A' <>> SELECT json_object('A', 1, 'a', 2) ->> '$.a'
SELECT o.id FROM o ASOF JOIN d USING (cid, ds) <>> SELECT o.id FROM o ASOF JOIN d USING (ds, cid)
SELECT ds BETWEEN '2024-01-03 10:00:00' AND ts FROM o <>> SELECT ds >= '2024-01-03 10:00:00' AND ds <= ts FROM o
(SELECT id FROM o UNION ALL SELECT rate FROM o) UNION ALL SELECT name FROM c <>> SELECT * FROM (SELECT id FROM o UNION ALL SELECT rate FROM o) UNION ALL SELECT name FROM c
SELECT struct_pack((a))::TEXT FROM (SELECT id AS a FROM c) <>> SELECT struct_pack((b))::TEXT FROM (SELECT id AS b FROM c)
SELECT r = r FROM (SELECT RANDOM() AS r FROM o) <>> SELECT RANDOM() = RANDOM() FROM o
SELECT COUNT(DISTINCT r) FROM (SELECT RANDOM() AS r FROM c), o <>> SELECT COUNT(DISTINCT RANDOM()) FROM c, o
""")


@pytest.mark.parametrize(("left", "right"), EQUIVALENT)
def test_equivalent_queries_share_their_fingerprints_and_their_results(left, right):
    a, b = meaning(left), meaning(right)
    assert (a.obstacle, b.obstacle) == (None, None)
    assert fingerprints(a) == fingerprints(b)
    for seed in SEEDS:
        assert run(left, warehouse(seed)) == run(right, warehouse(seed))


@pytest.mark.parametrize(("left", "right"), DIFFERENT)
def test_queries_with_different_results_are_told_apart(left, right):
    a, b = meaning(left), meaning(right)
    assert (a.obstacle, b.obstacle) == (None, None)
    assert fingerprints(a) != fingerprints(b)
    assert any(run(left, warehouse(seed)) != run(right, warehouse(seed)) for seed in SEEDS)
