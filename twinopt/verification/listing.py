"""A case as code that runs."""

import inspect
import sys
import textwrap
from importlib.machinery import PathFinder
from pathlib import Path
from typing import Any, get_args

import cloudpickle
import numpy as np
import scipy.sparse as sp

from twinopt.data.inputs import Extra
from twinopt.verification.rows import RowCheck
from twinopt.verification.subject import Case, Subject


class _Writer:
    """Writes values as Python source, and keeps the imports that it needs."""

    def __init__(self) -> None:
        self.imports = ["import numpy as np", "import twinopt.verification"]

    def name(self, defined: Any) -> str:
        """A class or a function. One from a notebook or a function is taken to be at hand."""
        name, module = defined.__name__, defined.__module__
        package, path = module.partition(".")[0], getattr(sys.modules.get(module), "__file__", None)
        if module == "__main__" or defined.__qualname__ != name or not path:
            self.imports.append(f"# {name} is as you defined it.")
        elif package == "twinopt" or PathFinder.find_spec(package):
            self.imports.append(f"from {module} import {name}")
        else:
            self.imports += [
                "import importlib, sys",
                f"sys.path.insert(0, {str(Path(path).parent)!r})",
                f"{name} = importlib.import_module({Path(path).stem!r}).{name}",
            ]
        return name

    def __call__(self, value: Any) -> str:
        if sp.issparse(value):
            self.imports.append("import scipy.sparse")
            return f"scipy.sparse.csr_array({self(value.toarray())})"
        if hasattr(value, "columns"):
            self.imports.append("import pandas as pd")
            rows, index = value.to_numpy(object).tolist(), value.index.tolist()
            return f"pd.DataFrame({self(rows)}, {self(index)}, {self(value.columns.tolist())})"
        if isinstance(value, np.ndarray) and value.dtype == object and value.ndim == 1:
            return f"np.fromiter({self(value.tolist())}, object)"
        if isinstance(value, np.ndarray):
            return f"np.array({self(value.tolist())})"
        if isinstance(value, Extra):
            return f"twinopt.Extra({self(value.rows)})"
        if isinstance(value, np.generic):
            return self(value.item())
        if isinstance(value, float) and not np.isfinite(value):
            return str(value).replace("inf", "np.inf").replace("nan", "np.nan")
        if value is None or isinstance(value, str | int | float | range | slice):
            return repr(value)
        if isinstance(value, list):
            return f"[{', '.join(map(self, value))}]"
        if isinstance(value, tuple):
            return f"({', '.join(map(self, value))}{',' * (len(value) == 1)})"
        if isinstance(value, dict):
            return f"{{{', '.join(f'{self(k)}: {self(v)}' for k, v in value.items())}}}"
        if inspect.isfunction(value) and value.__name__.isidentifier():
            return self.name(value)
        return self._constructed(value)

    def _constructed(self, value: Any) -> str:
        parameters = inspect.signature(type(value).__init__).parameters
        names = list(parameters)[1:]
        if not all(hasattr(value, name) for name in names):
            self.imports.append("import pickle")
            return f"pickle.loads({cloudpickle.dumps(value)!r})"
        given = {name: getattr(value, name) for name in names}
        arguments = [
            f"{name}={self(entry)}"
            for name, entry in given.items()
            if repr(entry) != repr(parameters[name].default)
        ]
        return f"{self.name(type(value))}({', '.join(arguments)})"


def listing(subject: Subject, case: Case, check: str) -> str:
    write, data = _Writer(), case.data
    lines = [f"model = {write(subject.configured(case))}"]
    for name, values in data.items():
        line = f"{name} = {write(values)}"
        has_text = "'" in line or '"' in line  # which a line break would cut
        lines += (
            [line]
            if has_text
            else textwrap.wrap(
                line, 96, subsequent_indent="    ", break_long_words=False, break_on_hyphens=False
            )
        )
    if check in get_args(RowCheck):
        arguments = ", ".join(f"{name}={name}" for name in data)
        call = f"check_rows(model, {check!r}, {case.position}, {arguments})"
    else:
        arguments = ", ".join(name if name in ("X", "y") else f"{name}={name}" for name in data)
        lines.append(f"problem = model.problems({arguments})[{case.position}]")
        call = "check_problem(problem)"
    lines += [f"report = twinopt.verification.{call}", "print(report)"]
    return "\n".join([*dict.fromkeys(write.imports), "", *lines])
