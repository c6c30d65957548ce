"""Draw the figures of docs/gallery.md from the made-up examples."""

from pathlib import Path

import numpy as np
import polars as pl

import regband as rb

FOLDER = Path(__file__).resolve().parents[1] / "docs" / "figures"


def policy() -> dict[str, np.ndarray]:
    """Forty firms over ten years. From 2021, a policy raises the output of half of them."""
    firm, year = np.repeat(np.arange(40), 10), np.tile(np.arange(2016, 2026), 40)
    treated, rng = firm % 2, np.random.default_rng(0)
    output = rng.normal(50, 5, 40)[firm] + treated * np.clip(year - 2020, 0, 3) + rng.normal(size=400)
    return {"firm": firm, "year": year, "treated": treated, "output": output}


if __name__ == "__main__":
    costs = rb.fit("cost ~ area + floors + type", rb.example())
    figures = {kind: costs.plot(kind) for kind in ("coefficients", "actual", "diagnostics")}
    figures["observations"] = costs.plot("observations", order="rows")
    figures["line"] = costs.plot("line", x="area")
    figures["confidence"] = costs.plot("line", x="area", interval="confidence", level=[0.8, 0.99])
    figures["categories"] = costs.plot("line", x="type")
    planned = {"name": ["Library", "Town hall", "Annex"], "area": [600, 1100, 300], "floors": 2, "type": "office"}
    figures["predictions"] = costs.plot("predictions", new=planned, keep="name")
    figures["forecast"] = rb.fit("sales ~ month + season(month)", rb.example("sales"), time="month").plot("forecast")
    homes = rb.fit("price ~ area * district + age", rb.example("homes"))
    figures["means"] = homes.plot("means", x="district", at={"area": [80, 140]})
    figures["compare"] = homes.plot("compare", x="district")
    figures["effects"] = homes.plot("effects", x="area", by="district")
    firms = rb.fit("output ~ C(firm) + C(year) + treated:C(year)", policy(), cluster="firm")
    figures["event"] = firms.plot("event", terms="treated:C(year)", to=2020)
    stores = rb.fit("sales ~ promotion + visitors", rb.example("stores"), cluster="store", method="bootstrap")
    figures["bootstrap"] = stores.plot("bootstrap")
    houses = pl.read_csv(rb.example("homes"))
    dear = houses.with_columns(dear=houses["price"] > houses["price"].median())
    figures["calibration"] = rb.fit("dear ~ area + age", dear, family="binomial").plot("diagnostics")
    figures["groups"] = rb.fit_by("price ~ area + age", houses, by="district").plot("area")
    for name, figure in figures.items():
        figure.savefig(FOLDER / f"{name}.png", dpi=90)
