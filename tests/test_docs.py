"""The docs' commands parse and name real configs, and their links lead somewhere."""

import argparse
import re
import shlex

import pytest

from benchmarks.ablation.__main__ import parse
from mmvid_plugin.cli import build_parser
from mmvid_plugin.zoo.config_files import shipped_configs

from .helpers import ROOT

PAGES = [
    ROOT / "README.md",
    *(p for d in ("docs", "configs", "docker") for p in (ROOT / d).rglob("*.md")),
]


def anchors(page):
    """The names that GitHub gives to a page's headings."""
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.M)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_commands_and_links(page):
    text = page.read_text()
    for command in re.findall(r"^(?:\w+=\S+ )?mmvid (.*)", text, re.M):
        args = build_parser().parse_args(shlex.split(command, comments=True))
        config = getattr(args, "config", None)
        assert config in (None, *shipped_configs()) or config.startswith(("work_dirs/", "my_"))
    for command in re.findall(r"^python -m benchmarks.ablation(.*)", text, re.M):
        assert parse(shlex.split(command)).seeds
    for link, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", text):
        target = page.parent / link if link else page
        assert target.exists(), link
        assert not anchor or anchor in anchors(target), f"{link}#{anchor}"
    for path in re.findall(r"`((?:ops|models)/\w+\.py)`", text):
        assert (ROOT / "mmvid_plugin" / path).exists(), path


def test_every_config_is_in_its_folders_readme():
    for name, path in shipped_configs().items():
        assert name in path.with_name("README.md").read_text()


def commands(parser):
    """The parsers of the commands that do something, such as ``zoo get``."""
    groups = [a for a in parser._actions if isinstance(a, argparse._SubParsersAction)]
    inner = [leaf for group in groups for sub in group.choices.values() for leaf in commands(sub)]
    return inner or [parser]


@pytest.mark.parametrize("command", commands(build_parser()), ids=lambda parser: parser.prog)
def test_every_flag_has_help_and_every_command_an_example(command):
    assert [action.dest for action in command._actions if not action.help] == []
    assert command.prog in (command.epilog or "")


def test_the_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text()
    assert [p.name for p in (ROOT / "docs").glob("*.md") if f"(docs/{p.name})" not in readme] == []
