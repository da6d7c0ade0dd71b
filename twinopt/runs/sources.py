"""Tell installed code from a user's own, and digest the files of either."""

import hashlib
import os
import sys
import sysconfig
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any

PACKAGE = Path(__file__).resolve().parents[1]
_STANDARD = Path(sysconfig.get_path("stdlib")).resolve()
_SITES = {"site-packages", "dist-packages"}  # of any environment on the path
#: Known by their versions alone. Any other package may be a user's, installed again after an edit.
VERSIONED = {"twinopt", "cvxpy", "numpy", "sklearn", "scipy", "pandas", "numba", "joblib"}
MAIN = ("__main__", "__mp_main__")


def file_digest(path: str | Path) -> str | None:
    """None unless it is a regular file that can be read."""
    if not (os.access(path, os.R_OK) and Path(path).is_file()):
        return None
    with Path(path).open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def source_digest(folder: Path) -> list[str | None]:
    return [file_digest(path) for path in sorted(folder.rglob("*.py"))]


_installed_source = cache(source_digest)
_installed_file = cache(file_digest)


@cache
def is_installed(file: str) -> bool:
    path = Path(file).resolve()
    return bool(_SITES & set(path.parts)) or any(map(path.is_relative_to, [PACKAGE, _STANDARD]))


def _file(module: Any) -> str | None:
    """Without running the `__getattr__` of a module that loads lazily."""
    namespace = (
        object.__getattribute__(module, "__dict__") if isinstance(module, ModuleType) else {}
    )
    return file if isinstance(file := namespace.get("__file__"), str) else None


def user_modules() -> list[ModuleType]:
    """Those that are imported, from files, and not installed. The main script is not one."""
    return [
        module
        for name, module in sorted(sys.modules.copy().items())
        if name not in MAIN and (file := _file(module)) and not is_installed(file)
    ]


def release(module: ModuleType | None) -> list[Any]:
    """Identify a module of Python, twinopt or an installed package; nothing for any other."""
    if module is None or module.__name__ in MAIN:
        return []
    name, file = module.__name__.partition(".")[0], _file(module)
    if file is None:
        return [module.__name__] if name in sys.stdlib_module_names else []
    if not ((name in VERSIONED or is_installed(file)) and (source := _installed_file(file))):
        return []
    package = sys.modules.get(name)
    parts: list[Any] = [module.__name__, str(getattr(package, "__version__", "")), source]
    if name not in VERSIONED and name not in sys.stdlib_module_names:
        parts += [_installed_source(Path(folder)) for folder in getattr(package, "__path__", ())]
    return parts
