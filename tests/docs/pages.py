"""The manual's pages, and their examples."""

import re

from tests.commands.processes import CHECKOUT

PAGES = [CHECKOUT / "README.md", *sorted((CHECKOUT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (CHECKOUT / page).read_text(), re.DOTALL | re.MULTILINE)


def all_blocks(language):
    return [block for page in PAGES for block in blocks(page, language)]
