"""Two years of daily sales with a known truth, from a few units a month to dozens a day."""

from functools import cache

import numpy as np
import pandas as pd
import pytest

import rbfcast
from rbfcast.core.errors import figure

DAYS = pd.date_range("2023-01-01", periods=730)
LIFT = 2


def table_of(sales, **columns):
    table = {"unique_id": np.repeat(range(len(sales)), len(DAYS)), "ds": np.tile(DAYS, len(sales))}
    return pd.DataFrame(table | {name: np.ravel(values) for name, values in {"y": sales, **columns}.items()})


@cache
def mixed():
    """Six steady slow sellers, and six fast ones whose level wanders."""
    random = np.random.default_rng(0)
    levels = 80 * np.exp(random.normal(0, 0.02, (6, len(DAYS))).cumsum(axis=1))
    return rbfcast.fit(table_of(random.poisson(np.vstack([np.full(levels.shape, 3), levels]))), horizon=28)


def test_a_few_long_series_of_sales_are_pooled():
    assert (mixed().report["panel"]["pooled"], mixed().report["panel"]["own"]) == (12, 0)


def test_errors_add_up_in_a_fast_sellers_total_and_cancel_in_a_slow_ones(tmp_path):
    mixed().save(tmp_path / "panel.joblib")
    panel = rbfcast.load(tmp_path / "panel.joblib")

    def variances(**questions):
        bands = [item.intervals[0] for item in panel.predict(level=80, **questions).items.values()]
        return np.array([np.square(band.upper - band.lower).sum() for band in bands])

    over_independent = variances(total=28) / variances()
    assert np.median(over_independent[:6]) < 2
    assert np.median(over_independent[6:]) > 5


@pytest.mark.parametrize("lift", [0, 0.5])
def test_the_slowest_sellers_together_show_what_a_promotion_does(lift):
    random = np.random.default_rng(0)
    promo = np.repeat(random.random((60, len(DAYS) // 5)) < 0.2, 5, axis=1) * 1
    table = table_of(random.poisson(0.1 * (1 + lift * promo)), promo=promo)
    panel = rbfcast.fit(table, inputs="promo", horizon=7)
    assert panel.report["panel"]["effects"][0]["value"] == pytest.approx(lift, abs=0.15)


@pytest.mark.parametrize("rate", [0.2, 2])
def test_each_of_many_rare_kinds_of_promotion_keeps_its_lift(rate):
    random = np.random.default_rng(0)
    is_promoted = random.random((60, len(DAYS))) < 0.15
    kinds = np.where(is_promoted, random.choice(list("abcdefgh"), is_promoted.shape), "none")
    panel = rbfcast.fit(table_of(random.poisson(rate * LIFT**is_promoted), kind=kinds), inputs="kind", horizon=7)
    lifts = [effect["value"] for effect in panel.report["panel"]["effects"]]
    assert lifts == pytest.approx([LIFT - 1] * 8, abs=0.5)


@pytest.mark.parametrize("shows_promoted_zeros", [False, True])
def test_one_day_promotions_of_slow_sellers_keep_their_lift_in_an_export(shows_promoted_zeros):
    random = np.random.default_rng(0)
    promo = (random.random((12, len(DAYS))) < 0.08) * 1
    table = table_of(random.poisson(0.3 * LIFT**promo), promo=promo)
    export = table[(table.y > 0) | (shows_promoted_zeros & (table.promo > 0))]
    panel = rbfcast.fit(export, inputs="promo", absent="zero", horizon=7)
    assert panel.report["panel"]["effects"][0]["value"] == pytest.approx(LIFT - 1, abs=0.35)
    assert ("inputs_assumed" in [repair["code"] for repair in panel.input["repairs"]]) != shows_promoted_zeros


@pytest.mark.parametrize("form", ["kinds", "flag and discount", "one row of 0"])
def test_promotions_keep_their_lift_however_an_export_writes_them(form):
    random = np.random.default_rng(0)
    promo = (random.random((12, len(DAYS))) < 0.08) * 1
    table = table_of(random.poisson(0.3 * LIFT**promo), promo=promo)
    is_kept, inputs = table.y > 0, ["promo"]
    if form == "kinds":
        table["promo"] = np.where(table.promo, random.choice(["flyer", "radio"], len(table)), "none")
    elif form == "flag and discount":
        table["discount"] = table.promo * random.choice([10, 30], len(table))
        inputs.append("discount")
    else:
        is_kept[((table.y == 0) & (table.promo > 0)).idxmax()] = True
    panel = rbfcast.fit(table[is_kept], inputs=inputs, absent="zero", horizon=7)
    values = np.vstack([panel.index.member(name).series.values for name in table.unique_id.unique()])
    sales, settings = values[:, 0], values[:, 1:]
    for setting in np.unique(settings, axis=0)[1:]:
        lift = sales[(settings == setting).all(axis=1)].mean() / sales[~settings.any(axis=1)].mean()
        assert lift == pytest.approx(LIFT, rel=0.35)


@pytest.mark.parametrize(
    ("value", "text"), [(5.112e-6, "0.00000511"), (12345.6, "12,346"), (100.2, "100"), (-0.5, "-0.5"), (0, "0")]
)
def test_a_summarys_figures_have_no_exponent(value, text):
    assert figure(value) == text
