"""A stored result is reused while all that it came from is unchanged, and no longer."""

import importlib
import json
import sys

import pandas as pd
import pytest
from joblib import delayed
from sklearn import config_context, get_config

from twinopt.runs.fingerprint import fingerprint
from twinopt.selection import run_cells

SCRIPT = """
import json, os, time
from functools import cache
from pathlib import Path
from joblib import delayed
from twinopt.selection import run_cells
import clocked, plain

STARTED = time.time()

@cache
def table():
    return int(Path("table.txt").read_text())

calls = {
    "member": lambda: clocked.level(),
    "computed name": lambda: getattr(plain, "le" + "vel"),
    "file": lambda: table(),
    "cached file": lambda: table() + 0,
    "variable": lambda: int(os.environ["LEVEL"]),
}
cells = {name: delayed(call)() for name, call in calls.items()}
outcomes = run_cells(cells, folder="cells", progress=False)
print(json.dumps([[outcome.value, outcome.reused] for outcome in outcomes.values()]))
"""


def test_a_new_process_reuses_all_until_an_edit(start_python, tmp_path):
    def run(level):
        clocked = f"import time\nloaded = time.time()\ndef level(): return {level}"
        (tmp_path / "clocked.py").write_text(clocked)
        (tmp_path / "plain.py").write_text(f"level = {level}")
        (tmp_path / "table.txt").write_text(str(level))
        process = start_python(SCRIPT, LEVEL=str(level), PYTHONDONTWRITEBYTECODE="1")
        return json.load(process.stdout)

    assert run(1) == 5 * [[1, False]]
    assert run(1) == 5 * [[1, True]]
    assert run(2) == 5 * [[2, False]]


@pytest.fixture
def once(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def run(function, *arguments, copies=1):
        cells = dict.fromkeys(range(copies), delayed(function)(*arguments))
        outcome = run_cells(cells, folder="cells", progress=False)[copies - 1]
        return outcome.value, outcome.reused

    yield run
    sys.modules.pop("options", None)


def test_a_file_counts_for_each_cell_that_may_have_used_it(once, notebook, tmp_path):
    source = "import functools, pathlib\n@functools.cache\n"
    source += "def f(): return pathlib.Path('a').read_text()"
    results = []
    for text in "xxy":
        (tmp_path / "a").write_text(text)
        results.append(once(notebook(source)["f"], copies=2))
    assert results == [("x", False), ("x", True), ("y", False)]


def test_a_module_imported_by_a_computed_name(once, tmp_path):
    def cell(name):
        return importlib.__dict__["import_" + "module"](name).level

    results = []
    for level in (1, 1, 2):
        (tmp_path / "options.py").write_text(f"level = {level}")
        importlib.invalidate_caches()
        results.append(once(cell, "options"))
        sys.modules.pop("options", None)
    assert results == [(1, False), (1, True), (2, False)]


@pytest.mark.parametrize(
    "body", ["globals()[name]", "eval(name)", "vars(options)[name]", "import_module('options').k"]
)
def test_a_value_changed_in_memory(once, notebook, tmp_path, body):
    (tmp_path / "options.py").write_text("k = 1")
    importlib.invalidate_caches()
    source = "import options\nfrom importlib import import_module\nk = 1\ndef f(name): return "
    names = notebook(source + body)
    assert [once(names["f"], "k") for _ in range(2)] == [(1, False), (1, True)]
    names["options"].k = names["k"] = 2
    assert once(names["f"], "k") == (2, False)


def test_scikit_learns_configuration_counts(once):
    once(get_config)
    with config_context(transform_output="pandas"):
        assert once(get_config)[0]["transform_output"] == "pandas"


def test_tables_that_hash_alike_are_told_apart():
    values = [[1, "a"], ["1", "a"], [[1], "a"]]
    values += [
        pd.Categorical(["a", "b"], order, ordered=True) for order in (["a", "b"], ["b", "a"])
    ]
    assert len({fingerprint(pd.DataFrame({"x": value})) for value in values}) == len(values)
