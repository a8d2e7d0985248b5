"""The key of a step's output: a hash of everything that could change it."""

import hashlib
import json
import os
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

from pydantic_core import to_jsonable_python

LIBRARIES = (
    "chardet",
    "minisom",
    "duckdb",
    "mlxtend",
    "numba",
    "numpy",
    "pandas",
    "plotly",
    "pyarrow",
    "python-calamine",
    "scikit-learn",
    "scipy",
)


def digest(*parts: Any, base: Path | None = None) -> str:
    """Paths count as seen from `base`, so that a project keeps its cache when it is moved."""
    text = json.dumps(to_jsonable_python(parts))
    if base:
        text = text.replace(json.dumps(f"{base}{os.sep}")[:-1], '"./')
    return hashlib.sha256(text.encode()).hexdigest()[:24]


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@cache
def code_digest() -> str:
    """This package's code and templates, and the versions of the libraries that compute for it."""
    package = Path(__file__).parent.parent
    files = sorted(path for path in package.rglob("*") if path.suffix in (".py", ".html", ".css", ".js"))
    return digest([file_digest(path) for path in files], [version(library) for library in LIBRARIES])
