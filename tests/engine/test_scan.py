import gc
import os
import subprocess
import sys
import time
import weakref
from concurrent.futures import ThreadPoolExecutor

import pytest
from support import made_up, same
from threadpoolctl import threadpool_info

import regband as rb
from regband import limits
from regband.engine.threads import in_threads


def test_results_keep_their_order_and_the_first_error_wins(monkeypatch):
    monkeypatch.setenv("REGBAND_THREADS", "4")
    assert in_threads(lambda i: time.sleep(i % 3 / 1000) or i, range(50)) == list(range(50))
    with pytest.raises(KeyError, match="20"):
        in_threads(lambda i: {j: j for j in range(20)}[i], range(50))


def test_fits_in_several_threads_agree_and_leave_blas_as_it_was():
    data = made_up(100_000)
    expected, before = rb.fit("y ~ x + g", data).confint(), threadpool_info()
    with ThreadPoolExecutor(4) as pool:
        for table in pool.map(lambda _: rb.fit("y ~ x + g", data).confint(), range(8)):
            same(table, expected)
    assert threadpool_info() == before


def test_blas_is_restored_when_the_first_caller_is_not_the_last():
    script = """
import threading, numpy, threadpoolctl
from regband.engine.threads import single_blas
def threads(): return threadpoolctl.threadpool_info()[0]["num_threads"]
def other():
    with single_blas(): entered.set(), left.wait()
    with threadpoolctl.threadpool_limits(1): print(threads())  # other threads may still set their own limits
entered, left, before = threading.Event(), threading.Event(), threads()
with single_blas(): (thread := threading.Thread(target=other)).start(), entered.wait()
left.set(), thread.join(), print(threads() == before)
"""
    environment = os.environ | {"OPENBLAS_NUM_THREADS": "2"}
    assert subprocess.check_output([sys.executable, "-c", script], env=environment).split() == [b"1", b"True"]


@pytest.mark.parametrize("options", [{"time": "t"}, {"method": rb.Bootstrap(resamples=99)}])
def test_a_method_that_cannot_stream_says_so(options, monkeypatch):
    monkeypatch.setattr(limits, "HELD_VALUES", 5_000)
    with pytest.raises(rb.RegbandError, match="cannot stream"):
        rb.fit("y ~ x", made_up(2_000), **options)


def test_a_fit_lets_go_of_its_data_at_once():
    gc.disable()
    try:
        data = made_up(600_000)
        column = weakref.ref(data["x"])
        fit = rb.fit("y ~ x", data)
        fit.predict({"x": 0}), fit.check()
        del data, fit
        assert column() is None
    finally:
        gc.enable()
