import warnings
from itertools import permutations

import numpy as np
import pytest
from sklearn import metrics as sk

from schemaops.checks.model.metrics.definitions import Metric, Outcomes
from schemaops.git.trees import RefTree
from schemaops.reports.metrics import Metrics
from schemaops.schema.model import METRICS

BINARY = {"task": "binary"}
SCORERS = {"precision": sk.precision_score, "recall": sk.recall_score, "f1": sk.f1_score}


@pytest.fixture(autouse=True)
def _quiet_reference():
    warnings.filterwarnings("ignore", module="sklearn")


def assert_same(measured, expected):
    for name, value in expected.items():
        if np.isnan(value):
            assert name not in measured
        else:
            assert measured[name] == pytest.approx(value, abs=1e-9), name


def averaged(y, guess, w):
    return {
        f"{name}_{average}": scorer(y, guess, average=average, sample_weight=w)
        for name, scorer in SCORERS.items()
        for average in ("macro", "weighted")
    } | {"accuracy": sk.accuracy_score(y, guess, sample_weight=w)}


def binary(y, guess, p, w):
    (tn, fp), _ = sk.confusion_matrix(y, guess, sample_weight=w, labels=[0, 1])
    return {name: scorer(y, guess, sample_weight=w) for name, scorer in SCORERS.items()} | {
        "accuracy": sk.accuracy_score(y, guess, sample_weight=w),
        "false_positive_rate": fp / (fp + tn or 1),
        "roc_auc": sk.roc_auc_score(y, p, sample_weight=w),
        "pr_auc": sk.average_precision_score(y, p, sample_weight=w),
        "log_loss": sk.log_loss(y, p, sample_weight=w, labels=[0, 1]),
    }


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_binary_metrics_equal_scikit_learn_with_ties_weights_and_one_class_slices(models, suffix):
    rng = np.random.default_rng(1)
    p, w = rng.random(600).round(1), rng.integers(0, 5, 600) / 3
    part = rng.choice(["mixed", "all", "none"], 600)
    y = np.where(part == "mixed", rng.random(600) < p, part == "all").astype(int)
    guess = (p > 0.6).astype(int)
    table = {"y": y, "guess": guess, "p": p, "w": w, "part": part}
    models.check(BINARY, slices=["part"], suffix=suffix, test=table)
    assert_same(models.values(), binary(y, guess, p, w) | averaged(y, guess, w))
    for name in ("mixed", "all", "none"):
        rows = part == name
        assert_same(models.values(part=name), binary(y[rows], guess[rows], p[rows], w[rows]))
    for (a, b), cell in np.ndenumerate(sk.confusion_matrix(y, guess, sample_weight=w)):
        assert models.values(actual=a, predicted=b)["confusion"] == pytest.approx(cell)


def test_multiclass_metrics_equal_scikit_learn(models):
    rng = np.random.default_rng(2)
    classes, p = np.array(["bird", "cat", "dog"]), (rng.multinomial(8, [0.5, 0.3, 0.2], 500)) / 8
    y, w = classes[(rng.random((500, 1)) > p.cumsum(1)).sum(1)], rng.random(500)
    scores = {f"p_{name}": p[:, i] for i, name in reversed(list(enumerate(classes)))}
    models.check({"task": "multiclass"}, test={"y": y, "w": w, **scores})
    expected = averaged(y, classes[p.argmax(1)], w)
    expected["log_loss"] = sk.log_loss(y, p, sample_weight=w)
    for average in ("macro", "weighted"):
        keys = {"average": average, "sample_weight": w}
        expected[f"roc_auc_{average}"] = sk.roc_auc_score(y, p, multi_class="ovr", **keys)
        expected[f"pr_auc_{average}"] = sk.average_precision_score(y, p, **keys)
    assert_same(models.values(), expected)


def test_a_class_that_is_only_predicted_counts_in_the_macro_average(models):
    y, guess = [1, 1, 2, 2, 3], [1, 4, 2, 2, 1]
    models.check({"task": "multiclass"}, test={"y": y, "guess": guess})
    assert_same(models.values(), averaged(y, guess, None))


@pytest.mark.parametrize("spread", [3.0, 0.0])
def test_regression_metrics_equal_scikit_learn(models, spread):
    rng = np.random.default_rng(3)
    y, w = 1e6 + spread * rng.normal(size=400), rng.integers(1, 4, 400) * 1.0
    guess = y + rng.normal(size=400)
    models.check({"task": "regression"}, test={"y": y, "guess": guess, "w": w})
    scorers = {"mae": sk.mean_absolute_error, "rmse": sk.root_mean_squared_error, "r2": sk.r2_score}
    assert_same(models.values(), {n: f(y, guess, sample_weight=w) for n, f in scorers.items()})


@pytest.mark.parametrize("top", [None, 3])
def test_ranking_metrics(models, top):
    rng = np.random.default_rng(4)
    y, p = rng.choice([0, 0, 0, 1, 2], (40, 5)), rng.integers(0, 4, (40, 5)) * 1.0
    order, w = rng.permutation(200), rng.random(40)
    table = {"q": np.repeat(range(40), 5), "y": y.ravel(), "p": p.ravel(), "w": np.repeat(w, 5)}
    model = {"task": "ranking", "query": "q", "top_k": top}
    models.check(model, test={name: values[order] for name, values in table.items()})

    def reciprocal_rank(relevance, scores):
        orders = [o for o in map(list, permutations(range(5))) if (np.diff(scores[o]) <= 0).all()]
        return np.mean([((relevance[o] > 0) / np.arange(1, 6))[:top].max() for o in orders])

    expected = {
        "ndcg": sk.ndcg_score(y, p, k=top, sample_weight=w),
        "mrr": np.average(list(map(reciprocal_rank, y, p)), weights=w),
    }
    if top is None:
        expected["map"] = np.average(list(map(sk.average_precision_score, y > 0, p)), weights=w)
    assert_same(models.values(), expected)


@pytest.mark.parametrize("name", [*METRICS["binary"], *METRICS["regression"]])
def test_a_rows_influence_is_the_slope_of_the_metric_in_its_weight(name):
    rng = np.random.default_rng(5)
    p, w = rng.random(60).round(1).clip(0.1, 0.9), 0.5 + rng.random(60)
    outcomes = Outcomes(
        w, (rng.random(60) < p) * 1.0, (p > 0.4) * 1.0, p, scores_are_probabilities=True
    )
    metric = Metric.named(name)
    value, influence, _ = metric.linearise(outcomes)
    nudged = [
        metric.linearise(outcomes._replace(weight=w * (1 + 1e-6 * row))) for row in np.eye(60)
    ]
    assert influence == pytest.approx([(n.value - value) / 1e-6 for n in nudged], abs=1e-6)


def test_a_perfect_few_rows_still_get_a_wide_interval(models):
    result = models.check(BINARY, test={"y": [0, 1] * 5, "guess": [0, 1] * 5})
    (accuracy,) = (m for m in result.measurements if m.name == "accuracy")
    assert accuracy.interval == pytest.approx((0.7225, 1), abs=1e-4)


def test_a_limit_is_an_error_with_a_size_and_holds_at_equality(models):
    table = {"y": [1] * 5 + [0] * 5, "guess": [1, 1, 1, 1, 0, 0, 0, 0, 0, 1]}
    limits = {"f1": {"minimum": 0.8}, "false_positive_rate": {"maximum": 0.1}}
    models.check(BINARY | {"metrics": limits}, test=table)
    (finding,) = models.found()
    assert finding.message == "`false_positive_rate` on `test` is 0.2, above the maximum of 0.1."
    assert (finding.severity, finding.size) == ("error", pytest.approx(0.1))


def test_a_limit_against_the_base(models, project):
    model = BINARY | {"metrics": {"accuracy": {"max_decrease": "5%"}}}
    models.write(model, test={"y": [0, 1] * 10, "guess": [0, 1] * 10})
    project.commit()
    for wrong, failures in ((1, 0), (2, 1)):
        models.write(
            model, test={"y": [0, 1] * 10, "guess": [1, 1] * wrong + [0, 1] * (10 - wrong)}
        )
        models.run(base=RefTree(project.tree(), "HEAD"))
        assert len(models.found()) == failures
    assert "0.9, down from 1 at the base" in models.found()[0].message


def test_a_report_says_which_limit_was_missed(models, project):
    model = BINARY | {"metrics": {"accuracy": {"minimum": 0.85, "max_decrease": 0.01}}}
    models.write(model, test={"y": [0, 1] * 10, "guess": [0, 1] * 10})
    project.commit()
    models.write(model, test={"y": [0, 1] * 10, "guess": [1, 1] + [0, 1] * 9})
    (row,) = Metrics(models.run(base=RefTree(project.tree(), "HEAD")).measurements).limits
    assert row.limits == "missed: ≥ base - 0.01; met: ≥ 0.85"
    (row,) = Metrics(models.run().measurements).limits
    assert row.limits == "met: ≥ 0.85; not checked: ≥ base - 0.01"


def test_a_report_shows_the_usual_and_the_listed_metrics_and_the_json_has_all(models):
    result = models.check(BINARY | {"metrics": {"log_loss": {}}}, test=models.calibrated(500))
    (grid,) = Metrics(result.measurements).grids
    assert set(grid.rows) == {
        *("accuracy", "precision", "recall", "f1", "roc_auc", "log_loss"),
        *("prediction-bias", "calibration-error"),
    }
    assert {"f1_macro", "pr_auc_weighted"} <= models.values().keys()


def test_ignored_data_is_not_compared_with_itself(models, project):
    project.write(".gitignore", "*.parquet\n")
    model = BINARY | {"metrics": {"accuracy": {"max_decrease": 0}}}
    models.write(model, test={"y": [0, 1], "guess": [0, 1]})
    project.commit()
    models.run(base=RefTree(project.tree(), "HEAD"))
    assert "no value at the base" in models.skips()


def test_a_limit_that_cannot_be_measured_does_not_pass(models):
    model = BINARY | {"metrics": {"roc_auc": {"minimum": 0.5}}}
    assert models.check(model, test={"y": [0, 1], "guess": [0, 1]}).exit_code() == 2
    assert "it needs scores" in models.failure().message


def test_rows_without_a_prediction_are_told(models):
    models.check(BINARY, test={"y": [0, 1, 1], "guess": [0, 1, None]})
    assert "leave out 1 labelled row" in models.skips()


def test_accuracy_no_better_than_the_majority(models):
    y = np.arange(1000) % 50 == 0
    models.check(BINARY, test={"y": y, "guess": np.arange(1000) == 0})
    assert "always guessing `false`, which is 98%" in models.found("misleading-accuracy")[0].message
    models.check(BINARY, test={"y": y, "guess": y})
    assert not models.found()


@pytest.mark.parametrize(
    ("y", "guess", "keys"),
    [
        ([0.0, 1.0, 1.0], [False, True, False], {}),
        (["No", "Yes", "Yes"], ["No", "Yes", "No"], {}),
        ([-1, 1, 1], [-1, 1, -1], {}),
        (["ham", "spam", "spam"], ["ham", "spam", "ham"], {"positive": "spam"}),
        ([1, 0, 0], [1, 0, 1], {"positive": 0}),
    ],
)
def test_ways_to_write_two_classes(models, y, guess, keys):
    models.check(BINARY | keys, test={"y": y, "guess": guess})
    assert (models.values()["precision"], models.values()["recall"]) == (1, 0.5)


@pytest.mark.parametrize(
    ("model", "table", "words"),
    [
        (BINARY, {"y": ["ham", "spam"], "guess": ["ham", "ham"]}, "add `positive`"),
        (BINARY, {"y": [0, 1, 1], "guess": [0.1, 0.7, 0.9]}, "`role: score`"),
        (BINARY, {"y": ["no", "yes"], "guess": [0, 1]}, "in the same way"),
        (BINARY, {"guess": [0, 1]}, "`role: label`"),
        ({"task": "multiclass", "metrics": {"f1": {}}}, {"y": [0]}, "f1_macro"),
        ({"task": "multiclass"}, {"y": [0, 1], "p_a": [1, 0], "p_b": [0, 1]}, "under `scores`"),
        ({"task": "ranking"}, {"y": [0], "p": [1]}, "`query`"),
        ({"metrics": {"f1": {}}}, {"y": [0]}, "needs a `task`"),
        (BINARY | {"metrics": {"f1": {"max_decrease": "a bit"}}}, {"y": [0]}, "`5%`"),
        ({"track": {"revenu": {}}}, {"revenue": [0]}, "Did you mean `revenue`?"),
    ],
)
def test_what_is_ambiguous_is_refused_with_a_line(models, model, table, words):
    models.check(model, test=table)
    assert words in models.failure().message
    assert models.failure().location.line


def test_several_labels_a_row_are_refused(models):
    columns = {"y": {"type": "list", "items": {"type": "integer"}}}
    models.check({"task": "multiclass"}, columns=columns, test={"y": [[0], [1]], "guess": [0, 1]})
    assert "one class a row in `y`" in models.failure().message


@pytest.mark.parametrize("content", ["id,y\n", "id,y\n7,1\n"])
def test_late_labels_that_match_no_row_are_told(models, project, content):
    project.write("late.csv", content)
    columns, serving = {"y": {"type": "integer", "role": "label"}}, {"id": [1], "guess": [0]}
    models.check(BINARY | {"labels": "late.csv"}, columns=columns, serving=serving)
    assert "No id in `late.csv` matches" in models.skips()


def test_late_labels_are_joined_by_id(models, project):
    project.write("late.csv", "id,y\n3,1\n1,0\n1,0\n4,0\n4,1\n9,1\n")
    serving = {"id": [1, 2, 3, 3, 4], "guess": [0, 1, 1, 0, 1]}
    columns = {"y": {"type": "integer", "role": "label"}}
    models.check(BINARY | {"labels": "late.csv"}, columns=columns, serving=serving)
    assert models.values("serving")["accuracy"] == pytest.approx(2 / 3)
    assert "conflicting labels to 1 row" in models.skips()


def test_sensitive_classes_and_slices_are_not_shown(models):
    y = ["hiv"] * 95 + ["flu"] * 5
    table = {"y": y, "guess": ["hiv"] * 100, "town": ["Ely", "Rye"] * 50}
    columns = {name: {"sensitive": True} for name in ("y", "town")}
    result = models.check({"task": "multiclass"}, columns=columns, slices=["town"], test=table)
    assert models.found("misleading-accuracy")
    assert not any(value in result.to_json() for value in ("hiv", "flu", "Ely"))


@pytest.mark.parametrize(
    ("y", "guess"),
    [
        ([True, False, True, False], ["Yes", "No", "No", "No"]),
        (["Yes", "No", "Yes", "No"], [True, False, False, False]),
        ([1, 0, 1, 0], ["1", "0", "0", "0"]),
    ],
)
def test_classes_match_when_only_one_column_is_text(models, y, guess):
    models.check({"task": "binary"}, test={"y": y, "guess": guess})
    assert (models.values()["precision"], models.values()["recall"]) == (1, 0.5)


@pytest.mark.parametrize(("undefined", "code"), [("test", 2), ("serving", 0)])
def test_a_limit_must_be_measured_on_the_test_snapshot(models, undefined, code):
    tables = {name: {"y": [0, 1] * 50, "p": [0.1, 0.9] * 50} for name in ("test", "serving")}
    tables[undefined]["y"] = [0] * 100
    model = {"task": "binary", "metrics": {"roc_auc": {"minimum": 0.8}}}
    assert models.check(model, **tables).exit_code() == code
