"""Draw the figures of docs/gallery.md from the made-up examples."""

from pathlib import Path

import regband as rb

FOLDER = Path(__file__).resolve().parents[1] / "docs" / "figures"

if __name__ == "__main__":
    costs = rb.fit("cost ~ area + floors + type", rb.example())
    figures = {kind: costs.plot(kind) for kind in ("coefficients", "observations", "actual", "diagnostics")}
    figures["line"] = costs.plot("line", x="area")
    figures["categories"] = costs.plot("line", x="type")
    months = {"month": [f"2026-{month:02}-01" for month in range(1, 13)]}
    figures["forecast"] = rb.fit("sales ~ month", rb.example("sales"), time="month").plot("predictions", new=months)
    stores = rb.fit("sales ~ promotion + visitors", rb.example("stores"), cluster="store", method="bootstrap")
    figures["bootstrap"] = stores.plot("bootstrap")
    for name, figure in figures.items():
        figure.savefig(FOLDER / f"{name}.png", dpi=90)
