"""How much memory this process may still use."""

import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil

MEMBERSHIP = Path("/proc/self/cgroup")
CGROUPS = Path("/sys/fs/cgroup")


class Controller(NamedTuple):
    """Where one version of Linux's control groups keeps its figures."""

    mount: str
    limit: str
    usage: str
    file_cache: tuple[str, ...]  # in memory.stat; it counts as usage, but the kernel gives it up when asked


VERSION_1 = Controller(
    "memory", "memory.limit_in_bytes", "memory.usage_in_bytes", ("total_active_file", "total_inactive_file")
)
VERSION_2 = Controller("", "memory.max", "memory.current", ("active_file", "inactive_file"))


def available() -> int:
    """In bytes: the least that the machine, the process's control groups and `ulimit -v` leave. Swap is not counted."""
    amounts = [psutil.virtual_memory().available]
    if sys.platform == "linux":
        amounts.extend(_left_in_control_groups())
        process = psutil.Process()
        address_space, _ = process.rlimit(psutil.RLIMIT_AS)
        if address_space != psutil.RLIM_INFINITY:
            amounts.append(address_space - process.memory_info().vms)
    return max(min(amounts), 0)


def _left_in_control_groups() -> Iterator[int]:
    """Containers and systemd limit memory this way, which psutil does not see."""
    for controller, folder in _control_groups():
        with suppress(OSError, ValueError):  # a group out of a container's sight, or with the limit "max"
            limit = int((folder / controller.limit).read_text())
            usage = int((folder / controller.usage).read_text())
            statistics = dict(line.split() for line in (folder / "memory.stat").read_text().splitlines())
            file_cache = sum(int(statistics.get(name, 0)) for name in controller.file_cache)
            yield limit - usage + file_cache


def _control_groups() -> Iterator[tuple[Controller, Path]]:
    """The process's group and those above it, since the limits of all apply."""
    if not MEMBERSHIP.exists():
        return
    for line in MEMBERSHIP.read_text().splitlines():
        _, controllers, name = line.split(":", 2)
        if controllers not in ("", "memory"):
            continue
        controller = VERSION_1 if controllers else VERSION_2
        group = Path(name.lstrip("/"))
        for level in (group, *group.parents):
            yield controller, CGROUPS / controller.mount / level
