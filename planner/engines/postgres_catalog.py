"""Catalog queries for engines that bind a view to what it reads. `{oid}` stands for a relation's id."""

from __future__ import annotations

from typing import Final

_BOUND_VIEWS: Final = """
    SELECT DISTINCT source_schema.nspname, source.relname, reader_schema.nspname, reader.relname
    FROM pg_class AS source
    JOIN pg_namespace AS source_schema ON source_schema.oid = source.relnamespace
    JOIN pg_depend ON refobjid = source.oid
    JOIN pg_rewrite ON pg_rewrite.oid = objid AND rulename = '_RETURN'
    JOIN pg_class AS reader ON reader.oid = ev_class AND reader.oid <> source.oid
    JOIN pg_namespace AS reader_schema ON reader_schema.oid = reader.relnamespace
    WHERE source_schema.nspname NOT IN ('pg_catalog', 'information_schema')
"""
_BY_A_RULE: Final = " AND classid = 'pg_rewrite'::regclass AND refclassid = 'pg_class'::regclass"

DEPENDENTS: Final = {
    "postgres": f"""
        {_BOUND_VIEWS} {_BY_A_RULE}
        UNION
        SELECT nspname, relname, '', pg_describe_object(classid, objid, 0)
        FROM pg_class
        JOIN pg_namespace ON pg_namespace.oid = relnamespace
        JOIN pg_depend ON refobjid IN (pg_class.oid, reltype)
        WHERE deptype = 'n' AND refclassid IN ('pg_class'::regclass, 'pg_type'::regclass)
          AND NOT EXISTS (
            SELECT FROM pg_rewrite
            WHERE classid = 'pg_rewrite'::regclass AND pg_rewrite.oid = objid AND rulename = '_RETURN'
          )
    """,
    "redshift": _BOUND_VIEWS,
    "risingwave": """
        SELECT source_schema.name, source.name, reader_schema.name, reader.name
        FROM rw_catalog.rw_depend
        JOIN rw_catalog.rw_relations AS source ON source.id = refobjid
        JOIN rw_catalog.rw_schemas AS source_schema ON source_schema.id = source.schema_id
        JOIN rw_catalog.rw_relations AS reader ON reader.id = objid
        JOIN rw_catalog.rw_schemas AS reader_schema ON reader_schema.id = reader.schema_id
        WHERE reader.relation_type IN ('view', 'materialized view')
    """,
}
"""By dialect: the schema and name of each relation, and of each thing that would be dropped along with it.

What is no view, such as a function or a foreign key, has an empty schema and a description for its name.
"""

# The rest is for Postgres alone.

READERS: Final = f"""{_BOUND_VIEWS} {_BY_A_RULE} AND source.oid = {{oid}} AND {{columns}} ORDER BY 3, 4"""
READS_COLUMNS: Final = """
    refobjsubid IN (SELECT attnum FROM pg_attribute WHERE attrelid = source.oid AND attname IN ({names}))
"""

DESCRIPTION: Final = """
    SELECT
      relkind,
      COALESCE(rtrim(pg_get_viewdef(oid), ';'), ''),
      COALESCE('WITH (' || array_to_string(reloptions, ', ') || ')', ''),
      (
        SELECT string_agg(
          format(
            'NULL::%s %s AS %I',
            format_type(atttypid, atttypmod),
            'COLLATE ' || collnamespace::regnamespace || '.' || quote_ident(collname),
            attname
          ),
          ', ' ORDER BY attnum
        )
        FROM pg_attribute LEFT JOIN pg_collation ON pg_collation.oid = attcollation
        WHERE attrelid = pg_class.oid AND attnum > 0 AND NOT attisdropped
      ),
      relispopulated,
      pg_get_userbyid(relowner) = current_user
    FROM pg_class WHERE oid = {oid}
"""

VIEWS_MENTIONING: Final = """
    SELECT nspname, relname
    FROM unnest(ARRAY[{oids}]) AS id
    JOIN pg_class ON pg_class.oid = id
    JOIN pg_namespace ON pg_namespace.oid = relnamespace
    WHERE strpos(pg_get_viewdef(id), {text}) > 0
"""

# The queries below return statements, each beside the name of the column that it is about, if any.

_GRANTEE: Final = "CASE WHEN grantee = 0 THEN 'PUBLIC' ELSE grantee::regrole::text END"
_OPTION: Final = "CASE WHEN is_grantable THEN 'WITH GRANT OPTION' END"
_THIS: Final = """
    WITH this AS (
      SELECT
        pg_class.oid AS id,
        pg_class.oid::regclass AS name,
        CASE relkind WHEN 'm' THEN 'MATERIALIZED VIEW' ELSE 'VIEW' END AS kind,
        pg_class.*
      FROM pg_class WHERE pg_class.oid = {oid}
    )
"""

ACCESS: Final = f"""{_THIS}
    SELECT NULL::name, format('GRANT %s ON %s TO %s %s', privilege_type, name, {_GRANTEE}, {_OPTION})
    FROM this, aclexplode(
      COALESCE(relacl, CASE WHEN pg_get_userbyid(relowner) <> current_user THEN acldefault('r', relowner) END)
    )
    UNION ALL
    SELECT attname,
      format('GRANT %s (%I) ON %s TO %s %s', privilege_type, attname, name, {_GRANTEE}, {_OPTION})
    FROM this JOIN pg_attribute ON attrelid = id AND NOT attisdropped, aclexplode(attacl)
    UNION ALL
    SELECT NULL, format('ALTER TABLE %s ENABLE ROW LEVEL SECURITY', name) FROM this WHERE relrowsecurity
    UNION ALL
    SELECT NULL, format('ALTER TABLE %s FORCE ROW LEVEL SECURITY', name) FROM this WHERE relforcerowsecurity
    UNION ALL
    SELECT NULL, format(
      'DROP POLICY IF EXISTS %1$I ON %2$s; CREATE POLICY %1$I ON %2$s AS %3$s FOR %4$s TO %5$s %6$s %7$s',
      policyname, name, permissive, cmd,
      (SELECT string_agg(quote_ident(role), ', ') FROM unnest(roles) AS role),
      'USING (' || qual || ')', 'WITH CHECK (' || with_check || ')'
    )
    FROM this JOIN pg_policies ON to_regclass(format('%I.%I', schemaname, tablename)) = id
"""
"""Who may read which columns and rows."""

VIEW_PROPERTIES: Final = f"""{_THIS}
    SELECT NULL::name, format('ALTER %s %s OWNER TO %s', kind, name, relowner::regrole) FROM this
    UNION ALL
    SELECT NULL, format('ALTER %s %s SET TABLESPACE %I', kind, name, spcname)
    FROM this JOIN pg_tablespace ON pg_tablespace.oid = reltablespace
    UNION ALL
    SELECT NULL, pg_get_indexdef(indexrelid) FROM this JOIN pg_index ON indrelid = id
    UNION ALL
    SELECT NULL, pg_get_triggerdef(pg_trigger.oid) FROM this JOIN pg_trigger ON tgrelid = id
    UNION ALL
    SELECT NULL, pg_get_ruledef(pg_rewrite.oid)
    FROM this JOIN pg_rewrite ON ev_class = id AND rulename <> '_RETURN'
    UNION ALL
    SELECT attname, format('ALTER VIEW %s ALTER %I SET DEFAULT %s', name, attname, pg_get_expr(adbin, id))
    FROM this JOIN pg_attrdef ON adrelid = id JOIN pg_attribute ON attrelid = id AND attnum = adnum
"""
"""A view's owner, tablespace, indexes, triggers, rules and defaults."""

COMMENTS: Final = f"""{_THIS}
    SELECT attname, CASE
      WHEN objsubid = 0 THEN format('COMMENT ON %s %s IS %L', kind, name, {{text}})
      ELSE format('COMMENT ON COLUMN %s.%I IS %L', name, attname, {{text}})
    END
    FROM this
    JOIN pg_description ON objoid = id AND classoid = 'pg_class'::regclass
    LEFT JOIN pg_attribute ON attrelid = id AND attnum = objsubid
"""
"""With `description` for `{text}` the statements write a view's comments again; `NULL` removes them."""

REVOCATIONS: Final = f"""{_THIS}
    SELECT DISTINCT NULL::name, format('REVOKE ALL ON %s FROM %s', name, {_GRANTEE})
    FROM this, aclexplode(relacl) WHERE grantee <> relowner
"""
"""Statements that revoke what default privileges granted on a new view."""
