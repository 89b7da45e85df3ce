"""What would disturb timings."""

import statistics
import time
from collections.abc import Iterator
from pathlib import Path

import psutil

from compilewatch.health.finding import Finding

_MOST_BUSY_PERCENT = 10
_MOST_STEAL_PERCENT = 5
_MOST_SPREAD = 0.05


def check_noise() -> Iterator[Finding]:
    shares = psutil.cpu_times_percent(1)
    busy, steal = shares.user + shares.nice + shares.system, getattr(shares, "steal", 0)
    seen = f"other processes take {busy:.0f}% of the CPUs"
    yield _judged(busy <= _MOST_BUSY_PERCENT, seen, "End them, or run when they do not. `top` names them.")
    seen = f"the hypervisor takes {steal:.0f}% of the CPUs"
    yield _judged(steal <= _MOST_STEAL_PERCENT, seen, "Use a machine with dedicated cores.")

    low, middle, high = statistics.quantiles([_time_a_loop() for _ in range(60)], n=4)
    spread = (high - low) / middle
    seen = f"a fixed loop's time varies by {spread:.1%} (interquartile range)"
    yield _judged(spread <= _MOST_SPREAD, seen, "Raise timing.budget, so that more processes are timed.")

    files = Path("/sys/devices/system/cpu").glob("cpu*/cpufreq/scaling_governor")
    if governors := {path.read_text().strip() for path in files}:
        seen = f"the CPU's governor is {', '.join(sorted(governors))}"
        yield _judged(governors == {"performance"}, seen, "sudo cpupower frequency-set --governor performance")


def _judged(is_fine: bool, seen: str, fix: str) -> Finding:
    return Finding("ok", seen) if is_fine else Finding("warning", seen, fix)


def _time_a_loop() -> float:
    start = time.perf_counter()
    sum(range(500_000))
    return time.perf_counter() - start
