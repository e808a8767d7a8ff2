import re
from pathlib import Path

import pytest

from catalift.cli.settings import Settings
from tests.docs import reference
from tests.support import catalift

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def test_the_command_reference_is_current():
    assert reference.PAGE.read_text() == reference.page(), "Run: python -m tests.docs.reference"


def test_every_setting_is_documented():
    text = (ROOT / "docs/settings.md").read_text()
    assert [name for name in Settings.__struct_fields__ if f"`{name}`" not in text] == []


def test_the_readme_lists_every_page():
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in PAGES[0].read_text()] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text())
    assert [link for link in links if not (page.parent / link).exists()] == []


def test_the_python_example_runs_on_the_demo(estate, capsys):
    catalift("demo")
    example = re.search(r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text(), re.S)[1]
    exec(example, {})
    assert "sales.orders point" in capsys.readouterr().out
