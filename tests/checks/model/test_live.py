import numpy as np
import pytest
from support import DATA, needs_data

LIVE = {"task": "binary", "concept_drift": False}


def erring(rates, seed=0, rows=2000):
    rng = np.random.default_rng(seed)
    rates = np.repeat(rates, rows)
    y, shuffled = rng.integers(0, 2, len(rates)), rng.permutation(len(rates))
    table = {"at": np.arange(len(y)), "y": y, "guess": y ^ (rng.random(len(y)) < rates)}
    return {name: values[shuffled] for name, values in table.items()}


@pytest.mark.parametrize(
    ("rates", "rules"),
    [
        ([0.1] * 10, []),
        (np.linspace(0.2, 0.1, 10), []),
        ([0.1] * 6 + [0.17] * 4, ["sudden-decline"]),
        ([0.1] * 9 + [0.17], ["sudden-decline"]),
        (np.linspace(0.1, 0.18, 10), ["slow-decline"]),
    ],
)
def test_declines_in_time_order(models, rates, rules):
    models.check(LIVE, serving=erring(rates))
    assert [finding.rule for finding in models.found()] == rules
    assert models.series("accuracy") == pytest.approx(1 - np.array(rates), abs=0.03)


def test_a_dip_that_passed_is_a_note_naming_its_chunk(models):
    (finding,) = models.check(LIVE, serving=erring([0.1] * 4 + [0.3] + [0.1] * 5)).findings
    assert finding.severity == "note"
    assert "at chunk 5 (from `8000`) of `serving`, and then recovered" in finding.message


def test_the_test_snapshot_comes_before_the_first_chunk(models):
    models.check(LIVE | {"chunks": 1}, test=erring([0.1]), serving=erring([0.2], seed=1))
    assert "on the test snapshot to" in models.found("sudden-decline")[0].message


def test_without_a_time_column_chunks_follow_the_file(models):
    models.check(LIVE | {"chunks": 2}, serving={"y": [1] * 40, "guess": [1] * 20 + [0] * 20})
    assert models.series("accuracy") == [1, 0]


@pytest.mark.parametrize(
    ("distort", "rules"),
    [
        (lambda p: p, []),
        (lambda p: p**0.6, ["prediction-bias"]),
        (lambda p: 0.25 + p / 2, ["miscalibrated-scores"]),
    ],
)
def test_bias_and_calibration(models, distort, rules):
    table = models.calibrated(8000)
    models.check(LIVE, serving={"y": table["y"], "p": distort(table["p"])})
    assert [finding.rule for finding in models.found()] == rules
    assert len(models.series("prediction-bias")) == len(models.series("calibration-error")) == 10


def test_estimates_without_labels_follow_harder_inputs(models):
    easy, hard = models.calibrated(6000, 1), models.calibrated(6000, 2, sharpness=0.8)
    test = models.calibrated(10_000)
    # The scores are not chances until they are calibrated on the test snapshot.
    serving = {"p": np.concatenate([easy["p"], hard["p"]]) ** 2}
    model = LIVE | {"chunks": 2, "threshold": 0.25}
    result = models.check(model, test={"y": test["y"], "p": test["p"] ** 2}, serving=serving)
    realised = [np.mean((part["p"] > 0.5) == part["y"]) for part in (easy, hard)]
    assert models.series("estimated.accuracy") == pytest.approx(realised, abs=0.02)
    assert models.found()[0].message.startswith("Estimated `accuracy` worsened")
    (note,) = (f for f in result.findings if f.rule == "estimated-metrics")
    assert "assumes no concept drift" in note.message


@pytest.mark.parametrize("classes", [3, 12])
def test_estimates_for_many_classes(models, classes):
    p = np.random.default_rng(0).dirichlet([0.3] * classes, 3000)
    columns = {"y": {"type": "integer", "role": "label", "enum": list(range(classes))}}
    serving = {f"p_{code}": p[:, code] for code in range(classes)}
    models.check({"task": "multiclass", "chunks": 1}, columns=columns, serving=serving)
    assert models.series("estimated.accuracy") == pytest.approx([p.max(1).mean()], abs=0.005)


def test_no_labels_and_no_scores_is_told(models):
    columns = {"y": {"type": "number", "role": "label"}}
    models.check({"task": "regression"}, columns=columns, serving={"guess": [0.5] * 300})
    assert "too few labels to judge the model in chunks 1 to 10" in models.skips()


def test_serving_without_labels_is_no_news_beside_a_test_snapshot(models):
    test, serving = erring([0.1]), {"guess": [0, 1] * 150}
    limit = {"minimum": 0.5}
    result = models.check(LIVE | {"metrics": {"f1": limit}}, test=test, serving=serving)
    assert not result.unchecked
    limit["snapshots"] = ["test", "serving"]
    models.check(LIVE | {"metrics": {"f1": limit}}, test=test, serving=serving)
    assert models.skips() == "`f1` was not measured on `serving`: there are no labels."


@needs_data
def test_the_estimate_of_roc_auc_on_car_loans(models, project):
    for name in ("reference", "analysis", "analysis_target"):
        project.write(f"{name}.csv", (DATA / f"drift/car_loan_{name}.csv").read_bytes())
    columns = {
        "id": {"type": "integer", "role": "id"},
        "timestamp": {"type": "timestamp", "role": "time"},
        "repaid": {"type": "integer", "role": "label"},
        "y_pred": {"type": "integer", "role": "prediction"},
        "y_pred_proba": {"type": "number", "role": "score"},
    }
    snapshots = {"test": "reference.csv", "serving": "analysis.csv"}
    model = LIVE | {"metrics": {"roc_auc": {}}}
    project.schema(columns, snapshots, model=model)
    models.run()
    estimated = np.array(models.series("estimated.roc_auc"))
    project.schema(columns, snapshots, model=model | {"labels": "analysis_target.csv"})
    models.run()
    realised = np.array(models.series("roc_auc"))
    print(estimated.round(4), realised.round(4), abs(estimated - realised).max())
    assert len(estimated) == 10
    assert estimated == pytest.approx(realised, abs=0.02)
    assert estimated[5:].max() < estimated[:5].min()


def test_yes_or_no_predictions_are_biased_only_if_more_so_than_on_the_test_snapshot(models):
    def table(seed, threshold):
        rng = np.random.default_rng(seed)
        chance = rng.beta(2, 5, 5000)
        return {"y": (rng.random(5000) < chance) * 1, "guess": (chance > threshold) * 1}

    for threshold, alarms in ((0.5, 0), (0.8, 1)):
        models.check({"task": "binary"}, test=table(0, 0.5), serving=table(1, threshold))
        assert len(models.found("prediction-bias")) == alarms
