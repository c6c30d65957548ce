"""Make the example tables. Every number in them is made up."""

from datetime import date, timedelta
from pathlib import Path

import numpy as np
import polars as pl

FOLDER = Path(__file__).resolve().parents[1] / "src" / "regband" / "examples"


def projects(rng, n=80):
    """Building costs in thousands, which scatter more for larger buildings."""
    area, floors, kind = rng.uniform(150, 1200, n).round(), rng.integers(1, 6, n), rng.integers(3, size=n)
    cost = 120 + 1.9 * area + 8 * floors + np.array([0, 160, 260])[kind] + rng.normal(size=n) * 0.2 * area
    started = [date(2023, 1, 2) + timedelta(weeks=week) for week in range(n)]
    names = np.array(["housing", "office", "school"])
    return {"started": started, "type": names[kind], "area": area.astype(int), "floors": floors, "cost": cost.round(1)}


def assay(rng):
    """Five replicates of six standards, on a gently flattening curve."""
    dose = np.repeat([0.5, 2, 4, 6, 8, 10], 5)
    return {"dose": dose, "signal": (0.02 + 0.16 * dose - 0.004 * dose**2 + rng.normal(0, 0.012, len(dose))).round(3)}


def homes(rng, n=400):
    """Prices whose logarithm is linear."""
    area, age, district = rng.lognormal(4.6, 0.35, n).round(), rng.integers(0, 80, n), rng.integers(3, size=n)
    log_price = 8.4 + 0.9 * np.log(area) - 0.003 * age + np.array([0, -0.25, 0.15])[district] + rng.normal(0, 0.25, n)
    names = np.array(["centre", "east", "lakeside"])
    return {
        "district": names[district],
        "area": area.astype(int),
        "age": age,
        "price": np.exp(log_price).round(-2).astype(int),
    }


def stores(rng, count=12, weeks=20):
    """Weekly sales. Five of twelve stores run a promotion, and each store has its own level."""
    store, week = np.repeat(np.arange(count), weeks), np.tile(np.arange(1, weeks + 1), count)
    promotion, visitors = (store % 12 < 5).astype(int), rng.normal(500, 60, len(store)).round()
    sales = 20 + 6 * promotion + 0.1 * visitors + rng.normal(0, 5, count)[store] + rng.normal(0, 4, len(store))
    names = np.array([f"S{i + 1:02}" for i in range(count)])
    return {
        "store": names[store],
        "week": week,
        "promotion": promotion,
        "visitors": visitors.astype(int),
        "sales": sales.round(1),
    }


def sales(rng, n=72):
    """A monthly trend with persistent errors."""
    errors = rng.normal(0, 6, n)
    for month in range(1, n):
        errors[month] += 0.7 * errors[month - 1]
    months = [date(2020 + i // 12, i % 12 + 1, 1) for i in range(n)]
    return {"month": months, "sales": (200 + 1.5 * np.arange(n) + errors).round(1)}


def bookings(rng, n=72):
    """A monthly series with a summer peak and a level that wanders."""
    level = 900 + 4 * np.arange(n) + rng.normal(0, 12, n).cumsum()
    season = -180 * np.cos(2 * np.pi * np.arange(n) / 12)
    months = [date(2020 + i // 12, i % 12 + 1, 1) for i in range(n)]
    return {"month": months, "bookings": (level + season + rng.normal(0, 20, n)).round().astype(int)}


def towns(rng, count=30, years=8):
    """Ten of thirty towns get a grant from 2020, which adds 2 to the employment rate at first and 5 in the end."""
    town, year = np.repeat(np.arange(count), years), np.tile(np.arange(2016, 2016 + years), count)
    treated = (town < 10).astype(int)
    grant = treated * (year >= 2020)
    drift = rng.normal(0, 0.5, (count, years)).cumsum(axis=1).ravel() + rng.normal(0, 0.6, len(town))
    rate = 68 + rng.normal(0, 4, count)[town] + rng.normal(0, 1, years)[year - 2016] + grant * (year - 2018) + drift
    names = np.array([f"T{i + 1:02}" for i in range(count)])
    return {"town": names[town], "year": year, "treated": treated, "grant": grant, "employment": rate.round(1)}


def loans(rng, n=400):
    """Whether a loan was repaid late, by the borrower's debt as a percentage of income."""
    debt, owns = rng.uniform(5, 60, n).round(), rng.random(n) < 0.5
    late = rng.random(n) < 1 / (1 + np.exp(3.2 - 0.05 * debt - 0.8 * ~owns))
    return {"debt": debt.astype(int), "home": np.where(owns, "owned", "rented"), "late": np.where(late, "yes", "no")}


def fleets(rng, n=200):
    """A year's accidents in fleets of vans, which scatter more than Poisson counts do."""
    vans, urban = rng.integers(5, 80, n), rng.random(n) < 0.5
    accidents = rng.poisson(0.12 * vans * 1.5**urban * rng.gamma(5, 1 / 5, n))
    return {"vans": vans, "routes": np.where(urban, "urban", "rural"), "accidents": accidents}


def repairs(rng, n=300):
    """Repair bills, which are skewed and scatter in proportion to their mean."""
    age, van = rng.integers(1, 13, n), rng.random(n) < 0.4
    bill = 400 * 1.07**age * 1.4**van * rng.gamma(3, 1 / 3, n)
    return {"age": age, "vehicle": np.where(van, "van", "car"), "bill": bill.round().astype(int)}


def _peaks(rng, conc):
    return ((5 + 120 * conc) * rng.normal(1, 0.03, len(conc))).round(1)


def standards(rng):
    """Four replicates of seven standards, whose peaks scatter in proportion to the concentration."""
    conc = np.repeat([1, 2, 5, 10, 20, 50, 100], 4)
    return {"conc": conc, "peak": _peaks(rng, conc)}


def unknowns(rng):
    """Three samples to read off the standards."""
    return {"sample": ["well", "river", "drain"], "peak": _peaks(rng, np.array([1.8, 14, 76]))}


if __name__ == "__main__":
    for table in (projects, assay, homes, stores, sales, bookings, towns, loans, fleets, repairs, standards, unknowns):
        pl.DataFrame(table(np.random.default_rng(1))).write_csv(FOLDER / f"{table.__name__}.csv")
