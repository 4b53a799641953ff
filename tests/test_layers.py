"""Imports point one way, along the table in docs/development.md."""

import ast
import re

from helpers import ROOT, python

SCRIPTS = ROOT / "scripts"


def imported_paths(path):
    """The files and folders of the package that a file imports from."""
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.ImportFrom) and node.level:
            yield path.parents[node.level - 1].joinpath(*(node.module or node.names[0].name).split("."))


def test_nothing_imports_what_comes_after_it():
    order = re.findall(r"^\| `([\w/]+?)(?:/|\.py)` \|", (ROOT / "docs/development.md").read_text(), re.MULTILINE)

    def place(path):
        name = path.relative_to(SCRIPTS).with_suffix("").as_posix()
        return next(index for index, part in enumerate(order) if f"{name}/".startswith(f"{part}/"))

    files = [path for path in SCRIPTS.rglob("*.py") if not path.name.startswith("__")]
    assert [(path.name, each) for path in files for each in imported_paths(path) if place(each) > place(path)] == []


def test_no_two_files_share_a_name():
    names = [path.name for path in SCRIPTS.rglob("*.py") if path.name != "__init__.py"]
    assert sorted(names) == sorted(set(names))


def test_a_command_loads_no_library_that_it_does_not_use(head_file, tmp_path):
    heavy = {"monai", "ignite", "itk", "SimpleITK", "matplotlib", "scipy.ndimage", "highdicom", "numpy"}
    code = f"import sys, mastiseg.interfaces.cli as cli; cli.main(); print('loaded', *{heavy} & sys.modules.keys())"
    shown = python("-c", code, "--help").stdout
    assert "segment" in shown
    assert shown.endswith("loaded\n")
    assert python("-c", code, "segment", head_file, "--output", tmp_path).stdout == "loaded numpy\n"
