import re

import numpy as np
import pytest
from support import TABLE, R, column

import regband as rb


@pytest.mark.parametrize("case", R["formulas"], ids=lambda case: case["formula"])
def test_terms_are_ordered_coded_and_replayed_as_in_r(case):
    fit = rb.fit(case["formula"], TABLE, method="classical")
    assert [re.sub(r"[][ ]", "", name) for name in fit.coef] == [
        name.replace(" ", "").replace("(Intercept)", "Intercept") for name in case["names"]
    ]
    np.testing.assert_allclose(list(fit.coef.values()), np.array(case["coef"], float), rtol=1e-8)
    np.testing.assert_allclose([fit.sigma, fit.r_squared], [case["sigma"], case["r_squared"]], rtol=1e-10, atol=1e-14)
    np.testing.assert_allclose(column(fit.predict(), "estimate")[:5], case["fitted"], rtol=1e-10)
    if "I(scale" not in case["formula"]:  # there R scales the new rows by their own mean
        np.testing.assert_allclose(column(fit.predict(R["new"]), "estimate"), case["predict"], rtol=1e-8)
