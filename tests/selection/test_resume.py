import json
import os

import numpy as np
import pandas as pd
import pytest
from joblib import delayed

from twinopt.runs import fingerprint
from twinopt.selection import CellFailedWarning, compare, run_cells

MODEL = """
import os, sys, threading
from sklearn.svm import SVC

def shrink(X):
    return X / 2

class Model(SVC):
    def fit(self, X, y):
        with open("fits", "a") as file:
            file.write("x")
        if os.path.exists("stall") and os.path.getsize("fits") == 4:
            print("stalled", flush=True)
            threading.Event().wait()
        return super().fit(shrink(X), y)
"""
RUN = """
from sklearn.datasets import load_iris
from twinopt.selection import compare

compare({"m": Model()}, {"iris": load_iris(return_X_y=True)}, cv=5, folder="cells", progress=False)
"""


@pytest.fixture
def count_fits(tmp_path, monkeypatch, datasets):
    """Compare in the test's folder; return how many fits that took, and the result."""
    monkeypatch.chdir(tmp_path)

    def run(model, data=datasets["iris"], name="m", **options):
        (tmp_path / "fits").write_text("")
        options = {"cv": 5, "folder": "cells", "progress": False} | options
        result = compare({name: model}, {"iris": data}, **options)
        return len((tmp_path / "fits").read_text()), result

    return run


def test_a_killed_comparison_resumes_without_refitting(
    start_python, notebook, count_fits, tmp_path
):
    (tmp_path / "stall").touch()
    process = start_python(MODEL + RUN)
    assert process.stdout.readline() == "stalled\n"
    process.kill()
    process.wait()
    (tmp_path / "stall").unlink()

    resumed = start_python(MODEL + RUN)
    assert resumed.wait() == 0
    assert len((tmp_path / "fits").read_text()) == 4 + 2  # Three of five folds had finished.
    records = [json.loads(path.read_text()) for path in (tmp_path / "cells").glob("*.json")]
    scores = [record["value"][0]["score"] for record in sorted(records, key=lambda r: r["name"])]
    _, uninterrupted = count_fits(notebook(MODEL)["Model"](), folder=None)
    assert scores == uninterrupted.folds["accuracy"].tolist()


def test_only_what_changed_is_refitted(notebook, count_fits, datasets, monkeypatch):
    model = notebook(MODEL)["Model"]
    fits, first = count_fits(model())
    assert fits == 5
    fits, again = count_fits(notebook("\n# Moved down.\n" + MODEL)["Model"]())
    assert fits == 0
    pd.testing.assert_frame_equal(again.folds, first.folds)
    assert count_fits(model(), name="renamed")[0] == 0

    X, y = datasets["iris"]
    nudged = X.copy()
    nudged[70, 2] += 1e-9
    assert count_fits(model(), (nudged, y))[0] == 5
    assert count_fits(model(C=2))[0] == 5
    assert count_fits(model(), scale=False)[0] == 5
    assert count_fits(model(), random_state=1)[0] == 5
    assert count_fits(notebook(MODEL.replace("X / 2", "X / 3"))["Model"]())[0] == 5
    monkeypatch.setattr(fingerprint, "version", lambda name: "99" if name == "twinopt" else "1")
    assert count_fits(model())[0] == 5


@pytest.mark.parametrize("damage", ['{"format": 1, "val', "[]", '{"format": 2, "value": 0}'])
def test_an_unreadable_record_is_recomputed(tmp_path, damage):
    cells = {"sum": delayed(np.add)([1, 2], 1)}
    run_cells(cells, folder=tmp_path, progress=False)
    (path,) = tmp_path.iterdir()
    assert json.loads(path.read_text()).keys() == {"format", "name", "seconds", "value", "files"}
    path.write_text(damage)
    outcome = run_cells(cells, folder=tmp_path, progress=False)["sum"]
    assert (outcome.value, outcome.reused) == ([2, 3], False)


def test_equal_calls_are_kept_apart(tmp_path):
    cells = {repeat: delayed(abs)(-1) for repeat in range(3)}
    run_cells(cells, folder=tmp_path, progress=False)
    assert len(list(tmp_path.iterdir())) == 3


def test_failures_are_reported_and_not_stored(tmp_path, capsys):
    cells = {"[/bad]": delayed(divmod)(1, 0), "set": delayed(set)(), "good": delayed(divmod)(7, 2)}
    with pytest.warns(CellFailedWarning, match="2 of 3 cells failed.*ZeroDivisionError"):
        outcomes = run_cells(cells, folder=tmp_path)
    assert outcomes["good"].value == [3, 1]
    assert "must return JSON data" in outcomes["set"].error
    assert len(list(tmp_path.iterdir())) == 1
    shown = capsys.readouterr().err
    assert "[/bad] failed" in shown
    assert "3/3" in shown


def test_a_cell_that_crashes_its_worker_does_not_end_the_run():
    cells = {"crash": delayed(os._exit)(1), "good": delayed(abs)(-1)}
    with pytest.warns(CellFailedWarning, match="1 of 2 cells failed.*'crash': its worker died"):
        outcomes = run_cells(cells, n_jobs=2, progress=False)
    assert outcomes["good"].value == 1


def test_a_cell_must_be_a_delayed_call():
    with pytest.raises(TypeError, match=r"Cell 'a' must be written joblib\.delayed"):
        run_cells({"a": abs})
