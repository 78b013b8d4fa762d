"""Run a command, then print its wall time and the peak memory of all its processes together.

    python benchmarks/footprint.py laborlens demo

Memory is the sum of proportional set sizes, so a page that Ray's processes share counts once. Linux only.
"""

import contextlib
import subprocess
import sys
import time

import psutil

SAMPLE_SECONDS = 3


def memory(root: psutil.Process) -> int:
    total = 0
    with contextlib.suppress(psutil.Error):
        for process in [root, *root.children(recursive=True)]:
            with contextlib.suppress(psutil.Error):
                total += process.memory_full_info().pss
    return total


def main() -> int:
    started, peak = time.monotonic(), 0
    command = subprocess.Popen(sys.argv[1:])
    while command.poll() is None:
        peak = max(peak, memory(psutil.Process(command.pid)))
        with contextlib.suppress(subprocess.TimeoutExpired):
            command.wait(SAMPLE_SECONDS)
    print(f"{(time.monotonic() - started) / 60:.1f} minutes, peak memory {peak / 1e9:.2f} GB")
    return command.returncode


if __name__ == "__main__":
    sys.exit(main())
