"""The same kernels on a real cluster of worker processes."""

import json
import os
import pickle

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest
from distributed import Client, LocalCluster
from support import made_up, regband, same

import regband as rb
from regband.data import columnar

FORMULA = "y ~ poly(x, 2) + bs(z, df=4) + g"
NEW = {"x": [0.0, 1.0], "z": 1.0, "g": "c", "w": 1.0, "t": 7_000}
TABLE = pl.DataFrame(made_up(6_000, clusters=40)).sort("g", maintain_order=True)  # so that each file lacks some level


@pytest.fixture(scope="module")
def client():
    local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "worker_dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=2, threads_per_worker=1, **local) as cluster, Client(cluster) as client:
        yield client


@pytest.fixture
def files(tmp_path):
    for number, part in enumerate(TABLE.iter_slices(1_500)):
        part.write_parquet(tmp_path / f"{number}.parquet", row_group_size=500)
        part.write_csv(tmp_path / f"{number}.csv")
    return tmp_path


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"method": "classical", "weights": "w"},
        {"cluster": "firm"},
        {"time": "t"},
        {"cluster": "firm", "method": "bootstrap"},
    ],
    ids=str,
)
@pytest.mark.parametrize("ending", ["parquet", "csv"])
def test_workers_give_what_one_process_gives(options, ending, client, files, monkeypatch):
    monkeypatch.setattr(columnar, "PARTITION_ROWS", 1_000)
    fit, alone = rb.fit(FORMULA, files / f"*.{ending}", client=client, **options), rb.fit(FORMULA, TABLE, **options)
    same(fit.confint(), alone.confint())
    same(fit.predict(NEW), alone.predict(NEW))
    same(fit.check().table, alone.check().table, rtol=1e-7)
    same(pickle.loads(pickle.dumps(fit)).predict(NEW), alone.predict(NEW))


def test_a_dask_frame(client):
    frame = dd.from_pandas(pd.DataFrame(TABLE.to_dict(as_series=False)), npartitions=4)
    expected = rb.fit(FORMULA, TABLE, cluster="firm").confint()
    for data, given in ((frame, client), (frame.persist(), client), (frame, None)):
        same(rb.fit(FORMULA, data, cluster="firm", client=given).confint(), expected)


def test_a_worker_killed_in_mid_pass(client, files):
    def arm(mark):
        from regband.fitting import solve

        weighted = solve._weighted

        def dying(block):
            try:
                os.close(os.open(mark, os.O_CREAT | os.O_EXCL))
            except FileExistsError:
                solve._weighted = weighted
                return weighted(block)
            os._exit(1)

        solve._weighted = dying

    client.run(arm, str(files / "died"))
    same(rb.fit(FORMULA, files / "*.parquet", client=client).confint(), rb.fit(FORMULA, TABLE).confint())
    assert (files / "died").exists()
    client.wait_for_workers(2)


def test_a_file_that_changes_or_is_damaged_is_named(client, files):
    fit = rb.fit(FORMULA, files / "*.parquet", client=client)
    TABLE[:10].write_parquet(files / "2.parquet")
    with pytest.raises(rb.RegbandError, match=r"2\.parquet has changed"):
        fit.check()
    content = (files / "1.parquet").read_bytes()
    (files / "1.parquet").write_bytes(content[:4] + np.random.default_rng(0).bytes(5_000) + content[5_004:])
    with pytest.raises(rb.RegbandError, match=r"Cannot read 1\.parquet"):
        rb.fit(FORMULA, files / "*.parquet", client=client)


def test_the_command_line(client, files):
    done = regband("fit", files / "*.parquet", FORMULA, "--scheduler", client.scheduler.address, "--format", "json")
    expected = rb.fit(FORMULA, TABLE).confint()
    same(pl.DataFrame(json.loads(done.stdout), schema=expected.schema), expected)


@pytest.mark.parametrize("remote", [False, True])
def test_a_step_that_partitions_share_is_done_once(remote, client, tmp_path):
    def counted(part):
        with (tmp_path / "calls").open("a") as calls:
            calls.write(".")
        return part

    table = pd.DataFrame(TABLE.to_dict(as_series=False))
    frame = dd.from_pandas(table, npartitions=6)
    frame = frame.map_partitions(counted, meta=frame._meta)
    with dask.config.set(scheduler=client if remote else "sync"):
        fit = rb.fit("y ~ bs(x, df=5)", frame.assign(x=frame.x - frame.x.mean()), client=client if remote else None)
        same(fit.confint(), rb.fit("y ~ bs(x, df=5)", table.assign(x=table.x - table.x.mean())).confint(), rtol=1e-7)
    assert len((tmp_path / "calls").read_text()) <= 12


def test_splines_of_any_size_reach_the_workers(client):
    frame = dd.from_pandas(pd.DataFrame(TABLE.to_dict(as_series=False)), npartitions=2)
    for formula in ("y ~ bs(x, df=4)", "y ~ bs(x, df=5)", "y ~ bs(z, df=6)"):
        same(rb.fit(formula, frame, client=client).confint(), rb.fit(formula, TABLE).confint(), rtol=1e-7)
