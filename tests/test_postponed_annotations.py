from __future__ import annotations

import subprocess
import sys
from typing import TYPE_CHECKING

import pytest
from sklearn.datasets import make_moons

from twinopt.data.parameters import second_sides
from twinopt.formulations import TBSVM

if TYPE_CHECKING:
    from typing import ClassVar

    import numpy.typing as npt

    from twinopt import Positive

X, y = make_moons(40, noise=0.2, random_state=0)
SCRIPT = """
from __future__ import annotations
import pickle, subprocess, sys, cloudpickle
from typing import Annotated
from twinopt import Range
from twinopt.formulations import TBSVM

Share = Annotated[float, Range(0, 1)]

class Mine(TBSVM):
    share: Share = 0.5

WORKER = "import pickle, sys; pickle.load(sys.stdin.buffer).fit([[0], [1]], [0, 1])"
if __name__ == "__main__":
    subprocess.run([sys.executable, "-c", WORKER], input=cloudpickle.dumps(Mine(share=2)))
"""


def test_names_of_the_enclosing_function():
    from typing import Annotated

    from twinopt import Range

    most = 3

    class Local(TBSVM):
        level: Annotated[float, Range(0, most)] = 1.0

    assert Local(level=2).fit(X, y).certificate_.ok
    with pytest.raises(ValueError, match=r"level of Local must be a number in \(0, 3\)"):
        Local(level=4).fit(X, y)


def test_names_that_are_imported_for_type_checking_or_defined_later():
    class Typed(TBSVM):
        size: Positive = 1.0
        offsets: npt.NDArray[float] | None = None
        offsets2: npt.NDArray[float] | None = None
        count: Later = 1
        note: ClassVar[str] = "not a parameter"

    assert Typed(offsets=X[0]).fit(X, y).certificate_.ok
    assert "offsets2" in second_sides(Typed)
    assert "note" not in Typed().get_params()
    for name, value in {"size": -1, "count": 0.5}.items():
        with pytest.raises(ValueError, match=f"{name} of Typed must be"):
            Typed(**{name: value}).fit(X, y)


Later = int


def test_a_class_from_exec():
    exec(SCRIPT, names := {"__name__": "nowhere"})
    assert names["Mine"](share=0.2).fit(X, y).certificate_.ok
    with pytest.raises(ValueError, match="share of Mine must be"):
        names["Mine"](share=2).fit(X, y)


def test_a_script_s_class_in_another_process():
    run = subprocess.run([sys.executable, "-c", SCRIPT], capture_output=True, text=True)
    assert "share of Mine must be a number in (0, 1)" in run.stderr
