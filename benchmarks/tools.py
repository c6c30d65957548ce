"""What the benchmarks share: timing, tables, and putting a table into the docs."""

import re
import subprocess
import sys
import time
from pathlib import Path

DOCS = Path(__file__).resolve().parents[1] / "docs"


def seconds(call, budget=0.5):
    """The best of at least two runs, and of as many as fit in the budget. A very slow call runs once."""
    times = []
    while not times or (len(times) < 2 and times[0] < 20) or sum(times) < budget:
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return min(times)


def duration(value):
    return f"{value:.3g} s" if value >= 1 else f"{1e3 * value:.3g} ms"


def in_process(code):
    """Run code in a fresh interpreter. Returns what it prints, and its peak memory in MB."""
    peak = "\nprint(next(int(l.split()[1]) for l in open('/proc/self/status') if l.startswith('VmHWM')))"
    done = subprocess.run([sys.executable, "-c", code + peak], stdout=subprocess.PIPE, text=True, check=True)
    *printed, kilobytes = done.stdout.split()
    return printed, int(kilobytes) * 1024 / 1e6


def publish(name, headings, rows):
    """Print a table. With --write, also put it between its two markers in the docs."""
    lines = [headings, ["---"] * len(headings), *rows]
    table = "\n".join("| " + " | ".join(map(str, line)) + " |" for line in lines)
    print(f"\n{name}\n{table}", flush=True)
    if "--write" in sys.argv:
        marked = re.compile(rf"(<!-- {name} -->\n).*?(<!-- end -->)", re.DOTALL)
        (page,) = (page for page in DOCS.glob("*.md") if marked.search(page.read_text("utf-8")))
        page.write_text(marked.sub(lambda match: f"{match[1]}{table}\n{match[2]}", page.read_text("utf-8")), "utf-8")


def main(*parts):
    """Run the parts named on the command line, or all of them."""
    known = {part.__name__: part for part in parts}
    for name in [word for word in sys.argv[1:] if word != "--write"] or known:
        if name not in known:
            sys.exit(f"Choose from: {', '.join(known)}")
        known[name]()
