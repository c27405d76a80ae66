import json
import re
from html.parser import HTMLParser
from importlib.resources import files

import pytest

from planner.documents.comparison import ComparedModel, CompareReport
from planner.documents.lineage import ImpactReport
from planner.html_report import assets, html
from tests.output import samples

HOSTILE = [
    "</script><script>alert(1)</script>",
    "<!--<script>",
    '"><img src=x onerror=alert(1)>',
    "' onfocus='alert(1)",
    "</title></style></pre></td><u>",
    "{{ 7 * 7 }}{% raw %}",
    "javascript:alert(1)&column=x#y",
]
FIXED = {"kind", "status", "category", "action", "change", "dependence", "question", "rule", "unit", "start"}
DATED = {"intervals", "carried", "reused", "stock_intervals", "compared"}


class Parsed(HTMLParser):
    def __init__(self, page):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(page)
        self.data = json.loads(
            re.search(r'<script id="nodes" type="application/json">(.*?)</script>', page, re.S)[1]
        )

    def handle_starttag(self, tag, attrs):
        self.tags.append((tag, dict(attrs)))

    def handle_data(self, data):
        self.text += data

    def values(self, name):
        return [attributes[name] for _, attributes in self.tags if name in attributes]


def with_suffix(value, suffix, key=None):
    """Every free text of a document, lengthened."""
    if isinstance(value, dict):
        return {name: with_suffix(item, suffix, name) for name, item in value.items()}
    if isinstance(value, list):
        return [with_suffix(item, suffix, key) for item in value]
    return value + suffix if isinstance(value, str) and key not in FIXED | DATED else value


@pytest.mark.parametrize("text", HOSTILE)
@pytest.mark.parametrize("kind", ["plan", "apply", "impact", "compare"])
def test_no_text_of_a_report_can_add_an_element_or_an_attribute(reports, kind, text):
    def structure(suffix):
        report = reports[kind]
        page = Parsed(html(type(report).model_validate(with_suffix(report.model_dump(mode="json"), suffix))))
        assert all(target.startswith("#") for target in page.values("href"))
        assert page.data["models"][0]["name"].endswith(suffix)
        return {(tag, name) for tag, attributes in page.tags for name in ("", *attributes)}, page

    (harmless, _), (hostile, page) = structure("x --x"), structure(text)
    assert hostile <= harmless
    assert [tag for tag, _ in page.tags].count("script") == 2
    assert text in page.text


@pytest.mark.parametrize("kind", ["plan", "apply", "impact", "compare"])
def test_a_page_names_no_address_and_its_links_lead_somewhere(reports, kind):
    page = Parsed(html(reports[kind]))
    ids = page.values("id")
    assert len(ids) == len(set(ids))
    assert not page.values("src") + page.values("style")
    assert page.values("content")[0].startswith("default-src 'none';")
    targets = [target[1:] for target in page.values("href") if not target.startswith("#model=")]
    targets += [anchor for model in page.data["models"] for anchor, _ in model["sections"]]
    assert set(targets) <= set(ids)


@pytest.mark.parametrize(
    ("figures", "flags"),
    [({"lost": 2}, ["keys lost"]), ({"new_duplicate_keys": 1}, ["duplicate keys"]), ({"added": 2}, [])],
)
def test_lost_and_duplicate_keys_are_flagged_in_the_summary(figures, flags):
    model = ComparedModel(name="w.m", status="different", key=["id"], **figures)
    page = html(CompareReport(environment="dev", models=[model]))
    assert [flag for flag in ("keys lost", "duplicate keys") if f">{flag}</span>" in page] == flags


def test_direction_marks_and_escapes_are_spelled_out():
    text = "a\u202eb\x1b\ud800"
    entry = samples.edited().model_copy(
        update={"name": text, "old_sql": "SELECT 1", "new_sql": f"SELECT '{text}'"}
    )
    page = html(samples.plan(entry))
    assert r"'a\u202eb\x1b\ud800'" in Parsed(page).text
    assert Parsed(page).data["models"][0]["name"] == r"a\u202eb\x1b\ud800"
    assert "\u202e" not in page.encode().decode()


@pytest.mark.parametrize(
    "report", [samples.plan(), ImpactReport(question="unread"), CompareReport(environment="dev")]
)
def test_an_empty_report_has_a_headline_and_no_graph(report):
    page = Parsed(html(report))
    assert "h1" in dict(page.tags)
    assert "graph" not in page.values("id")


def test_a_plan_says_all_that_needs_attention():
    decision = {
        "model": "shop.items",
        "kind": "forward_only",
        "reason": "Too dear",
        "by": "ci",
        "at": "2024-02-01T00:00:00Z",
    }
    due = {"name": "shop.items", "intervals": [("2025-01-01", "2025-01-02")]}
    report = samples.mixed()
    report = report.model_validate(
        report.model_dump() | {"decisions": [decision], "came_due": [due], "refusals": [samples.FINDING]}
    )
    text = Parsed(html(report)).text
    expected = [
        "cannot be applied",
        "models/orders.sql:9",
        "leave stale data",
        "@pick",
        "prod is 2 days behind",
        "Too dear",
        "2025-01-01 to 2025-01-02",
        "not_null, unique_values",
    ]
    assert [part for part in expected if part not in text] == []


def test_the_same_report_gives_the_same_page_with_the_layout_librarys_notice():
    report = samples.large(fan_out=3, size=60)
    assert html(report) == html(report)
    assert "Permission is hereby granted" in html(report)


@pytest.mark.parametrize(("folder", "names"), [("script", assets.SCRIPTS), ("style", assets.STYLES)])
def test_every_script_and_style_file_is_in_the_page(folder, names):
    assert {file.name.partition(".")[0] for file in (files("planner.html_report") / folder).iterdir()} == set(
        names
    )
    assert not re.search(r"</(script|style)|<!--|innerHTML", assets.script() + assets.style())
