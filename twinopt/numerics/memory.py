"""Refuse a job that cannot fit, before it allocates."""

import os
from pathlib import Path

import psutil

from twinopt.errors import TooLargeError

_NOT_WORTH_ASKING = 2**26
_MEMBERSHIP, _CGROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")


def _cgroup_limits() -> list[int]:
    """The caps of this process's cgroup and of those above it, as Slurm and containers set them."""
    files = []
    for line in _MEMBERSHIP.read_text().splitlines() if _MEMBERSHIP.exists() else ():
        _, controllers, name = line.split(":", 2)
        group = Path(name.lstrip("/"))
        for folder in (group, *group.parents):
            if not controllers:  # version 2
                files.append(_CGROUPS / folder / "memory.max")
            elif "memory" in controllers.split(","):
                files.append(_CGROUPS / "memory" / folder / "memory.limit_in_bytes")
    limits = [file.read_text().strip() for file in files if os.access(file, os.R_OK)]
    return [int(limit) for limit in limits if limit != "max"]


def available_bytes() -> float:
    """What this process may still allocate, under the machine's, its own and its cgroup's caps."""
    process = psutil.Process()
    used = process.memory_info()
    room = [psutil.virtual_memory().available]
    if psutil.LINUX:
        address_space, _ = process.rlimit(psutil.RLIMIT_AS)
        if address_space != psutil.RLIM_INFINITY:
            room.append(address_space - used.vms)
        room += [limit - used.rss for limit in _cgroup_limits()]
    return min(room)


def require(floats: float, job: str, remedy: str) -> None:
    """Raise `TooLargeError` unless there is room for that many float64 numbers."""
    needed = 8 * floats
    if needed > _NOT_WORTH_ASKING and needed > (available := available_bytes()):
        raise TooLargeError(
            f"{job} needs about {needed / 1e9:.1f} GB of memory and {available / 1e9:.1f} GB "
            f"is available. {remedy}"
        )
