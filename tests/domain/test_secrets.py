import json
from urllib.parse import quote_plus

import pytest

from planner.domain.secret_rules import Source, is_secret
from planner.domain.secrets import Origin, Secrets

KEY = "q7'Zr/blue\"heron 41+xy"


def knowing(**variables):
    secrets = Secrets()
    for name, value in variables.items():
        secrets.consider(Origin(Source.ENVIRONMENT, name), value)
    return secrets


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("MIXER", "x7-blue-heron"),
        ("MIXER", "correct horse battery staple"),
        ("MIXER", "topsecret"),
        ("MIXER", "hunter2"),
        ("HOOK", "https://chat.example/T01/B02/xyz"),
        ("FROM_FILE", "x7-blue-heron"),
        ("PGPASSWORD", "admin"),
        ("HOOK_ENDPOINT", "https://chat.example/T01/B02/xyz"),
        ("SERVICE_ACCOUNT", '{"private_key": "blue heron"}'),
        ("CRM_DATABASE", "ana:heron@db"),
        ("SALT_DB", "Zq7heron91xKw"),
        ("MIXER", "/Zq7heron91xKw/K7MDENG"),
        ("api_key", "1234"),
        ("PASSWORD_DB", "x7-blue-heron"),
        ("local.connection.secrets.0.key_id", "abcd"),
    ],
)
def test_a_value_from_outside_is_a_secret_whatever_its_name(name, value):
    assert is_secret(Source.ENVIRONMENT, name, value)


@pytest.mark.parametrize(
    "value",
    [
        "prod",
        "1",
        "20250301",
        "0.125",
        "Production",
        "2025-03-01 02:00:00",
        "3 days ago",
        "Europe/Berlin",
        "/Users/ana/data",
        "./exports",
        "/data/SalesReport2024Q1",
        "data/raw",
        "lake.duckdb",
        "s3://lake/raw",
        "%Y-%m-%d",
        "True",
    ],
)
def test_a_common_value_is_no_secret(value):
    assert not is_secret(Source.ENVIRONMENT, "SETTING", value)


@pytest.mark.parametrize("name", ["TARGET_SCHEMA", "DB_USER", "sort_key", "GIT_SHA", "c.secrets.0.region"])
def test_a_setting_that_says_where_or_who_is_no_secret(name):
    assert not is_secret(Source.VARIABLE, name, "eu_west_2025")


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("S3_ENDPOINT", "https://store.example:9000"),
        ("SERVICE_ACCOUNT", "etl@shop-eu.iam.example.com"),
        ("ETL_ROLE", "arn:aws:iam::123456789012:role/etl"),
        ("GIT_SHA", "9f8ab71c2d4e5f60718293a4b5c6d7e8f9012a3b"),
    ],
)
def test_an_address_or_a_commit_under_a_fitting_name_is_no_secret(name, value):
    assert not is_secret(Source.ENVIRONMENT, name, value)


def test_the_key_inside_a_document_is_a_secret_on_its_own():
    secrets = knowing(SERVICE_ACCOUNT='{"type": "service_account", "private_key": "heron91xkw"}')
    assert secrets.redacted("service_account has heron91xkw") == "service_account has ***"


@pytest.mark.parametrize(
    "written",
    [KEY, KEY.upper(), KEY.replace("'", "''"), json.dumps(KEY)[1:-1], repr(KEY)[1:-1], quote_plus(KEY)],
)
def test_a_secret_is_found_however_it_is_escaped(written):
    assert knowing(MIXER=KEY).redacted(f"near ({written})") == "near (***)"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("LINE 1: SELECT f('x7-blue-h...", "LINE 1: SELECT f('***..."),
        ("LINE 1: ...ron-of-the-north') AS h", "LINE 1: ...***') AS h"),
        ("LINE 1: ...blue-heron-of...", "LINE 1: ...***..."),
        ('column "x7-blue-heron-of-the" does not exist', 'column "***" does not exist'),
        ("Waiting... the heron is blue", "Waiting... the heron is blue"),
    ],
)
def test_a_secret_that_an_engine_cut_short_is_found(text, expected):
    assert knowing(MIXER="x7-blue-heron-of-the-north").redacted(text) == expected


def test_a_short_password_is_replaced_only_as_a_word():
    assert knowing(PASSWORD="cafe").redacted("cafe in plan 01cafe9b") == "*** in plan 01cafe9b"


def test_the_password_inside_a_url_is_a_secret_on_its_own():
    secrets = knowing(DATABASE="postgres://ana:p%40ss-77@db/shop")
    assert secrets.redacted("ana cannot log in to shop with p@ss-77") == "ana cannot log in to shop with ***"


def test_what_the_project_spells_out_stays_unless_it_is_a_credential():
    secrets = knowing(A="shop_eu", B="in_progress", API_KEY="k-12345678")
    secrets.allow_names(["shop_eu_sales"])
    secrets.allow_queries("SELECT 'in_progress', 'k-12345678'")
    assert secrets.redacted("shop_eu in_progress k-12345678") == "shop_eu in_progress ***"
