"""The examples in the README and the manual run, and their links lead somewhere."""

import re
from pathlib import Path

import pytest
from hand_made import run_python

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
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
    for target in re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text()):
        assert (page.parent / target).exists(), target
