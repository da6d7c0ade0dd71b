"""The half of the import contract that import-linter cannot state: a folder's private names."""

import ast
from collections import defaultdict
from pathlib import Path

ROOT = Path(__file__).parents[1]
SOURCES = [*ROOT.glob("twinopt/**/*.py"), *ROOT.glob("formulations/**/*.py")]


def folder_of(path):
    parts = path.relative_to(ROOT).parts
    return parts[0] if parts[0] == "formulations" else parts[1]


def is_private(name):
    of_named_tuples = ("_asdict", "_fields", "_replace")  # which are public
    return name.startswith("_") and not name.endswith("_") and name not in of_named_tuples


def private_names(tree):
    """Those that the file binds, and those that it imports or reads from an object."""
    bound, used = set(), set()
    for node in ast.walk(tree):
        match node:
            case ast.FunctionDef(name) | ast.ClassDef(name) | ast.Name(name, ast.Store()):
                bound.add(name)
            case ast.Attribute(_, name, context):
                (bound if isinstance(context, ast.Store) else used).add(name)
            case ast.ImportFrom(module, aliases) if module.startswith("twinopt"):
                used.update(alias.name for alias in aliases)
    return set(filter(is_private, bound)), set(filter(is_private, used))


def test_no_folder_uses_a_private_name_of_another():
    owners, users = defaultdict(set), defaultdict(set)
    for path in SOURCES:
        bound, used = private_names(ast.parse(path.read_text()))
        for name in bound:
            owners[name].add(folder_of(path))
        for name in used:
            users[name].add(folder_of(path))
    assert len(owners) > 100
    assert {
        name: users[name] - folders for name, folders in owners.items() if users[name] - folders
    } == {}
