import pickle
import sys

import cloudpickle
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from twinopt.runs.fingerprint import fingerprint

# Each source defines `subject`, whose behaviour depends on VALUE by another route.
ROUTES = {
    "constant": "def subject(): return VALUE",
    "global": "k = VALUE\ndef subject(): return k",
    "default": "def subject(k=VALUE): return k",
    "closure": "subject = (lambda k: lambda: k)(VALUE)",
    "comprehension": "def f(): return VALUE\ndef subject(): return [f() for _ in 'ab']",
    "recursion": "def f(): return subject() + VALUE\ndef subject(): return f()",
    "base": "class A:\n def f(self): return VALUE\nclass subject(A): pass",
    "attribute": "class subject:\n k = VALUE",
    "property": "class subject:\n @property\n def k(self): return VALUE",
    "static": "class subject:\n @staticmethod\n def k(): return VALUE",
    "method": "class A:\n def f(self): return VALUE\nsubject = A().f",
    "dataclass": "import dataclasses\n@dataclasses.dataclass\nclass subject:\n k: int = VALUE",
    "cache": "import functools\n@functools.cache\ndef subject(): return VALUE",
    "partial": "import functools\nsubject = functools.partial(lambda k: k + VALUE, 0)",
    "decorator": "import contextlib\n@contextlib.contextmanager\ndef subject(): yield VALUE",
    "jit": "import numba\n@numba.njit\ndef subject(): return VALUE",
    "kernel": "from sklearn.svm import SVC\nsubject = SVC(kernel=lambda a, b: VALUE * a @ b.T)",
}


@pytest.mark.parametrize("source", ROUTES.values(), ids=ROUTES)
def test_code_is_followed(notebook, source):
    one, same, other = (notebook(source.replace("VALUE", value))["subject"] for value in "112")
    assert fingerprint(one) == fingerprint(same) != fingerprint(other)


@pytest.mark.parametrize(
    "source",
    [
        "import helpers\ndef subject(): return helpers.f()",
        "def subject():\n from helpers import f\n return f()",
    ],
)
def test_a_users_module_is_followed(notebook, source, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    digests = []
    for body in ("def f(): return 1", "def f(): return 1  # again", "def f(): return 2"):
        (tmp_path / "helpers.py").write_text(body)
        digests.append(fingerprint(notebook(source)["subject"]))
        del sys.modules["helpers"]
    assert digests[0] == digests[1] != digests[2]


def test_unrelated_globals_and_pickling_do_not_count(notebook):
    cell = notebook("C = 1\nclass Model:\n def f(self): return self.C")
    before = fingerprint(cell["Model"]())
    cell["C"] = 2
    cloudpickle.dumps(cell["Model"]())
    assert fingerprint(cell["Model"]()) == before


def test_data_is_known_by_its_contents():
    X = np.eye(3)
    values = [X, 2 * X, X.ravel(), X.astype("f4"), X.astype(str).astype(object), 1, 1.0, "1", True]
    values += [pd.DataFrame(X), pd.DataFrame(2 * X), pd.DataFrame(X, columns=[*"abc"]), {"a", "b"}]
    values += [sparse.csr_array(X), sparse.csr_array(X[::-1]), np.exp, np.log, [[1], 2], [1, [2]]]
    digests = [fingerprint(value) for value in values]
    assert len(set(digests)) == len(values)
    assert digests == [fingerprint(pickle.loads(pickle.dumps(value))) for value in values]
