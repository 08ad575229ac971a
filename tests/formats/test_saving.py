"""A loaded explainer gives the same answers, and its file holds neither code nor ids."""

import datetime
import json
import subprocess
import sys
import uuid
import zipfile
from contextlib import suppress
from decimal import Decimal
from io import BytesIO

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import IsolationForest

from iarc_plugin import IARC, CausalModel, Constraints, Detector, PaperIARC
from iarc_plugin.saving import archive
from iarc_plugin.tables import table

ROWS = 200
FIRST_NUMBER = 7_000_000_000
HEAVY = Detector(lambda rows: np.asarray(rows["kilos"], float) + 2 * np.asarray(rows["size"], float), threshold=48)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "explainer.iarc"


def parcels(count=ROWS):
    random = np.random.default_rng(0)
    size = random.integers(1, 10, count)
    kilos = (3 * size + random.uniform(1, 9, count)).round(1)
    columns = {"size": size, "kilos": kilos, "price": 2 * kilos, "zone": random.choice(["near", "far"], count)}
    return pd.DataFrame(columns)


def flagged(train, count=4):
    rows = train[HEAVY.score(train) > HEAVY.threshold].head(count).copy()
    rows.iloc[0, rows.columns.get_loc("kilos")] *= 10
    return rows


def assert_same(explainer, loaded, rows, n=2):
    """Stories are left aside, as they may rest on columns that are not saved."""
    found, again = explainer.explain(rows, n), loaded.explain(rows, n)
    assert len(found.counterfactuals)
    for name in ("counterfactuals", "status", "changes"):
        both = (getattr(result, name).drop(columns="story", errors="ignore") for result in (again, found))
        pd.testing.assert_frame_equal(*both, check_exact=True)


def assert_same_but_for_keys(explainer, loaded, rows):
    """With no model, a hashed key is no longer checked itself, which lowers the odds of an error a little."""
    found, again = explainer.explain(rows), loaded.explain(rows)
    assert len(found.counterfactuals) and again.status["verdict"].equals(found.status["verdict"])
    pd.testing.assert_frame_equal(again.counterfactuals, found.counterfactuals, check_exact=True)
    np.testing.assert_allclose(again.status["error_probability"], found.status["error_probability"], atol=0.01)


def reloaded(explainer, path):
    explainer.save(path)
    return type(explainer).load(path, explainer.detector)


def members(path):
    with zipfile.ZipFile(path) as file:
        return {name: file.read(name) for name in file.namelist()}


def rewrite(path, changes):
    content = members(path) | changes
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as file:
        for name, data in content.items():
            file.writestr(name, data)


@pytest.mark.parametrize(
    "explainer",
    [
        IARC(),
        IARC(HEAVY, random_state=None),
        IARC(HEAVY, prefer="nearest", margin=0.2),
        IARC(
            HEAVY,
            CausalModel([("zone", "price"), ("size", "kilos", 1), ("kilos", "price"), ("zone", "kilos")], learn=True),
            Constraints(immutable=["zone"], ranges={"kilos": (2, np.inf)}, rules=["size <= kilos"], costs={"size": 2}),
        ),
        PaperIARC(HEAVY, alpha=0.2),
    ],
    ids=["no detector", "no seed", "nearest", "laws and constraints", "another method"],
)
def test_the_answers_and_the_settings_are_the_same(explainer, path):
    loaded = reloaded(explainer.fit(parcels()), path)
    assert loaded.get_params() == explainer.get_params() and loaded.causal_model_ == explainer.causal_model_
    assert vars(loaded.table_).keys() >= vars(table.Table(parcels())).keys()
    assert_same(explainer, loaded, flagged(parcels(), 2))


def test_another_process_gives_the_same_answers(path):
    explainer = IARC(random_state=None).fit(parcels())
    explainer.save(path)
    rows = flagged(parcels()).to_dict("list")
    script = f"from iarc_plugin import IARC; print(IARC.load({str(path)!r}).explain({rows}).to_json())"
    printed = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert json.loads(printed) == json.loads(explainer.explain(rows).to_json())


def test_a_table_larger_than_the_sample_keeps_what_all_its_rows_showed(path, monkeypatch):
    monkeypatch.setattr(table, "SAMPLE_ROWS", 150)
    train = parcels(2_000)
    train.loc[:20, "zone"] = [f"isle {number}" for number in range(21)]
    train.loc[:99, "kilos"] += 0.001
    explainer = IARC(HEAVY).fit(train)
    loaded = reloaded(explainer, path)
    assert len(loaded.table_.features[-1].categories) == 23 and loaded.table_.features[1].decimals == 3
    assert_same(explainer, loaded, flagged(train))


def every_dtype():
    steps = np.arange(ROWS)
    few, days = steps % 3, pd.Series(pd.date_range("2024-03-01", periods=ROWS, freq="D"))
    words = pd.Series(np.array(["a", "é", "\n"])[few]).where(steps > 2)
    columns = {
        **{name: pd.Series(few).astype(name) for name in ("int8", "uint64", "float32", "bool")},
        **{name: pd.Series(few > 0).astype(name).where(steps > 2) for name in ("Int64", "Float32", "boolean")},
        **{"text": words, "objects": words.astype(object), "string": words.astype("string")},
        **{"category": pd.Categorical(words, ["é", "unused", "\n", "a"], ordered=True), "bins": pd.cut(steps, 3)},
        "decimal": [Decimal(int(step)) / 4 for step in few],
        "sparse": pd.arrays.SparseArray(few * 1.5, fill_value=0),
        **{"day": days, "zoned": days.dt.tz_localize("Europe/Paris"), "offset": days.dt.tz_localize("+02:00")},
        **{"span": days - days[0], "month": days.dt.to_period("M"), "date": days.dt.date},
        "shift": [datetime.time(int(step)) for step in few],
        **{"list": [[int(step), None] for step in few], "empty": np.nan, "uuid": [uuid.UUID(int=int(k)) for k in few]},
        **{7: few * 0.5, ("a", "tuple"): few[::-1]},
    }
    with suppress(ImportError):
        import pyarrow

        arrow = {"int8": pyarrow.int64(), "string": pyarrow.string(), "decimal": pyarrow.decimal128(6, 2)}
        arrow |= {"day": pyarrow.timestamp("us"), "list": pyarrow.list_(pyarrow.int64())}
        columns |= {f"arrow {k}": pd.array(list(columns[k]), pd.ArrowDtype(kind)) for k, kind in arrow.items()}
    return pd.DataFrame(dict(parcels().items()) | columns)


@pytest.mark.parametrize("reads_all", [True, False])
def test_every_dtype_comes_back(reads_all, path):
    train = every_dtype()
    unusual = [name for name, role in table.Table(train).roles.items() if role == "ignored"]

    def score(rows):
        letters = sum(np.array([sum(str(cell).encode()) for cell in rows[name]]) for name in unusual if reads_all)
        return HEAVY.score(rows) + 1e-3 * (letters % 7)

    explainer = IARC(Detector(score, HEAVY.threshold), CausalModel([]), prefer="nearest").fit(train)
    loaded = reloaded(explainer, path)
    before, after = (each.table_.sample.as_trained() for each in (explainer, loaded))
    assert set(loaded.table_.left_out) == set([] if reads_all else unusual)
    for name in set(train) - set(loaded.table_.left_out):
        assert list(map(str, after[name])) == list(map(str, before[name]))
        assert after[name].dtype == before[name].dtype or name.startswith("arrow")
    assert_same(explainer, loaded, flagged(train, 1), n=1)


def test_the_model_still_gets_arrays(path):
    train = parcels()[["size", "kilos", "price"]].to_numpy("float32")
    explainer = IARC(Detector(lambda rows: rows[:, 1], 30)).fit(train)
    assert_same(explainer, reloaded(explainer, path), train[:12])


def test_the_model_still_gets_polars(path):
    polars = pytest.importorskip("polars")
    names = [f"name-{number}" for number in range(ROWS)]
    train = polars.DataFrame(parcels().to_dict("list")).with_columns(
        polars.col("zone").cast(polars.Enum(["near", "far"])),
        name=polars.Series(names, dtype=polars.Enum(names)),
        at=polars.datetime(2024, 1, polars.col("size"), time_zone="Asia/Tokyo"),
        day=polars.date(2024, 1, polars.col("size")),
        parts=polars.concat_list("size", "size"),
    )
    explainer = IARC(Detector(lambda rows: (rows["kilos"] + rows["zone"].to_physical()).to_numpy(), 30))
    assert_same(explainer.fit(train), reloaded(explainer, path), train.head(12))
    assert b"name-" not in b"".join(members(path).values())


def with_ids():
    random, steps = np.random.default_rng(1), range(ROWS)
    return (
        parcels()
        .assign(
            name=[f"secret name {step}" for step in steps],
            file=pd.Categorical([f"secret file {step}" for step in steps]),
            family=[f"secret family {step}" for step in random.integers(ROWS // 2, size=ROWS)],
            number=FIRST_NUMBER + 7 * random.permutation(ROWS) ** 2,
            account=FIRST_NUMBER + random.integers(50, size=ROWS),
            index=[f"secret key {step}" for step in steps],
        )
        .set_index("index")
    )


@pytest.mark.parametrize("prefer", ["likely", "nearest"])
def test_ids_that_the_model_does_not_read_are_left_out(prefer, path):
    train = with_ids()
    explainer = IARC(HEAVY, prefer=prefer).fit(train, ignore=["account"])
    loaded = reloaded(reloaded(explainer, path), path)
    stored = b"".join(members(path).values())
    numbers = [*train["number"], *train["account"]]
    secrets = [form for k in numbers for form in (b"%d" % k, np.int64(k).tobytes(), np.float64(k).tobytes())]
    assert b"secret" not in stored and not [secret for secret in secrets if secret in stored]
    rows = flagged(train, 8)
    assert_same(explainer, loaded, pd.concat([rows, rows.assign(family="new", number=FIRST_NUMBER - 1)]), n=4)


def test_an_id_is_left_out_though_it_fixes_a_number(path):
    customer = np.random.default_rng(1).integers(ROWS // 5, size=ROWS)
    train = parcels().assign(customer=[f"secret customer {k}" for k in customer], age=20 + customer * 37 % 61)
    reloaded(IARC(HEAVY).fit(train), path)
    assert b"secret" not in b"".join(members(path).values())


def test_ids_are_left_out_without_a_detector_too(path):
    train = with_ids().drop(columns=["family", "account"]).assign(number=FIRST_NUMBER + np.arange(ROWS))
    explainer = IARC().fit(train)
    loaded = reloaded(explainer, path)
    assert loaded.table_.left_out == ["name", "file", "number"]
    assert_same_but_for_keys(explainer, loaded, flagged(train))


def test_text_that_the_model_reads_in_a_single_row_is_kept(path):
    detector = Detector(lambda rows: HEAVY.score(rows) + 99 * (rows["name"] == "secret name 77"), HEAVY.threshold)
    explainer = IARC(detector).fit(with_ids())
    loaded = reloaded(explainer, path)
    assert "name" not in loaded.table_.left_out and "file" in loaded.table_.left_out
    np.testing.assert_array_equal(loaded.scorer_.sample_outputs, explainer.scorer_.sample_outputs)


def test_a_random_model_does_not_keep_ids_in(path):
    random = np.random.default_rng(0)
    noisy = Detector(lambda rows: HEAVY.score(rows) + random.normal(0, 0.1, len(rows)), HEAVY.threshold)
    assert "name" in reloaded(IARC(noisy, CausalModel([])).fit(with_ids()), path).table_.left_out


def test_a_retrained_detector_gets_the_explainer_that_fit_would_give(path):
    train = parcels().drop(columns="zone")
    old, new = (IsolationForest(n_estimators=10, contamination=0.05, random_state=k).fit(train) for k in (0, 1))
    IARC(old).fit(train).save(path)
    assert b"Forest" not in b"".join(members(path).values())
    assert_same(IARC(new).fit(train), IARC.load(path, new), train[new.predict(train) == -1].head(3))


def test_a_model_that_reads_what_was_left_out_is_refused(path):
    IARC(HEAVY, CausalModel([])).fit(with_ids()).save(path)
    with pytest.raises(ValueError, match=r"reads one of the columns .*'name'"):
        IARC.load(path, Detector(lambda rows: HEAVY.score(rows) + rows["name"].str.len(), 60))


def test_constraints_that_were_replaced_after_fit_hold(path):
    explainer = IARC(HEAVY).fit(parcels()).set_params(constraints=Constraints(immutable=["size"]))
    assert_same(explainer, reloaded(explainer, path), flagged(parcels()))


def test_laws_that_are_functions_are_given_again(path):
    laws = CausalModel(formulas={"price": lambda kilos: 2 * kilos})
    explainer = IARC(HEAVY, laws).fit(parcels())
    with pytest.warns(UserWarning, match="'price' is a function.*causal_model="):
        explainer.save(path)
    with pytest.raises(ValueError, match="causal_model could not be saved"):
        IARC.load(path, HEAVY)
    assert_same(explainer, IARC.load(path, HEAVY, causal_model=laws), flagged(parcels()))


@pytest.fixture
def saved(path):
    explainer = IARC(HEAVY, CausalModel([]), prefer="nearest").fit(parcels())
    explainer.save(path)
    return explainer


def test_mistakes_are_named(saved, path):
    with pytest.raises(ValueError, match="holds no model"):
        IARC.load(path)
    with pytest.raises(ValueError, match="saved by IARC"):
        PaperIARC.load(path, HEAVY)
    with pytest.raises(ValueError, match="not fitted"):
        IARC(HEAVY).save(path)
    with pytest.raises(FileNotFoundError):
        IARC.load(path.with_name("other"), HEAVY)
    with pytest.raises(ValueError, match="Column 'owner' cannot be saved"):
        IARC(HEAVY).fit(parcels().assign(owner=[int, str] * (ROWS // 2))).save(path)


def test_a_damaged_file_is_refused_or_reads_the_same(saved, path):
    whole, refused = path.read_bytes(), 0
    expected = repr(archive.read(path, "iarc-explainer"))
    for place in range(0, len(whole), 61):
        for damaged in (whole[:place], whole[:place] + bytes([whole[place] ^ 0x55]) + whole[place + 1 :]):
            path.write_bytes(damaged)
            try:
                assert repr(archive.read(path, "iarc-explainer")) == expected
            except ValueError as error:
                refused += str(error).startswith(f"Cannot load {path}")
    assert refused > 1.5 * len(whole) / 61


def test_a_newer_or_oversized_file_is_refused(saved, path, monkeypatch):
    rewrite(path, {"content.json": members(path)["content.json"].replace(b'"version": 2', b'"version": 3')})
    with pytest.raises(ValueError, match="format version 3, and this release reads up to version 2"):
        IARC.load(path, HEAVY)
    monkeypatch.setattr(archive, "MOST_BYTES", 1_000)
    for attempt in (lambda: IARC.load(path, HEAVY), lambda: saved.save(path)):
        with pytest.raises(ValueError, match="too large"):
            attempt()


def test_a_pickle_in_the_file_is_never_read(saved, path):
    pickled = BytesIO()
    np.save(pickled, np.array([print], dtype=object), allow_pickle=True)
    rewrite(path, {"0.npy": pickled.getvalue()})
    with pytest.raises(ValueError, match=r"damaged.*allow_pickle=False"):
        IARC.load(path, HEAVY)


def test_a_failed_save_leaves_the_old_file_alone(saved, path, monkeypatch):
    def full_disk(*arguments, **options):
        raise OSError("No space left on device")

    before = path.read_bytes()
    monkeypatch.setattr(np, "save", full_disk)
    with pytest.raises(OSError, match="No space"):
        saved.save(path)
    assert list(path.parent.iterdir()) == [path] and path.read_bytes() == before
