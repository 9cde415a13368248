"""The preprocessing steps that learn from data, and the calls that split off a test set."""

from schemaops.checks.code.facts.tables import Table, entries, words
from schemaops.checks.code.values import UNKNOWN, Call, Learns

_SKLEARN = "sklearn.**."

LEARNERS: Table[Learns] = Table(
    {
        **entries(
            _SKLEARN,
            """StandardScaler MinMaxScaler MaxAbsScaler RobustScaler QuantileTransformer
            PowerTransformer KBinsDiscretizer Imputer SimpleImputer KNNImputer IterativeImputer PCA
            KernelPCA IncrementalPCA TruncatedSVD NMF FastICA FactorAnalysis
            LatentDirichletAllocation TfidfVectorizer TfidfTransformer CountVectorizer
            VarianceThreshold""",
            "features",
        ),
        **entries(
            "pyspark.**.",
            "StandardScaler MinMaxScaler Imputer PCA IDF QuantileDiscretizer",
            "features",
        ),
        **entries(
            _SKLEARN,
            """SelectKBest SelectPercentile SelectFpr SelectFdr SelectFwe GenericUnivariateSelect
            RFE RFECV SelectFromModel SequentialFeatureSelector TargetEncoder
            LinearDiscriminantAnalysis""",
            "labels",
        ),
        **entries("imblearn.", "over_sampling.* under_sampling.* combine.*", "labels"),
        **entries("", "boruta.BorutaPy mlxtend.feature_selection.*", "labels"),
        # It changes the mix of the test rows, but passes no label across the split.
        "imblearn.under_sampling.RandomUnderSampler": "features",
        **entries(
            "category_encoders.**.",
            """TargetEncoder CatBoostEncoder LeaveOneOutEncoder WOEEncoder MEstimateEncoder
            JamesSteinEncoder""",
            "labels",
        ),
    }
)
# Functions that learn and transform at once.
LEARNING_FUNCTIONS: Table[Learns] = Table(
    {
        **entries(
            _SKLEARN,
            "scale minmax_scale maxabs_scale robust_scale quantile_transform power_transform",
            "features",
        ),
        **entries("scipy.stats.", "zscore mstats.winsorize", "features"),
    }
)
# Pipelines and other containers, which learn whatever their steps learn.
COMPOSITES = words(
    "Pipeline make_pipeline ColumnTransformer make_column_transformer FeatureUnion make_union"
)
STATISTICS = words("mean median std var min max mode quantile nanmean nanmedian nanstd percentile")
# Functions that score features against the labels, for feature selection.
RANKINGS = words(
    "corr corrwith mutual_info_classif mutual_info_regression f_classif f_regression chi2"
)
SPLITS = words("train_test_split random_split randomSplit")
# Cross-validation functions. They split argument 1, and use worker processes if `n_jobs` is set.
VALIDATORS = words(
    """cross_val_score cross_validate cross_val_predict learning_curve validation_curve
    permutation_test_score"""
)
# The cross-validation functions of XGBoost and LightGBM, which take their own dataset types.
BOOSTER_VALIDATORS = words("xgboost.cv lightgbm.cv")
# Methods that impute, clip or scale values by a statistic that is passed to them.
FILLS = words("fillna fill_null fill_nan nan_to_num where mask clip replace sub div")
# Hyperparameter searches, which cross-validate on the data that they are fitted on.
SEARCHES = words("GridSearchCV RandomizedSearchCV HalvingGridSearchCV HalvingRandomSearchCV")
OPTIMIZERS = words("optimize minimize fmin gp_minimize")
PREDICTIONS = words("predict predict_proba predict_classes predict_generator decision_function")
OUTLIER_DETECTORS = words("IsolationForest LocalOutlierFactor EllipticEnvelope OneClassSVM")
BACKWARD_FILLS = words("bfill backfill backward_fill backward")
# The arguments that pass validation data to a fit, then those that turn on early stopping.
WATCHED_DATA = (
    *("eval_set", "validation_data", "evals", "valid_sets", "eval_dataset", "val_dataloaders"),
)
_STOPPING_OPTIONS = words(
    """early_stopping_rounds early_stopping_round od_wait use_best_model save_best_only
    load_best_model_at_end"""
)
STOPPING_WORDS = _STOPPING_OPTIONS.union(WATCHED_DATA)
# Callbacks and models that act on validation scores. CatBoost keeps its best iteration by default.
STOPPERS = words(
    "EarlyStopping early_stopping ReduceLROnPlateau CatBoostClassifier CatBoostRegressor"
)
# Methods that pick some of the rows.
SELECTIONS = words("sample head tail query filter where take skip slice")


def is_by_row(call: Call) -> bool:
    """Whether the call works row by row, as `mean(axis=1)` does, and so cannot leak across rows."""
    axis = call.keywords.get("axis") or call.keywords.get("dim")
    if call.last in ("mean", "std", "max", "min", "concatenate"):
        axis = axis or call.given("axis", 0 if call.receiver else 1)
    return axis is not None and axis.const not in (0, None, "index")


def stops_early(call: Call) -> bool:
    """Whether the call uses validation data to stop early or to keep the best epoch."""
    monitor = call.keywords.get("monitor")
    if monitor and isinstance(monitor.const, str) and not monitor.const.startswith("val"):
        return False
    if options := [call.keywords[name] for name in _STOPPING_OPTIONS & call.keywords.keys()]:
        return any(option.truth is not False for option in options)
    # The `search` of a Keras tuner keeps its best trial.
    return call.last in STOPPERS or call.last == "search"


def drops_rows(call: Call) -> bool:
    axis = call.given("axis", 1)
    by_column = "columns" in call.keywords or (axis and axis.const not in (0, "index"))
    return not by_column and call.first.const is UNKNOWN and call.first.items is None
