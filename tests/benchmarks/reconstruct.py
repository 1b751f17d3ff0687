"""Times photo to textured mesh at the default grid, masking included: `reconstruct.py [PHOTO...]`.

Exits with 1 if a warm run is over the target. Linux and macOS only.
"""

import resource
import subprocess
import sys
import tempfile
import time
from itertools import pairwise
from pathlib import Path

import bodycast
from bodycast.demo import PHOTO

CPU_SECONDS, GIGABYTES = 16, 3


def peak_gigabytes(who):
    return resource.getrusage(who).ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9


def cold(photo, output):
    start = time.perf_counter()
    command = [sys.executable, "-m", "bodycast", "reconstruct", photo, "-o", output, "--device", "cpu"]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    wall, peak = time.perf_counter() - start, peak_gigabytes(resource.RUSAGE_CHILDREN)
    print(f"cold command: {usage.ru_utime + usage.ru_stime:.1f} CPU s, {wall:.1f} s, {peak:.2f} GB")


def warm(photo, output):
    marks, start = {}, time.perf_counter()
    bodycast.reconstruct(
        photo, output, device="cpu", progress=lambda stage, _: marks.setdefault(stage, time.process_time())
    )
    total = max(marks.values()) - min(marks.values())
    print(f"warm {Path(photo).name}: {total:.1f} CPU s, {time.perf_counter() - start:.1f} s")
    print(
        "   ", ", ".join(f"{stage} {end - begin:.1f}" for (stage, begin), (_, end) in pairwise(marks.items()))
    )
    return total


def main(photos):
    with tempfile.TemporaryDirectory() as folder:
        output = Path(folder, "person.glb")
        cold(photos[0], output)
        bodycast.reconstruct(PHOTO, device="cpu")
        worst = max(warm(photo, output) for photo in photos)
    peak = peak_gigabytes(resource.RUSAGE_SELF)
    print(f"worst {worst:.1f} CPU s (target {CPU_SECONDS}), peak {peak:.2f} GB (target {GIGABYTES})")
    return int(worst > CPU_SECONDS or peak > GIGABYTES)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:] or [PHOTO]))
