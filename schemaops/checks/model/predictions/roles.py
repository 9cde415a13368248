"""Find the columns that metrics are computed from, and check them against the `model` key."""

from typing import NamedTuple

from schemaops.checks.model.metrics.definitions import TRACKED, Metric
from schemaops.core.errors import SchemaopsError
from schemaops.core.text import listing, no_such, quote
from schemaops.schema.column import NUMERIC, Role
from schemaops.schema.load import SchemaFile
from schemaops.schema.model import METRICS, MetricLimits, Model
from schemaops.schema.snapshot import KINDS

_HEADLINE_METRICS = ("accuracy", "precision", "recall", "f1", "roc_auc")


class Roles(NamedTuple):
    model: Model
    label: str | None
    prediction: str | None
    scores: list[str]
    weight: str | None
    time: str | None
    query: str | None
    ids: list[str]

    @property
    def label_columns(self) -> list[str]:
        return [self.label] if self.label else []

    @property
    def outputs(self) -> list[str]:
        return [*filter(None, [self.prediction]), *self.scores]

    @property
    def metric_columns(self) -> list[str]:
        """The columns needed to compute the metrics."""
        names = [self.label, *self.outputs, self.weight, self.query, *self.model.track]
        return [*dict.fromkeys(filter(None, names))]

    @property
    def classifies(self) -> bool:
        return self.model.task in ("binary", "multiclass")

    @property
    def class_columns(self) -> list[str]:
        return [*filter(None, [self.label, self.prediction])] if self.classifies else []

    @property
    def tracked(self) -> list[Metric]:
        track = self.model.track.items()
        return [Metric(TRACKED + name, 1 if t.better == "higher" else -1) for name, t in track]

    @property
    def all_metrics(self) -> list[Metric]:
        names = METRICS[self.model.task] if self.model.task else ()
        return [*map(Metric.named, names), *self.tracked]

    @property
    def monitored(self) -> list[Metric]:
        """The metrics that slices, chunks and versions are judged by."""
        task = self.model.task
        names = self.model.metrics or (METRICS[task][:1] if task else ())
        return [*map(Metric.named, names), *self.tracked]

    @property
    def slice_metrics(self) -> list[Metric]:
        """The metrics used to compare a slice with the remaining rows.

        R² is lower wherever the labels vary less, as they do in most slices, so RMSE stands in.
        """
        return [
            *dict.fromkeys(Metric.named("rmse") if m.name == "r2" else m for m in self.monitored)
        ]

    @property
    def subset_metrics(self) -> list[Metric]:
        """The metrics that are measured for slices, chunks and versions, the monitored first."""
        left_out = ("_macro", "_weighted") if self.model.task == "binary" else ("_weighted",)
        others = [metric for metric in self.all_metrics if not metric.name.endswith(left_out)]
        return [*dict.fromkeys([*self.monitored, *others])]

    def is_secondary(self, metric: Metric) -> bool:
        """Whether the metric is minor, and so appears only in the JSON report."""
        name = metric.name if self.model.task == "binary" else metric.name.removesuffix("_macro")
        return self.classifies and name not in _HEADLINE_METRICS and metric not in self.monitored

    def keys_of(self, metric: Metric) -> tuple[str, str, str]:
        """Return the metric's key path in the schema, such as `model`, `metrics`, `f1`."""
        return "model", "track" if metric.is_tracked else "metrics", metric.key

    def limits_of(self, metric: Metric) -> MetricLimits:
        declared = self.model.track if metric.is_tracked else self.model.metrics
        return declared.get(metric.key) or MetricLimits()

    def columns_of(self, metric: Metric) -> list[str]:
        return [metric.key] if metric.is_tracked else self.label_columns


def roles_of(file: SchemaFile, model: Model) -> Roles:
    schema = file.schema

    def only(role: Role) -> str | None:
        names = schema.with_role(role) if model.task else []
        if len(names) > 1:
            message = f"Metrics need one column with `role: {role}`, not {listing(names)}."
            raise file.error(message, "columns", names[1], "role")
        return next(iter(names), None)

    _check_names(file, model)
    roles = Roles(
        model,
        label=only("label"),
        prediction=only("prediction"),
        scores=list(model.scores.values()) or (schema.with_role("score") if model.task else []),
        weight=only("weight"),
        time=next(iter(schema.with_role("time")), None),
        query=(model.query or only("group")) if model.task == "ranking" else None,
        ids=schema.with_role("id") if model.labels else [],
    )
    if model.task:
        _check_task(file, roles)
    return roles


def _check_names(file: SchemaFile, model: Model) -> None:
    """Raise an error if the `model` key names an unknown or unsuitable column or snapshot."""
    schema = file.schema

    def require(noun: str, name: str | None, known: list[str], *keys: str) -> None:
        if name is not None and name not in known:
            raise file.error(no_such(noun, name, known), "model", *keys)

    columns = list(schema.columns)
    require("column", model.query, columns, "query")
    require("column", model.version_column, columns, "version_column")
    if model.version_column:
        _require_type(file, model.version_column, "version")
    for key, name in model.scores.items():
        require("column", name, columns, "scores", key)
    for name in model.track:
        require("column", name, columns, "track", name)
        if schema.columns[name].sensitive:
            message = f"{quote(name)} is sensitive, so its mean cannot be shown or tracked."
            raise file.error(message, "model", "track", name)
        _require_type(file, name)
    for section, declared in (("metrics", model.metrics), ("track", model.track)):
        for name, bounds in declared.items():
            for snapshot in bounds.snapshots:
                require("snapshot", snapshot, [*schema.snapshots, *KINDS], section, name)


def _check_task(file: SchemaFile, roles: Roles) -> None:
    def lacking(what: str, key: str = "task") -> SchemaopsError:
        return file.error(f"`{key}` needs {what}.", "model", key)

    if not roles.label:
        raise lacking("a column with `role: label`")
    if roles.model.metrics and not roles.outputs:
        raise lacking("a column with `role: prediction` or `role: score`", "metrics")
    if roles.model.task == "ranking" and not roles.query:
        raise lacking("`query`, or a column with `role: group`, to tell rankings apart")
    if roles.model.labels and not roles.ids:
        raise lacking("a column with `role: id` to join by", "labels")
    for name in filter(None, [roles.weight, *roles.scores, roles.label, roles.prediction]):
        _require_type(file, name, "class" if name in roles.class_columns else None)
    if not roles.classifies and len(roles.scores) > 1 and (roles.query or not roles.prediction):
        message = f"A {roles.model.task} task takes one column with `role: score`."
        raise file.error(message, "columns", roles.scores[1])


def _require_type(file: SchemaFile, name: str, category: str | None = None) -> None:
    """Raise an error unless the column is numeric or, if `category` is given, any scalar type."""
    type_ = file.schema.columns[name].type
    if type_ in ("list", "struct") or not (category or type_ in (*NUMERIC, "boolean")):
        needed = f"one {category} a row" if category else "numbers"
        message = f"Metrics need {needed} in {quote(name)}, but its type is {type_}."
        raise file.error(message, "columns", name, "type")
