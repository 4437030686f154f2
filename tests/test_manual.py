"""The manual's examples run, its links lead somewhere, and its reference is complete."""

import re
from pathlib import Path

import pytest
from hand_made import run_python

from afjit.base.settings import settings
from afjit.cli import main

ROOT = Path(__file__).parent.parent
PAGES = [*sorted(ROOT.glob("*.md")), *sorted((ROOT / "docs").glob("*.md"))]
REFERENCE = (ROOT / "docs" / "reference.md").read_text()
# The examples of this page start a cluster on data larger than memory; test_dask.py covers them.
EXAMPLES = {
    page.name: re.findall(r"```python\n(.*?)```", page.read_text(), re.DOTALL)
    for page in PAGES
    if page.name != "dask.md"
}


@pytest.mark.parametrize("page", [name for name, blocks in EXAMPLES.items() if blocks])
def test_the_examples_run(page):
    script = "\n".join([*EXAMPLES[page], "print('done')"])
    assert run_python(script, AFJIT_COMPILE=None).endswith("done")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for name, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / name if name else page
        assert target.exists(), name
        assert not anchor or anchor in anchors_of(target), f"{name}#{anchor}"


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def test_the_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text()
    assert not [page.name for page in ROOT.glob("docs/*.md") if f"(docs/{page.name})" not in readme]


def test_the_reference_lists_the_settings_that_exist():
    listed = re.findall(r"^\| `AFJIT_(\w+)` \|", REFERENCE, re.MULTILINE)
    assert {name.lower() for name in listed} == set(settings.as_dict())


@pytest.mark.parametrize("command", ["", "run", "compare", "demo"])
def test_the_reference_lists_every_option(command, capsys):
    with pytest.raises(SystemExit):
        main([*command.split(), "--help"])
    options = set(re.findall(r"--[a-z][a-z-]+", capsys.readouterr().out)) - {"--help"}
    assert options and options <= set(re.findall(r"--[a-z][a-z-]+", REFERENCE))
