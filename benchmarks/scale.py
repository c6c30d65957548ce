"""Time and memory on large data: scale.py [streams] [growth] [traffic] [--write]

It needs Linux, and 10 GB free in the temporary folder. Memory is the peak resident size of a fresh process.
"""

import pickle
import tempfile
from pathlib import Path

import numpy as np
import polars as pl
from tools import duration, in_process, main, publish

import regband as rb

FOLDER = tempfile.TemporaryDirectory()
HERE = Path(FOLDER.name)


def table(rows, columns=10, clusters=1_000):
    rng = np.random.default_rng(0)
    values = {f"x{j}": rng.normal(j, 1, rows) for j in range(columns - 1)}
    return pl.DataFrame(
        values | {"y": sum(values.values()) + rng.normal(size=rows), "firm": rng.integers(clusters, size=rows)}
    )


def measured(code, before=""):
    start = "import time, polars as pl, regband as rb\nrb.fit\n" + before + "\nstart = time.perf_counter()\n"
    (*_, elapsed), memory = in_process(start + code + "\nprint(time.perf_counter() - start)")
    return float(elapsed), memory


def streams():
    part, formula, cells = table(2_000_000).lazy(), "y ~ . - firm", {}
    for rows in (10**7, 10**8):
        path = HERE / "table.parquet"
        pl.concat([part] * (rows // 2_000_000)).sink_parquet(path)
        read = f"pl.scan_parquet('{path}').select(pl.exclude('firm').sum()).collect(engine='streaming')"
        fit = f"rb.fit({formula!r}, '{path}'"
        jobs = {
            "Polars reads it once": (1, read),
            "Classical": (1, f"{fit}, method='classical').confint()"),
            "Default": (2, f"{fit}).confint()"),
            "1,000 clusters": (3, f"{fit}, cluster='firm').confint()"),
            "Default, one prediction": (4, f"{fit}).predict({ {f'x{j}': j for j in range(9)} })"),
            "Default, report": (7, f"{fit}).report('{HERE / 'report.html'}')"),
            "`regband predict`, file to CSV": (
                5,
                "import regband.cli as c\n"
                f"c.app(['predict', '{path}', {formula!r}, '--new', '{path}', '-o', '/dev/null', '--format', "
                "'csv'], standalone_mode=False)",
            ),
        }
        once = min(measured(read)[0] for _ in range(2))
        for name, (passes, code) in jobs.items():
            elapsed, memory = min(measured(code) for _ in range(1 + (passes < 4)))
            cells.setdefault(name, [name, passes]).extend(
                [duration(elapsed), f"{elapsed / passes / once:.1f}", f"{memory:.0f} MB"]
            )
    publish(
        "streams",
        ["Job", "Passes", "10 million rows", "Reads a pass", "Memory", "100 million rows", "Reads a pass", "Memory"],
        list(cells.values()),
    )
    path.unlink()
    path = HERE / "table.csv"
    pl.concat([part] * 5).sink_csv(path)
    peer = (
        f"pl.scan_csv('{path}').select(polars_ds.lin_reg_report(*[f'x{{j}}' for j in range(9)], target='y', "
        "add_bias=True, std_err='%s')).collect()"
    )
    cells = []
    for method, error in (("classical", "se"), ("robust", "hc3")):
        runs = (
            measured(f"rb.fit({formula!r}, '{path}', method={method!r}).confint()"),
            measured(peer % error, "import polars_ds"),
        )
        cells.append([method, *(f"{duration(elapsed)}, {memory:,.0f} MB" for elapsed, memory in runs)])
    publish("csv", [f"{path.stat().st_size / 1e9:.1f} GB of CSV", "regband", "Polars with polars-ds"], cells)
    path.unlink()


def growth():
    """Memory here is what the fit adds to the table that it is given."""
    jobs = {
        "Rows, 1,000 clusters": [(10**6, 1_000, "cluster='firm'"), (10**7, 1_000, "cluster='firm'")],
        "Rows, 4 clusters": [(10**6, 4, "cluster='firm'"), (10**7, 4, "cluster='firm'")],
        "Rows, in clusters of 10": [(10**5, 10**4, "cluster='firm'"), (10**6, 10**5, "cluster='firm'")],
        "Length of a series": [(10**5, 1, "time='t'"), (10**6, 1, "time='t'")],
        "Rows of a bootstrap": [(10**4, 1, "method='bootstrap'"), (10**5, 1, "method='bootstrap'")],
    }
    cells = []
    for name, sizes in jobs.items():
        cells.append([name])
        for rows, clusters, options in sizes:
            table(rows, 6, clusters).with_row_index("t").write_ipc(HERE / "table.arrow")
            fit = f"rb.fit('y ~ . - firm - t', %s, {options}).confint()"
            before = f"data = pl.read_ipc('{HERE / 'table.arrow'}').rechunk()\n" + fit % "data[:500]"
            (elapsed, memory), (_, idle) = measured(fit % "data", before), measured("", before)
            cells[-1].append(f"{rows:,}: {duration(elapsed)}, {max(memory - idle, 0):.0f} MB")
    publish("growth", ["What grows", "Size", "Ten times the size"], cells)


def traffic():
    """The pickled size of every task that goes to the workers and of every summary that comes back."""
    import cloudpickle
    from distributed import Client, LocalCluster

    class Counting(Client):
        sent = received = 0

        def submit(self, task, *arguments, **options):
            future = super().submit(task, *arguments, **options)
            self.sent += len(cloudpickle.dumps(task))
            self.received += len(pickle.dumps(future.result()))
            return future

    local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "worker_dashboard_address": "127.0.0.1:0"}
    cells = []
    with LocalCluster(n_workers=2, threads_per_worker=1, **local) as cluster, Counting(cluster) as client:
        for rows, columns, clusters in [
            (10**6, 10, 0),
            (10**7, 10, 0),
            (10**6, 40, 0),
            (10**6, 10, 100),
            (10**6, 10, 1_000),
        ]:
            for number, part in enumerate(table(rows, columns, clusters or 1).iter_slices(rows // 4)):
                part.write_parquet(HERE / f"part-{number}.parquet")
            client.sent = client.received = 0
            rb.fit("y ~ . - firm", HERE / "part-*.parquet", cluster="firm" if clusters else None, client=client)
            size = sum(path.stat().st_size for path in HERE.glob("part-*"))
            cells.append(
                [
                    f"{rows:,}",
                    columns,
                    f"{clusters:,}",
                    f"{size / 1e6:,.0f} MB",
                    *(f"{count / 1e3:,.0f} kB" for count in (client.sent, client.received)),
                ]
            )
    publish("traffic", ["Rows", "Columns", "Clusters", "In 4 files", "Sent", "Received"], cells)


if __name__ == "__main__":
    main(streams, growth, traffic)
