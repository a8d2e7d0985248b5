"""Compiling kernels with Numba, and keeping their machine code between runs.

Numba judges a cached function by its own file alone, although the machine code includes the functions that it calls.
So the cache here is a folder named by the source of all the kernels.
"""

# This package does not import pathlib.
# ruff: noqa: PTH103, PTH111, PTH117, PTH118, PTH120, PTH123, PTH207

import glob
import hashlib
import logging
import os
import shutil
import stat
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache, partial
from typing import Any

import numba
from numba.extending import is_jitted

ALGORITHMS = os.path.dirname(os.path.realpath(__file__))
PACKAGE = os.path.dirname(ALGORITHMS)
BYTECODE = os.path.join(ALGORITHMS, "__pycache__")
VERSIONS_KEPT = 4  # so that a few installs can share a folder without compiling in turn
log = logging.getLogger("rulemill")


def kernel[R](function: Callable[..., R]) -> Callable[..., R]:
    """Compile on first use. The kernel releases the GIL, and divides by zero as NumPy does."""
    jit = partial(numba.njit, function, nogil=True, error_model="numpy")
    folder = _cache_folder()
    if folder is None:
        return jit()
    try:
        with _caching_in(folder):
            dispatcher = jit(cache=True)
    except RuntimeError:  # Numba's answer when it cannot write there
        return jit()
    if is_jitted(dispatcher):  # under NUMBA_DISABLE_JIT it is the plain function
        _survive_full_disk(dispatcher)
    return dispatcher


def kernel_sources() -> dict[str, bytes]:
    """By path, each module in which "@kernel" appears. That includes this one, which holds the compiler's options."""
    sources = {}
    for name in sorted(glob.glob("**/*.py", root_dir=PACKAGE, recursive=True)):
        path = os.path.join(PACKAGE, name)
        with open(path, "rb") as file:
            source = file.read()
        if b"@kernel" in source:
            sources[path] = source
    return sources


def _survive_full_disk(dispatcher: Any) -> None:
    """Numba fails a call whose machine code it cannot save, and has no setting against that."""
    compile_and_save = dispatcher.compile

    def compile_despite_full_disk(signature: Any) -> Any:
        try:
            return compile_and_save(signature)
        except OSError:
            return compile_and_save(signature)  # only the saving failed, so this finds the code in memory

    dispatcher.compile = compile_despite_full_disk


@contextmanager
def _caching_in(folder: str) -> Iterator[None]:
    """Numba reads these settings when a function's cache is enabled. Afterwards they are the user's again."""
    config: Any = numba.config
    users_folder = config.CACHE_DIR
    users_locators = config.CACHE_LOCATOR_CLASSES
    config.CACHE_DIR = folder
    config.CACHE_LOCATOR_CLASSES = "UserProvidedCacheLocator"
    try:
        yield
    finally:
        config.CACHE_DIR = users_folder
        config.CACHE_LOCATOR_CLASSES = users_locators


@cache
def _cache_folder() -> str | None:
    """The folder for this version of the kernels, in the first place that this user can write and no other can."""
    version = hashlib.sha256(b"\0".join(kernel_sources().values())).hexdigest()[:16]
    for place in _places():
        with suppress(OSError):
            os.makedirs(place, mode=0o700, exist_ok=True)
            versions = os.path.join(os.path.realpath(place), "rulemill-kernels")
            os.makedirs(versions, mode=0o700, exist_ok=True)
            if _is_safe(versions):
                folder = os.path.join(versions, version)
                os.makedirs(folder, exist_ok=True)
                os.utime(folder)
                _delete_least_recently_used(versions)
                return folder
    log.warning("Compiled code cannot be kept, so every run compiles it. Set NUMBA_CACHE_DIR to a folder of your own.")
    return None


def _places() -> Iterator[str]:
    """Where the cache may go, in order of preference."""
    config: Any = numba.config
    if config.CACHE_DIR:
        yield config.CACHE_DIR
    yield BYTECODE
    user_cache = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    if os.path.isabs(user_cache):  # without a home, the ~ stays
        yield user_cache


def _is_safe(folder: str) -> bool:
    """Whether no other user can put machine code in a folder, or swap it for another through one above it."""
    if os.name != "posix":
        return True
    if not _is_guarded(folder):
        return False
    parent = os.path.dirname(folder)
    while os.path.commonpath([parent, BYTECODE]) != parent:  # whoever can write there can change rulemill itself
        if not _is_guarded(parent, sticky_will_do=True):
            return False
        parent = os.path.dirname(parent)
    return True


def _is_guarded(folder: str, sticky_will_do: bool = False) -> bool:
    """Whether only this user and root can change a folder's entries.

    In a sticky folder, such as /tmp, others can add entries but cannot replace ours.
    """
    status = os.lstat(folder)
    if stat.S_ISLNK(status.st_mode) or status.st_uid not in (0, os.geteuid()):
        return False
    if sticky_will_do and status.st_mode & stat.S_ISVTX:
        return True
    return not status.st_mode & (stat.S_IWGRP | stat.S_IWOTH)


def _delete_least_recently_used(versions: str) -> None:
    with suppress(FileNotFoundError):  # another process is doing the same
        newest_first = sorted(os.scandir(versions), key=lambda entry: entry.stat().st_mtime, reverse=True)
        for entry in newest_first[VERSIONS_KEPT:]:
            shutil.rmtree(entry.path, ignore_errors=True)
