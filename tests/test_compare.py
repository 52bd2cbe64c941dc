"""`compare`, against computations from the rows of `eval` and of results.csv."""

import json
import math
from itertools import combinations, product

import numpy as np
import pytest
from scipy import stats
from studies import write
from support import cli, read_csv, refused

import reacher
from reacher.comparing.policies import paired_interval
from reacher.study.statistics import difference

BOX = ("--region=0.6x1.1x0.6", "--episodes=60", "--seed=4", "--set=env.tolerance=0.1")


@pytest.fixture(scope="module")
def pair(tmp_path_factory):
    """Two policies that have half learned."""
    settings = {"train.steps": 360}
    folders = [tmp_path_factory.mktemp("half") for _ in range(2)]
    return [reacher.train(seed=n, out=f, overrides=settings).path for n, f in enumerate(folders)]


def compared(*arguments):
    return json.loads(cli("compare", *arguments, "--json").stdout)


def test_it_agrees_with_the_rows_of_eval(pair):
    for name, run in zip("ab", pair, strict=True):
        cli("eval", run, *BOX, f"--out={name}.csv")
    rows = list(zip(read_csv("a.csv"), read_csv("b.csv"), strict=True))
    gains = np.array([int(b["held"]) - int(a["held"]) for a, b in rows])
    fewer, differing = min((gains > 0).sum(), (gains < 0).sum()), np.count_nonzero(gains)
    assert differing > 3
    [found] = compared(*pair, *BOX, "--out=apart.csv")
    assert found["difference"] == pytest.approx(gains.mean())
    tail = sum(math.comb(differing, k) for k in range(fewer + 1)) / 2**differing
    assert found["p_value"] == pytest.approx(min(1, 2 * tail))
    wald = stats.norm.interval(0.95, gains.mean(), stats.sem(gains))
    assert found["interval"] == pytest.approx(wald, abs=0.04)
    assert [(r["episode"], r["x"], r["held_by"]) for r in read_csv("apart.csv")] == [
        (a["episode"], a["x"], str(pair[int(b["held"])])) for a, b in rows if a["held"] != b["held"]
    ]
    assert "not the recipes" in cli("compare", *pair, *BOX).stdout


def test_a_run_does_not_differ_from_itself(pair):
    [found] = compared(pair[0], pair[0], *BOX, "--out=apart.csv")
    assert (found["difference"], found["p_value"], found["disagreements"]) == (0, 1, [])
    assert found["interval"][0] == -found["interval"][1] and not read_csv("apart.csv")


def test_each_later_policy_meets_the_first_in_each_region(pair):
    found = compared(*pair, "scripted", "--region=0.3x0.3", "--region=0.3x0.6", "--episodes=2")
    assert [(each["policy"], each["region"]) for each in found] == [
        *product([str(pair[1]), "scripted"], ["0.3x0.3", "0.3x0.6"])
    ]


def test_runs_of_other_regions_and_controls_play_the_first_ones_episodes(pair):
    settings = {"env.region": "0.6x0.6x0.6", "env.anchor": "centred", "train.steps": 20}
    other = reacher.train("joints", overrides=settings)
    [found] = reacher.compare([pair[0], other], episodes=3)
    assert found.other.region == "0.3x0.3"
    assert (found.other.columns["goal"] == found.baseline.columns["goal"]).all()


def test_runs_whose_episodes_would_differ_are_refused(pair):
    fine = reacher.train("smoke", overrides={"env.tolerance": 0.01}).path
    assert "--set env.tolerance=VALUE" in refused("compare", pair[0], fine)
    assert compared(pair[0], fine, *BOX)[0]["settings"] == {"env.tolerance": 0.1}
    push = reacher.train("smoke", overrides={"env.task": "push", "train.steps": 2}).path
    assert "share no episodes" in refused("compare", pair[0], push)
    assert "two or more" in refused("compare", fine)


@pytest.mark.parametrize(("gain", "loss"), [(0.3, 0), (0.02, 0.01), (0.2, 0.25), (0.004, 0)])
def test_the_paired_interval_covers_the_true_difference(gain, loss):
    draws = np.random.default_rng(0).multinomial(200, [gain, loss, 1 - gain - loss], 2000)
    intervals = np.array([paired_interval(b, c, 200) for b, c, _ in draws])
    assert ((intervals[:, 0] <= gain - loss) & (gain - loss <= intervals[:, 1])).mean() > 0.93


def test_a_difference_over_seeds_is_welchs_with_every_permutation():
    these, those = [0.9, 0.72, 0.85, 0.6], [0.5, 0.65, 0.3, 0.55, 0.7]
    found, pooled = difference(these, those), these + those
    welch = stats.ttest_ind(these, those, equal_var=False).confidence_interval()
    assert found.interval == pytest.approx(tuple(welch))
    as_high = [sum(some) >= sum(these) - 1e-9 for some in combinations(pooled, 4)]
    assert found.p_value == pytest.approx(2 * np.mean(as_high))

    below = difference([1.0], these, these_fixed=True)
    one_sample = stats.ttest_1samp(1 - np.array(these), 0).confidence_interval()
    assert (below.p_value, *below.interval) == pytest.approx((2 / 2**4, *one_sample))
    assert difference([1.0] * 3, [1.0] * 3)[:3] == (0, (0, 0), 1)
    assert difference([1.0], those).p_value is None


def test_a_study_is_compared_over_its_seeds():
    variants = "[{name: short}, {name: long, set: {train.steps: 500}}, {name: s, config: scripted}]"
    text = f"set: {{train.steps: 300}}\nvariants: {variants}\nseeds: 2\nevaluate: {{episodes: 10}}"
    cli("sweep", write(text), "--out=out")
    held = [float(row["held"]) for row in read_csv("out/results.csv")]
    long, scripted = compared("out")
    assert long["difference"] == pytest.approx(np.mean(held[2:4]) - np.mean(held[:2]))
    assert (scripted["variant"], scripted["baseline"], scripted["seeds"]) == ("s", "short", 1)
    assert compared("out", "long", "short")[0]["difference"] == pytest.approx(-long["difference"])
    assert "compares recipes" in cli("compare", "out", "--out=rows.csv").stdout
    assert len(read_csv("rows.csv")) == 2
    assert "did you mean long" in refused("compare", "out", "lomg")
    assert "trains nothing" in refused("compare", "out", "--region=0.6x0.6")
    assert "trains nothing" in refused("compare", "out", "--episodes=5")
