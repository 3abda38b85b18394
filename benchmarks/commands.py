"""Each command as users run it, on a small input and on one ten times as large."""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from geoseg_ros.bags.reader import Bag

METRES, FRAMES = 100, 30  # of the small drive, and of the small labelled folder


class Cost(NamedTuple):
    seconds: float
    megabytes: float

    def __str__(self) -> str:
        return f"{self.seconds:.{1 if self.seconds > 1 else 2}f} s, {self.megabytes:.0f} MB"


def geoseg(*arguments: object, **environment: str) -> Cost:
    """The memory is the process's own peak, which `wait4` would confuse with its parent's."""
    start, peak = time.perf_counter(), ["VmHWM: 0"]
    process = subprocess.Popen(
        [sys.executable, "-m", "geoseg_ros", *map(str, arguments)],
        stdout=subprocess.DEVNULL,
        env=os.environ | environment,
    )
    while not os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOHANG | os.WNOWAIT):
        peak = [
            line for line in Path(f"/proc/{process.pid}/status").read_text().splitlines() if "VmHWM" in line
        ] or peak
        time.sleep(0.01)
    if process.wait():
        raise SystemExit(f"geoseg {arguments} failed")
    return Cost(time.perf_counter() - start, int(peak[0].split()[1]) / 1000)


def costs(folder: Path, times: int, quick: bool) -> dict[str, object]:
    street, labelled, out = folder / "street", folder / "labelled", folder / "out"
    figures: dict[str, object] = {}
    figures["simulate"] = geoseg("simulate", "-o", street, "--seed", 78, "--rate", 30, "--length", METRES * times)
    stamps = [record.time for record in Bag(street / "bag").records(["/odom"])]
    seconds = (stamps[-1] - stamps[0]) / 1e9
    figures["replay"] = one = geoseg("replay", street / "bag", "-o", out, "--truth", street / "truth.json")
    figures["- times real time"] = f"{seconds / one.seconds:.1f}, of {seconds:.0f} s"
    report, slots = (out / "report.html").stat(), (out / "slots.json").stat()  # which is written just before
    figures["- of that, the report"] = f"{report.st_mtime - slots.st_mtime:.2f} s, for {report.st_size / 1e6:.1f} MB"
    figures["- two such bags"] = f"{geoseg('replay', *[street / 'bag'] * 2, '-o', folder / 'both').seconds:.1f} s"
    figures["compare"] = geoseg("compare", out, folder / "both/1_street")
    figures["check"] = geoseg("check", street / "bag")
    figures["calibrate"] = geoseg("calibrate", street / "bag", "-o", folder / "mount.yaml")
    figures["frames"] = geoseg("frames", street / "bag", "-o", folder / "frames")
    geoseg("simulate", "-o", labelled, "--seed", 79, "--length", METRES * times, "--labelled", FRAMES * times)
    figures["segment"] = geoseg("segment", labelled / "train/images", "-o", folder / "segmented")
    figures["evaluate"] = geoseg("evaluate", "parking", labelled)
    if not quick:
        figures["train"] = geoseg("train", labelled, "-o", folder / "model.npz")
    shutil.rmtree(folder)
    return figures


def rows(quick: bool = False) -> Iterator[tuple[object, ...]]:
    yield "simulated input", f"{METRES} m at 30 Hz, or {FRAMES} pictures", "ten times that"
    with tempfile.TemporaryDirectory() as scratch:
        yield "`--help`", min(geoseg("--help") for _ in range(3)), ""
        yield "`compile`, with no cache", geoseg("compile", NUMBA_CACHE_DIR=scratch), ""
        small, large = (costs(Path(scratch) / str(times), times, quick) for times in (1, 10))
    yield from ((name if name[0] == "-" else f"`{name}`", small[name], large[name]) for name in small)
