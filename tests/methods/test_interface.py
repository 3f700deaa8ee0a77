import ast
from pathlib import Path

import antehoc
from antehoc.config import METHODS
from antehoc.methods.registry import BY_NAME

PACKAGE = Path(antehoc.__file__).parent
MODULES = tuple(f"antehoc.methods.{name}" for name in METHODS)


def test_every_method_of_the_options_is_registered():
    assert tuple(BY_NAME) == METHODS


def test_nothing_outside_the_methods_knows_one_by_name():
    others = [file for file in PACKAGE.rglob("*.py") if "methods" not in file.relative_to(PACKAGE).parts]
    knowing = {
        file.name
        for file in others
        for node in ast.walk(ast.parse(file.read_text(encoding="utf-8")))
        if (isinstance(node, ast.Constant) and node.value in METHODS)
        or (isinstance(node, ast.ImportFrom) and node.module.startswith(MODULES))
    }
    assert knowing == {"config.py"}
