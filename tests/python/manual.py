"""The README and docs/, for the tests that follow them."""

import re
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


class Example(NamedTuple):
    page: str
    language: str
    code: str


EXAMPLES = [
    Example(page.name, language, code)
    for page in PAGES
    for language, code in re.findall(r"^```(\w*)\n(.*?)^```", page.read_text(), re.S | re.M)
]


def example(page, language, part=""):
    """The code of the page's one example in this language that contains `part`."""
    (code,) = [one.code for one in EXAMPLES if one[:2] == (page, language) and part in one.code]
    return code
