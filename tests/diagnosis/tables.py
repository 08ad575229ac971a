"""Generated tables with the habits of real ones."""

import numpy as np
import pandas as pd
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.neighbors import LocalOutlierFactor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler


def lof(train, unread=()):
    numbers = (make_pipeline(SimpleImputer(), StandardScaler()), make_column_selector(dtype_include="number"))
    encode = make_column_transformer(numbers, remainder=OneHotEncoder(handle_unknown="ignore", sparse_output=False))
    return make_pipeline(encode, LocalOutlierFactor(novelty=True, contamination=0.03)).fit(
        train.drop(columns=[*unread])
    )


def houses(count=900, seed=0):
    rng = np.random.default_rng(seed)
    city = rng.choice(["Ashby", "Brill", "Corby"], count)
    area, sales = rng.lognormal(4.5, 0.25, count).round(), rng.integers(100, 900, count)
    price = (
        area * pd.Series(city).map({"Ashby": 900, "Brill": 1400, "Corby": 2400}) * rng.lognormal(0, 0.05, count)
    ).round(-2)
    volume = (sales * price * rng.lognormal(0, 0.03, count)).round(-3)
    return pd.DataFrame({"city": city, "area": area, "price": price, "sales": sales, "volume": volume})


def loans(count=1200, seed=0):
    rng = np.random.default_rng(seed)
    amount, term = rng.integers(20, 400, count) * 100.0, rng.choice([36, 60], count)
    rate, paid_off = rng.uniform(5, 25, count).round(2), rng.random(count) < 0.1
    installment = (amount * rate / 1200 / (1 - (1 + rate / 1200) ** -term)).round(2)
    paid = np.where(paid_off, amount, (amount * rng.uniform(0.03, 0.2, count)).round(2))
    columns = {"amount": amount, "term": term, "rate": rate, "installment": installment, "paid": paid}
    columns |= {"balance": (amount - paid).round(2), "status": np.where(paid_off, "Fully Paid", "Current")}
    return pd.DataFrame(columns | {"income": rng.lognormal(11, 0.5, count).round(-2)})


def flights(count=1200, seed=0):
    rng = np.random.default_rng(seed)
    route = rng.integers(30, size=count)
    distance = (200 + 75 * route).astype(float)
    air_time = (18 + distance / 7.7 + rng.normal(0, 6, count)).round()
    flight, delay = 5000 - 150 * route + rng.integers(0, 600, count), rng.exponential(15, count).round()
    return pd.DataFrame({"flight": flight, "distance": distance, "air_time": air_time, "delay": delay})


def parcels(count=1000, seed=0):
    """Length, width, depth, weight and price all measure one thing."""
    rng = np.random.default_rng(seed)
    size = rng.lognormal(3, 0.25, count)
    sides = {side: (size * share * rng.lognormal(0, 0.02, count)).round(1) for side, share in SIDES.items()}
    weight = (size**3 * rng.lognormal(0, 0.03, count) / 100).round(1)
    return pd.DataFrame(sides | {"weight": weight, "price": (weight**1.2 * rng.lognormal(0, 0.15, count)).round()})


def orders(count=2000, seed=0):
    """Eighty products, each at its own price."""
    rng, prices = np.random.default_rng(seed), np.random.default_rng(0).lognormal(3, 0.6, 80).round(2)
    product, quantity = rng.integers(80, size=count), rng.poisson(4, count) + 1
    columns = {"product": [f"item {k}" for k in product], "price": prices[product], "quantity": quantity}
    return pd.DataFrame(columns | {"total": (prices[product] * quantity).round(2)})


def payslips(count=1500, garnished=0.02, seed=0):
    """The garnishment is left blank where there is none."""
    rng = np.random.default_rng(seed)
    gross = rng.lognormal(8, 0.35, count).round(2)
    tax, pension = ((gross * rng.choice(rates, count)).round(2) for rates in ([0.15, 0.2, 0.22], [0, 0.03, 0.05]))
    garnish = np.where(rng.random(count) < garnished, rng.uniform(50, 400, count).round(2), np.nan)
    net = (gross - tax - pension - np.nan_to_num(garnish)).round(2)
    return pd.DataFrame({"gross": gross, "tax": tax, "pension": pension, "garnish": garnish, "net": net})


def meters(count=1750, seed=0):
    """Electricity bills. The few factories use sixty times what a home does, so a detector flags most of them."""
    rng = np.random.default_rng(seed)
    kind, days = rng.choice(3, count, p=[0.8, 0.15, 0.05]), rng.integers(28, 35, count)
    used = (np.array([10, 70, 600])[kind] * days * rng.lognormal(0, 0.4, count)).round()
    before, tariff = (used * rng.uniform(3, 100, count)).round(), np.array([0.28, 0.24, 0.18])[kind]
    energy, standing = (used * tariff).round(2), (days * 0.45).round(2)
    vat = ((energy + standing) * np.where(kind == 0, 0.05, 0.2)).round(2)
    readings = {"days": days, "before": before, "after": before + used, "used": used}
    charges = {"tariff": tariff, "energy": energy, "standing": standing, "vat": vat}
    table = pd.DataFrame({"kind": np.array(["home", "shop", "factory"])[kind]} | readings | charges)
    return table.assign(total=(energy + standing + vat).round(2))


def as_written(minutes):
    return minutes // 60 % 24 * 100 + minutes % 60


def trips(count=1500, seed=0):
    """Trips between ten places, from 6:00 to midnight, with their times written as 2359."""
    rng, distances = np.random.default_rng(seed), np.random.default_rng(0).integers(20, 120, (10, 10))
    origin, destination = rng.integers(10, size=(2, count))
    start, distance = rng.integers(6 * 60, 24 * 60, count), distances[origin, destination]
    minutes = (distance * rng.uniform(0.8, 1.4, count)).round().astype(int)
    places = {"origin": [f"place {k}" for k in origin], "destination": [f"place {k}" for k in destination]}
    times = {"start": as_written(start), "end": as_written(start + minutes)}
    return pd.DataFrame(places | {"distance": distance, "minutes": minutes} | times)


SIDES = {"length": 1.0, "width": 0.9, "depth": 0.6}


def changed(result):
    """The set of changed columns in each best answer."""
    return result.changes.query("rank == 0").groupby("position")["feature"].agg(frozenset).tolist()
