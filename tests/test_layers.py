"""Imports point one way, along the table in docs/development.md."""

import ast
import re

from helpers import ROOT, python


def imported_parts(path):
    """The top-level modules and folders of the package that a file imports."""
    depth = len(path.relative_to(ROOT / "scripts").parts)
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.ImportFrom) and node.level == depth:
            yield from [node.module.partition(".")[0]] if node.module else (name.name for name in node.names)


def test_nothing_imports_what_comes_after_it():
    table = re.findall(r"^\| (`.*?) \|", (ROOT / "docs/development.md").read_text(), re.MULTILINE)
    order = [name for cell in table for name in re.findall(r"`(\w+)(?:/|\.py)`", cell)]
    backwards = []
    for path in (ROOT / "scripts").rglob("*.py"):
        own = path.relative_to(ROOT / "scripts").parts[0].removesuffix(".py")
        if not own.startswith("__"):
            backwards += [(path.name, part) for part in imported_parts(path) if order.index(part) > order.index(own)]
    assert backwards == []


def test_a_command_loads_no_library_that_it_does_not_use(head_file, tmp_path):
    heavy = {"monai", "ignite", "itk", "SimpleITK", "matplotlib", "scipy.ndimage", "numpy"}
    code = f"import sys, mastiseg.interfaces.cli; mastiseg.interfaces.cli.main(); print('loaded', *{heavy} & sys.modules.keys())"
    shown = python("-c", code, "--help").stdout
    assert "segment" in shown
    assert shown.endswith("loaded\n")
    assert python("-c", code, "segment", head_file, "--output", tmp_path).stdout == "loaded numpy\n"
