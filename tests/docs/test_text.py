"""What can be checked of the manual without a server."""

import re
import shlex

import pytest
from typer.main import get_command

from processors.queries.offline import run_statements
from services.arguments import all_commands
from tests.docs.pages import PAGES, all_blocks

# The functions of this one are installed by tests/expressions/test_plugins.py.
STATEMENTS = [block for block in all_blocks("sql") if "weighted_avg" not in block]
COMMANDS = [
    line
    for block in all_blocks("sh")
    for line in re.findall(r"(?m)^(?:\w+=\S+ )?(?:\.venv/bin/)?headrace ([^#&>|\n]*)", block.replace("\\\n", " "))
]


@pytest.mark.parametrize("epl", STATEMENTS)
def test_a_statement_starts(epl):
    assert list(run_statements(epl.replace("\n\n", ";"), [], 0, None)) == []


@pytest.mark.parametrize("line", COMMANDS)
def test_a_command_has_the_flags_that_are_shown(line):
    command, words = get_command(all_commands()), shlex.split(line)
    while hasattr(command, "commands"):
        command = command.commands[words.pop(0)]
    assert {word for word in words if word.startswith("--")} <= {flag for each in command.params for flag in each.opts}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    text = re.sub(r"(?s)```.*?```|`[^`\n]*`", "", page.read_text())
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", target.read_text())
            assert anchor in [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings], path
