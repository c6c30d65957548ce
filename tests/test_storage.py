import json
import re
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from support import made_up, regband, same, saved_answers

import regband as rb
from regband import limits
from regband.data import source
from regband.storage import document
from regband.storage.values import KINDS

FORMULA = "log(y + 20) ~ poly(x, 2) + bs(z, df=4) + g + scale(w)"
NEW = pl.DataFrame({"x": [-1.0, 0.5, 9], "z": 1.0, "g": ["a", "c", "b"], "w": 2.0, "t": [9_000.0, 9_001, 9_002]})
SETTINGS = [
    {}, {"method": "classical"}, {"method": "hc3"}, {"method": "jackknife"}, {"weights": "w"}, {"cluster": "firm"},
    {"cluster": "firm", "method": "cr1"}, {"time": "t"}, {"time": "t", "method": rb.NeweyWest(2)},
]  # fmt: skip


def answers(model):
    return [
        model.confint([0.9, 0.99]),
        model.contrast("g[c] - g[b]", "g[b] / Intercept"),
        model.test("g", "poly(x, 2)"),
        model.predict(NEW, level=[0.8, 0.99]),
        model.predict(NEW, back_transform=True, errors="normal"),
        model.predict(NEW, simultaneous=True),
        model.total(NEW, back_transform=True),
        model.probability(NEW, above=3.4),
        model.inverse(3.4, at={"z": 1, "g": "a", "w": 1}),
        model.check().table,
    ]


@pytest.mark.parametrize("options", SETTINGS, ids=str)
@pytest.mark.parametrize("rows", [90, 3_000])
def test_a_saved_model_answers_as_the_fit_did(rows, options, tmp_path):
    fit = rb.fit(FORMULA, made_up(rows), **options)
    model = rb.load(fit.save(tmp_path / "model.json"))
    for ours, theirs in zip(answers(model), answers(fit)):
        same(
            *(table.with_columns(pl.col("^df$").pow(-1) + 1) for table in (ours, theirs)),
            rtol=1e-5 if rows < 1_000 else 1e-3,
        )
        assert ours.select(pl.col(pl.String)).equals(theirs.select(pl.col(pl.String)))
    assert str(model) == str(fit) and (model.vcov() == fit.vcov()).all()
    assert model.save(tmp_path / "again.json").read_bytes() == (tmp_path / "model.json").read_bytes()


@pytest.mark.parametrize(
    "formula",
    [
        "y ~ 1",
        "y ~ 0 + x",
        "x ~ I(2 * x)",
        "y ~ . - t",
        "y ~ ns(x, df=3) + I(g == 'a') + offset(z)",
        "y ~ x + I(2 * x) + alone",
    ],
)
def test_odd_models(formula, tmp_path):
    data = made_up(30) | {"alone": np.arange(30) == 3}
    fit = rb.fit(formula, data)
    model = rb.load(fit.save(tmp_path / "model.json"))
    same(model.predict(data), fit.predict(data), atol=1e-6)
    assert str(model) == str(fit)


@pytest.mark.parametrize("options", [{}, {"cluster": "pair"}, {"time": "t"}], ids=str)
def test_a_very_wide_model_is_never_narrower_and_says_so(options, tmp_path):
    data = made_up(900) | {"level": np.arange(900) % 70, "pair": np.arange(900) // 2}
    fit = rb.fit("y ~ x + C(level)", data, **options)
    model = rb.load(fit.save(tmp_path / "model.json"))
    same(model.confint(), fit.confint())
    new = {"x": 0.5, "level": [1, 2, 3]}
    ours, theirs = (each.predict(new).select(pl.col("conf_high") - pl.col("estimate")) for each in (model, fit))
    assert ((ours / theirs).to_series() > 0.9999).all() and ((ours / theirs).to_series() < 1.1).all()
    assert "can be wider" in model.notes[-1]


@pytest.mark.parametrize("options", [{}, {"cluster": "pair"}, {"time": "t"}], ids=str)
def test_the_file_holds_no_rows_or_paths_and_does_not_grow(options, tmp_path, monkeypatch):
    monkeypatch.setattr(source, "KEPT_VALUES", 0)
    sizes = []
    for rows in (300, 30_000):
        data = pl.DataFrame(made_up(rows)).with_columns(pair="firm " + (pl.int_range(rows) // 2).cast(pl.String))
        (tmp_path / "salaries.csv").write_text("A title\n" + data.write_csv())
        text = rb.fit("y ~ x + z", tmp_path / "salaries.csv", **options).save(tmp_path / "model.json").read_text()
        numbers = {float(number) for number in re.findall(r"-?\d+\.\d{9,}", text)}
        assert all(len(numbers & set(data[name])) <= 3 for name in "xyz")  # the two ends and a middle value
        assert "salaries" not in text and tmp_path.name not in text and "firm 1" not in text and "the data" in text
        sizes.append(len(text))
    (tmp_path / "salaries.csv").unlink()
    assert sizes[1] < 1.1 * sizes[0] and rb.load(tmp_path / "model.json").predict(NEW)["pred_low"].count() == 3


def test_new_rows_are_read_as_the_data_was(tmp_path):
    lines = [f"{day}/03/2025;{1_000 + 37.5 * day:.1f};{day % 7}".replace(".", ",") for day in range(1, 29)]
    (tmp_path / "a.csv").write_text("\n".join(["day;x;y", *lines, "01/03/2025;?;1"]))
    (tmp_path / "b.csv").write_text("day;x\n04/03/2025;1.234\n05/03/2025;?\n")
    fit = rb.fit("y ~ day + I(x^2)", rb.File(tmp_path / "a.csv", missing="?"))
    expected = fit.predict({"day": ["2025-03-04", "2025-03-05"], "x": [1_234, None]})
    same(rb.load(fit.save(tmp_path / "model.json")).predict(tmp_path / "b.csv"), expected, rtol=1e-6)


@pytest.fixture
def saved(tmp_path):
    return rb.fit("y ~ x + g", made_up()).save(tmp_path / "model.json", errors="laplace")


def test_what_needs_the_rows_says_so(saved, tmp_path):
    model = rb.load(saved)
    assert model.predict(NEW, errors="laplace")["pred_low"].count() == 3 and model.plot().axes
    for call in (
        model.predict, model.backtest, lambda: model.plot("diagnostics"), lambda: model.report(tmp_path / "a.html"),
        lambda: model.predict(NEW, errors="conformal"), lambda: model.check(errors="logistic"),
    ):  # fmt: skip
        with pytest.raises(rb.RegbandError, match="needs the rows"):
            call()
    with pytest.raises(rb.RegbandError, match="list of residuals"):
        rb.fit("y ~ x", made_up()).save(saved, errors="conformal")
    with pytest.raises(rb.RegbandError, match="bootstrap cannot be saved"):
        rb.fit("y ~ x", made_up(), method="bootstrap").save(saved)
    assert rb.load(saved).coef == model.coef and len(list(tmp_path.iterdir())) == 1


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda text: text[: len(text) // 2], "cut short"),
        (lambda text: "", "cut short"),
        (lambda text: text.replace('"nobs": 80', '"nobs": 81'), "changed since"),
        (lambda text: text.replace('"version": 1', '"version": 2'), "Upgrade regband"),
        (lambda text: "x,y\n1,2\n", "needs a formula"),
        (lambda text: '{"a": ' * 100_000, "not a model"),
    ],
)
def test_a_bad_file_is_refused(change, message, saved):
    saved.write_text(change(saved.read_text()))
    with pytest.raises(rb.RegbandError, match=message):
        rb.load(saved)


def test_a_file_past_the_limit_or_with_wrong_parts_is_refused(saved, monkeypatch):
    content = json.loads(saved.read_text())
    del content["checksum"]
    for wrong in ({"covariance": {"type": "os.system"}}, {"extent": None}, {"covariance": content["errors"]["normal"]}):
        document.write(content | wrong, saved)
        with pytest.raises(rb.RegbandError, match="do not fit together"):
            rb.load(saved)
    monkeypatch.setattr(limits, "MODEL_BYTES", 1_000)
    with pytest.raises(rb.RegbandError, match="past the limit"):
        rb.load(saved)


def test_a_file_that_an_editor_or_a_formatter_rewrote_still_opens(saved):
    expected = rb.load(saved).predict(NEW)
    text = json.dumps(json.loads(saved.read_text()), indent=4, sort_keys=True)
    saved.write_bytes(text.replace("\n", "\r\n").encode("utf-8-sig"))
    same(rb.load(saved).predict(NEW), expected)


def test_the_commands_take_a_model_in_place_of_data_and_formula(tmp_path):
    data, model = [rb.example(), "cost ~ area + type"], tmp_path / "costs.json"
    fitted = regband("fit", *data, "--save", model)
    assert regband("fit", model).stdout == fitted.stdout != ""
    for command, *words in (
        ["predict", "--at", "area=600", "--at", "type=office"], ["contrast", "area", "type[school] / area"],
        ["test", "type"], ["inverse", "1500", "1600", "--at", "type=office"], ["check"],
    ):  # fmt: skip
        assert regband(command, model, *words).stdout == regband(command, *data, *words).stdout != ""
    for words, message in (
        (["backtest", model], "needs the rows"), (["fit", model, "--cluster", "type"], "fitted already"),
        (["fit", data[0]], "needs a formula"), (["fit", *data, "--save", data[0]], "is an input"),
    ):  # fmt: skip
        done = regband(*words)
        assert done.returncode == 2 and message in done.stderr


SAMPLES = sorted(Path(__file__).with_name("saved").glob("format-*/*.json"))


@pytest.mark.parametrize("path", SAMPLES, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_files_of_every_format_open_and_answer_as_they_did(path):
    recorded = json.loads(path.parent.with_name(path.parent.name.replace("format", "answers") + ".json").read_text())
    for ours, theirs in zip(saved_answers(rb.load(path)), recorded[path.stem], strict=True):
        np.testing.assert_allclose(np.array(ours, float), np.array(theirs, float), rtol=1e-6, atol=1e-12)


def test_the_samples_hold_every_type_of_the_format():
    assert {name for path in SAMPLES for name in re.findall(r'"type": ?"([^"]+)"', path.read_text("utf-8"))} == {*KINDS}
