"""This process's CPU and memory limits, including those of a container or a Slurm job."""

import os
from contextlib import suppress
from pathlib import Path

_OWN_GROUPS, _GROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def memory_bytes() -> int:
    limits = [os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")]
    # In Slurm, 0 means no limit.
    if mebibytes := int(os.environ.get("SLURM_MEM_PER_NODE") or 0):
        limits.append(mebibytes * 2**20)
    for group in _control_groups():
        for file in (f"{group}/memory.max", f"memory/{group}/memory.limit_in_bytes"):
            # Most groups have no such file, or say "max".
            with suppress(OSError, ValueError):
                limits.append(int((_GROUPS / file).read_text()))
    return min(limits)


def _control_groups() -> set[Path]:
    """Return this process's cgroups and their ancestors."""
    lines = _OWN_GROUPS.read_text().splitlines() if _OWN_GROUPS.exists() else []
    cgroups = [Path(line.split(":", 2)[2].lstrip("/")) for line in lines]
    return {group for path in cgroups for group in (path, *path.parents)}
