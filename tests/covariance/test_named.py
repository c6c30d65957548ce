import numpy as np
import pytest
from support import TABLE, R, column, made_up

import regband as rb

PARTS = {"cr1": {"cluster": "firm"}, "cr2": {"cluster": "firm"}, "newey-west": {"time": "t"}}


@pytest.mark.parametrize("kind", ["plain", "weighted"])
@pytest.mark.parametrize("method", list(R["plain"]["methods"]))
def test_named_methods_agree_with_r(method, kind):
    fit = rb.fit(
        "y ~ x + z + g", TABLE, method=method, weights="w" if kind == "weighted" else None, **PARTS.get(method, {})
    )
    for name, expected in R[kind]["methods"][method].items():
        np.testing.assert_allclose(column(fit.confint(), name), expected, rtol=1e-8)
    np.testing.assert_allclose(np.sqrt(np.diag(fit.vcov())), R[kind]["methods"][method]["std_error"], rtol=1e-9)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "classical", "cluster": "firm"}, "would ignore cluster"),
        ({"method": "hc3", "time": "t"}, "would ignore time"),
        ({"method": "newey-west", "time": "t", "cluster": "firm"}, "would ignore cluster"),
        ({"method": "cr1"}, "needs cluster"),
        ({"method": rb.NeweyWest(2)}, "needs time"),
        ({"method": "clasical"}, "Did you mean 'classical'"),
        ({"method": rb.NeweyWest(80), "time": "t"}, "below the number of rows"),
        ({"time": "firm"}, "more than once.*cluster="),
        ({"method": rb.Bootstrap("residual"), "cluster": "firm"}, "would ignore cluster"),
        ({"clusters": "firm"}, "Did you mean 'cluster'"),
    ],
)
def test_a_method_that_does_not_fit_the_data_is_refused(options, message):
    with pytest.raises(rb.RegbandError, match=message):
        rb.fit("y ~ x", made_up(), **options)
