import numpy as np
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks
from support import made_up

import regband as rb
from regband.sklearn import IntervalRegressor


@parametrize_with_checks([IntervalRegressor()])
def test_estimator_checks(estimator, check):
    check(estimator)


def test_in_a_pipeline():
    data = made_up()
    X = np.c_[data["x"], data["z"]]
    pipeline = make_pipeline(StandardScaler(), IntervalRegressor()).fit(
        X, data["y"], intervalregressor__cluster=data["firm"]
    )
    np.testing.assert_allclose(pipeline.predict(X), LinearRegression().fit(X, data["y"]).predict(X))
    expected = rb.fit("y ~ x + z", data, cluster="firm").predict(data, level=0.8)["pred_low", "pred_high"]
    np.testing.assert_allclose(pipeline[-1].predict_interval(pipeline[:-1].transform(X), 0.8), expected, rtol=1e-6)
