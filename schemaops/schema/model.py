"""The schema's `model` section: the task, and limits on the model's metrics."""

from typing import Annotated, Literal

from schemaops.core.text import did_you_mean, quote
from schemaops.schema.bounds import Limits
from schemaops.schema.operations import Age, Budget, ServingLog
from schemaops.schema.section import InvalidError, Section, Share, constrain, doc
from schemaops.schema.snapshot import SnapshotSpec

Task = Literal["binary", "multiclass", "regression", "ranking"]
_BY_CLASS = ("precision", "recall", "false_positive_rate", "f1", "roc_auc", "pr_auc")
_AVERAGED = tuple(f"{name}_{way}" for way in ("macro", "weighted") for name in _BY_CLASS)
# The first of each is the one that is monitored when the schema names none.
METRICS: dict[Task, tuple[str, ...]] = {
    "binary": ("accuracy", *_BY_CLASS, "log_loss", *_AVERAGED),
    "multiclass": ("accuracy", "log_loss", *_AVERAGED),
    "regression": ("mae", "rmse", "r2"),
    "ranking": ("ndcg", "map", "mrr"),
}


class MetricLimits(Limits):
    """Limits on one metric of the model."""

    snapshots: Annotated[
        list[str], doc("The snapshots, or kinds, that the limits hold in. Default: test, serving.")
    ] = []
    in_slices: Annotated[
        bool, doc("`minimum` and `maximum` also hold in each slice, within sampling error.")
    ] = False


class Tracked(MetricLimits):
    """A column whose mean is a real-world measure of the model, such as revenue."""

    better: Annotated[Literal["higher", "lower"], doc("Which way is good.")] = "higher"


class Model(Section):
    """What is expected of the model."""

    task: Annotated[Task | None, doc("What is predicted.")] = None
    positive: Annotated[
        str | None, doc("The positive class of a binary task, unless it is 1, true or yes.")
    ] = None
    threshold: Annotated[
        float | None, doc("With no prediction column, scores above this are positive. Default 0.5.")
    ] = None
    scores: Annotated[
        dict[str, str], doc("The score column of each class, unless its name ends in the class.")
    ] = {}
    query: Annotated[
        str | None, doc("The column whose rows are ranked together. Default: the `group` column.")
    ] = None
    top_k: Annotated[
        int | None, constrain(ge=1), doc("Ranking metrics look at this many rows.")
    ] = None
    labels: Annotated[
        str | SnapshotSpec | None, doc("A file of labels that arrived late, joined by `id`.")
    ] = None
    metrics: Annotated[
        dict[str, MetricLimits],
        doc(
            "The metrics to monitor, with any limits. `f1: {}` has none. Default: the task's first."
        ),
    ] = {}
    sample_rows: Annotated[
        int,
        constrain(ge=1000),
        doc(
            "Beyond this many labelled rows, or unlabelled ones, a sample gives the areas under "
            "curves, bias, calibration, rankings, metrics against late labels, slices, versions "
            "and chunks."
        ),
    ] = 1_000_000
    track: Annotated[dict[str, Tracked], doc("Columns to monitor as real-world metrics.")] = {}
    version_column: Annotated[
        str | None, doc("The column that says which version of the model served a row.")
    ] = None
    min_gap: Annotated[
        Share, doc("How much worse than the other rows a slice must be to count as weak.")
    ] = 0.05
    chunks: Annotated[
        int,
        constrain(ge=1, le=1000),
        doc("How many periods a serving snapshot is cut into."),
    ] = 10
    min_decline: Annotated[
        Share, doc("The smallest decline over time, or from one version to another, to report.")
    ] = 0.02
    max_bias: Annotated[Share, doc("How far the mean prediction may be from the mean label.")] = (
        0.05
    )
    max_calibration_error: Annotated[
        Share, doc("How far scores may be, on average, from the observed rates.")
    ] = 0.05
    concept_drift: Annotated[
        bool, doc("Estimate concept drift. Write `true` to make a lack of scikit-learn an error.")
    ] = True
    min_impact: Annotated[
        Share, doc("The smallest effect of concept drift on a metric to report.")
    ] = 0.02
    age: Annotated[dict[str, Age], doc("Limits on the time since each named stage ran.")] = {}
    weights: Annotated[
        list[str], doc("Weight files: .safetensors, .npz or .npy. Pickles are never loaded.")
    ] = []
    layer_outputs: Annotated[list[str], doc("Files of layers' outputs, in the same formats.")] = []
    min_nonzero_share: Annotated[
        Share,
        doc(
            "More than this share of each layer's outputs must be non-zero. A healthy ReLU layer "
            "is near half, so lower it for those."
        ),
    ] = 0.5
    budgets: Annotated[list[Budget], doc("Limits on the numbers in runs' metrics files.")] = []
    serving_log: Annotated[ServingLog | None, doc("Limits on latency and traffic.")] = None

    def __post_init__(self) -> None:
        if self.task is None:
            for key in ("metrics", "labels", "positive", "scores", "query"):
                if getattr(self, key):
                    raise InvalidError(f"`{key}` needs a `task`: {', '.join(METRICS)}.", key)
            return
        known = METRICS[self.task]
        for name in self.metrics:
            if name not in known:
                advice = did_you_mean(name, known) or f" Choose from {', '.join(known)}."
                message = f"{quote(name)} is not a metric of a {self.task} task.{advice}"
                raise InvalidError(message, "metrics", name)

    @property
    def late_labels(self) -> SnapshotSpec | None:
        return SnapshotSpec(path=self.labels) if isinstance(self.labels, str) else self.labels

    def paths(self) -> list[str]:
        """The files, folders and globs that the model's checks read, as written."""
        return [
            *(table.path for table in (self.late_labels, self.serving_log) if table),
            *(stage.file for stage in self.age.values() if stage.file),
            *self.weights,
            *self.layer_outputs,
            *(budget.file for budget in self.budgets),
        ]
