"""The library calls that draw random numbers, and how each of them is seeded."""

import math
import re
from collections.abc import Callable

from msgspec import Struct
from msgspec.structs import replace

from schemaops.checks.code.candidates import Category
from schemaops.checks.code.facts.tables import Table, entries
from schemaops.checks.code.values import ANY, UNKNOWN, Call, Kind

Condition = Callable[[Call], bool]


class RandomCall(Struct, frozen=True):
    """Which generator a call draws from, and which argument seeds it."""

    # The global generator used when no seed is passed. Empty if only the argument helps.
    generator: str
    # The argument that takes a seed, and its position if it may be passed without its name.
    keyword: str = ""
    position: int | None = None
    # If set, the call is random only when its arguments meet this condition.
    when: Condition | None = None
    # Whether the draw affects the result only on some data, so the finding is a warning.
    uncertain: bool = False
    category: Category = "draw"
    # Advice on seeding it, for calls with no seed argument or global generator.
    hint: str = ""


def _with(keyword: str, *values: object, position: int | None = None) -> Condition:
    """Return a condition: the argument is known to have one of these values."""
    return lambda call: (
        (given := call.given(keyword, position)) is not None and given.const in values
    )


def _unless(keyword: str, *values: object) -> Condition:
    """Return a condition: the argument is left out, or is known to have none of these values."""
    return lambda call: (
        keyword not in call.keywords or call.keywords[keyword].const not in (UNKNOWN, *values)
    )


def _random_state(
    category: Category, when: Condition | None = None, uncertain: bool = False
) -> RandomCall:
    """Describe a scikit-learn style call: seeded by `random_state=`, or else by numpy's seed."""
    return RandomCall("numpy", "random_state", None, when, uncertain, category)


def _both_tasks(names: str) -> str:
    """Expand each model family, such as `MLP`, to `MLPClassifier MLPRegressor`."""
    return " ".join(f"{name}Classifier {name}Regressor" for name in names.split())


def _starts_at_random(call: Call) -> bool:
    return "init" not in call.keywords or call.keywords["init"].kind == "text"


def _may_approximate(call: Call) -> bool:
    """Whether this PCA call may use the randomized SVD solver."""
    count = call.given("n_components", 0)
    if count is None or isinstance(count.const, float | str | None):
        return False
    return _unless("svd_solver", "full", "covariance_eigh")(call)


def _has_probabilities(call: Call) -> bool:
    probabilities = call.given("probabilities", 1)
    return probabilities is not None and probabilities.const is not None


def _makes_folds(call: Call) -> bool:
    folds = call.keywords.get("cv")
    return (folds is None or folds.kind == "number") and _unless("shuffle", False)(call)


def _samples_grid(call: Call) -> bool:
    """Whether a randomized search may leave options out. If it tries all, it does so in order."""
    grids, tries = call.given("param_distributions", 1) or ANY, call.keywords.get("n_iter")
    size = 0
    for grid in grids.items or [grids]:
        options = [value.items for value in (grid.fields or {}).values()]
        if not options or not all(options):
            return True
        size += math.prod(len(values or ()) for values in options)
    limit = tries.const if tries else 10
    return not isinstance(limit, int) or size > limit


def _has_unseeded_sql(call: Call) -> bool:
    texts = [argument.const for argument in call.args if isinstance(argument.const, str)]
    return any(re.search(r"(?i)\brand(n|om)?\(\s*\)", text) for text in texts)


_SKLEARN = "sklearn.**."
_OWN_SEED = RandomCall("", "seed", 0)
_TENSORFLOW = RandomCall("tensorflow", "seed")
_WEIGHTS = RandomCall("torch", uncertain=True, category="weights")
_INITIALIZER = replace(_WEIGHTS, keyword="generator")
_AUGMENTATIONS = """RandomHorizontalFlip RandomVerticalFlip RandomCrop RandomResizedCrop
    RandomRotation RandomAffine RandomErasing ColorJitter RandAugment"""
# Ensembles pass their seed on to their member estimators.
ENSEMBLES = ("sklearn.ensemble.", "imblearn.ensemble.")
# Methods that only one library has, which identify an object of unknown type.
METHOD_OWNERS: dict[str, Kind] = {
    "randomSplit": "spark",
    "sampleBy": "spark",
    "rvs": "scipy",
    "train_test_split": "datasets",
    **entries("", "uniform_ normal_ bernoulli_ random_ exponential_ add_adapter", "torch"),
}

# None marks an exception to a `*` key.
_RANDOM_CALLS: dict[str, RandomCall | None] = {
    **entries(
        "random.",
        """random randint randrange choice choices sample shuffle uniform gauss normalvariate
        triangular betavariate expovariate gammavariate lognormvariate paretovariate getrandbits
        vonmisesvariate weibullvariate binomialvariate randbytes""",
        RandomCall("random"),
    ),
    "random.Random": RandomCall("", "x", 0),
    "numpy.random.*": RandomCall("numpy"),
    **entries(
        "numpy.random.", "seed get_state set_state Generator BitGenerator get_bit_generator", None
    ),
    **entries("numpy.random.", "default_rng RandomState PCG64 PCG64DXSM MT19937 SFC64", _OWN_SEED),
    "numpy.random.Philox": RandomCall("", "seed", 0, lambda call: "key" not in call.keywords),
    "numpy.random.SeedSequence": RandomCall("", "entropy", 0),
    "cupy.random.*": RandomCall("cupy"),
    **entries("cupy.random.", "default_rng RandomState", _OWN_SEED),
    **entries("scipy", ".**.rvs :rvs .sparse.random .sparse.rand", _random_state("draw")),
    **entries("scipy.stats.", "bootstrap permutation_test", _random_state("draw")),
    **entries(
        "scipy.**.",
        "differential_evolution dual_annealing basinhopping",
        RandomCall("numpy", "seed"),
    ),
    **entries(
        "scipy.stats.qmc.",
        "Sobol Halton LatinHypercube",
        RandomCall("", "seed", when=_unless("scramble", False)),
    ),
    "scipy:resample": RandomCall("numpy", "seed", 1),
    **entries(
        "scipy.cluster.vq.",
        "kmeans kmeans2",
        RandomCall("numpy", "seed", when=_unless("minit", "matrix")),
    ),
    "pandas:sample": RandomCall("numpy", "random_state", 4),
    **entries("polars:", "sample shuffle", RandomCall("polars", "seed")),
    "dask:sample": RandomCall("", "random_state"),
    "dask:random_split": RandomCall("", "random_state", 1),
    "dask.array.random.*": RandomCall("dask"),
    **entries("", "dask.array.random.seed cupy.random.seed", None),
    **entries("dask.array.random.", "default_rng RandomState", _OWN_SEED),
    "dask_ml.**.train_test_split": _random_state("draw", _unless("shuffle", False)),
    "datasets:shuffle": RandomCall("numpy", "seed", 0),
    "datasets:train_test_split": RandomCall("numpy", "seed", when=_unless("shuffle", False)),
    "datasets.**.interleave_datasets": RandomCall("", "seed", 2, _has_probabilities),
    "stream:shuffle": _OWN_SEED,
    "spark:sample": RandomCall("random", "seed", 2),
    "spark:randomSplit": RandomCall("random", "seed", 1),
    "spark:sampleBy": RandomCall("random", "seed", 2),
    "spark:takeSample": RandomCall("", "seed", 2),
    **entries("pyspark.sql.functions.", "rand randn", _OWN_SEED),
    **entries(
        "",
        "pyspark.sql.functions.expr spark:filter spark:where spark:selectExpr",
        RandomCall("", when=_has_unseeded_sql, hint="Give it a seed, as in `rand(0)`."),
    ),
    # These default to the builtin `hash()` of their class name.
    **entries(
        "pyspark.**.",
        f"""{_both_tasks("RandomForest")} KMeans BisectingKMeans GaussianMixture LDA ALS Word2Vec
        CrossValidator TrainValidationSplit MultilayerPerceptronClassifier""",
        RandomCall("", "seed", uncertain=True, category="estimator"),
    ),
    "faker.**.Faker": RandomCall("faker", category="faker"),
    _SKLEARN + "train_test_split": _random_state("draw", _unless("shuffle", False)),
    **entries(
        _SKLEARN,
        """shuffle resample permutation_importance mutual_info_classif mutual_info_regression
        make_classification make_regression make_blobs make_moons make_circles make_friedman1
        make_multilabel_classification make_swiss_roll make_s_curve make_gaussian_quantiles
        make_hastie_10_2 make_low_rank_matrix make_spd_matrix k_means kmeans_plusplus make_friedman2
        make_friedman3 make_sparse_uncorrelated make_biclusters make_checkerboard""",
        _random_state("draw"),
    ),
    **entries(
        _SKLEARN,
        """ShuffleSplit StratifiedShuffleSplit GroupShuffleSplit RepeatedKFold ParameterSampler
        RepeatedStratifiedKFold HalvingRandomSearchCV""",
        _random_state("splitter"),
    ),
    _SKLEARN + "RandomizedSearchCV": _random_state("splitter", _samples_grid),
    **entries(
        _SKLEARN,
        "KFold StratifiedKFold GroupKFold StratifiedGroupKFold",
        _random_state("splitter", _with("shuffle", True, position=1)),
    ),
    **entries(
        _SKLEARN,
        f"""{_both_tasks("RandomForest ExtraTrees ExtraTree Bagging MLP")} IsolationForest FastICA
        AdaBoostRegressor RandomTreesEmbedding GaussianMixture BayesianGaussianMixture TruncatedSVD
        BisectingKMeans LatentDirichletAllocation GaussianRandomProjection SparseRandomProjection
        RBFSampler Nystroem RANSACRegressor BernoulliRBM SpectralClustering MiniBatchKMeans""",
        _random_state("estimator"),
    ),
    _SKLEARN + "learning_curve": _random_state("draw", _with("shuffle", True)),
    _SKLEARN + "KMeans": _random_state("estimator", _starts_at_random),
    **entries(
        _SKLEARN,
        _both_tasks("SGD PassiveAggressive"),
        _random_state("estimator", _unless("shuffle", False)),
    ),
    **entries(_SKLEARN, "SVC NuSVC", _random_state("estimator", _with("probability", True))),
    # The dual solver shuffles. It was the default before version 1.5, and since is for wide data.
    _SKLEARN + "LinearSVC": _random_state("estimator", _unless("dual", False), uncertain=True),
    _SKLEARN + "LinearSVR": _random_state("estimator", _unless("dual", False)),
    # Only `fit_transform` draws, and only to make folds of its own.
    _SKLEARN + "TargetEncoder": _random_state("estimator", _makes_folds, uncertain=True),
    **entries(
        _SKLEARN,
        "LogisticRegression LogisticRegressionCV Ridge RidgeClassifier",
        _random_state("estimator", _with("solver", "sag", "saga")),
    ),
    **entries(
        _SKLEARN,
        "Lasso LassoCV ElasticNet ElasticNetCV",
        _random_state("estimator", _with("selection", "random")),
    ),
    _SKLEARN + "IterativeImputer": _random_state("estimator", _with("sample_posterior", True)),
    _SKLEARN + "DummyClassifier": _random_state(
        "estimator", _with("strategy", "stratified", "uniform")
    ),
    **entries(
        _SKLEARN,
        f"""{_both_tasks("DecisionTree GradientBoosting HistGradientBoosting")} QuantileTransformer
        NMF MDS TSNE""",
        _random_state("estimator", uncertain=True),
    ),
    _SKLEARN + "PCA": _random_state("estimator", _may_approximate, uncertain=True),
    **entries(
        "imblearn.**.",
        """SMOTE SMOTENC SMOTEN BorderlineSMOTE SVMSMOTE KMeansSMOTE ADASYN RandomOverSampler
        RandomUnderSampler SMOTEENN SMOTETomek ClusterCentroids BalancedRandomForestClassifier
        BalancedBaggingClassifier EasyEnsembleClassifier RUSBoostClassifier""",
        _random_state("estimator"),
    ),
    **entries(
        "torchvision.transforms.",
        " ".join(f"{version}{name}" for version in ("", "v2.") for name in _AUGMENTATIONS.split()),
        RandomCall("torch", uncertain=True, category="loader"),
    ),
    # Without a seed it runs on several threads, so numpy's global seed is not enough.
    "umap.**.UMAP": RandomCall("", "random_state", category="estimator"),
    **entries("optuna.**.", "TPESampler RandomSampler CmaEsSampler", RandomCall("", "seed")),
    **entries(
        "torch.",
        """rand randn randint randperm rand_like randn_like randint_like bernoulli multinomial
        normal poisson""",
        RandomCall("torch", "generator"),
    ),
    **entries("torch:", "uniform_ normal_ bernoulli_ random_ exponential_", _INITIALIZER),
    **entries("distribution:", "sample rsample", RandomCall("torch")),
    "torch.nn.functional.gumbel_softmax": RandomCall("torch"),
    # A new classification head. A `Trainer` that is created afterwards seeds too late for it.
    "transformers.**.from_pretrained": replace(_WEIGHTS, when=lambda c: "num_labels" in c.keywords),
    **entries("", "peft.**.get_peft_model torch:add_adapter", _WEIGHTS),
    "torch.**.random_split": RandomCall("torch", "generator", 2),
    "torch.**.DataLoader": RandomCall(
        "torch", "generator", None, _with("shuffle", True, position=2), category="loader"
    ),
    **entries(
        "torch.**.",
        "RandomSampler SubsetRandomSampler WeightedRandomSampler",
        RandomCall("torch", "generator", category="loader"),
    ),
    **entries(
        "torch.nn.init.",
        """uniform_ normal_ trunc_normal_ xavier_uniform_ xavier_normal_ kaiming_uniform_
        kaiming_normal_ orthogonal_""",
        _INITIALIZER,
    ),
    **entries(
        "torch.nn.",
        """Linear Bilinear Conv1d Conv2d Conv3d ConvTranspose2d Embedding EmbeddingBag LSTM GRU RNN
        MultiheadAttention Transformer TransformerEncoderLayer TransformerDecoderLayer""",
        _WEIGHTS,
    ),
    **entries(
        "tensorflow.random.",
        "normal uniform truncated_normal shuffle categorical gamma poisson",
        _TENSORFLOW,
    ),
    **entries(
        "tensorflow.image.random_",
        "flip_left_right flip_up_down brightness contrast crop hue saturation",
        _TENSORFLOW,
    ),
    "tensorflow.nn.dropout": _TENSORFLOW,
    "tensorflow.random.Generator.from_non_deterministic_state": RandomCall(
        "", hint="Use `from_seed(0)`."
    ),
    "tensorflow.data.Dataset.list_files": RandomCall(
        "tensorflow", "seed", 2, _unless("shuffle", False)
    ),
    "keras.utils.split_dataset": RandomCall("keras", "seed", when=_with("shuffle", True)),
    "tfdata:shuffle": RandomCall("tensorflow", "seed", 1),
    **entries(
        "keras.random.",
        "normal uniform truncated_normal shuffle randint dropout categorical",
        RandomCall("keras", "seed"),
    ),
    **entries(
        "keras.**.",
        "image_dataset_from_directory text_dataset_from_directory",
        RandomCall("numpy", "seed", when=_unless("shuffle", False)),
    ),
    **entries(
        "keras.**.",
        """Dense Conv1D Conv2D Conv3D Convolution1D Convolution2D Conv2DTranspose SeparableConv2D
        ConvLSTM2D Embedding LSTM GRU SimpleRNN MultiHeadAttention""",
        replace(
            _WEIGHTS, generator="keras", when=lambda c: "initializer" not in " ".join(c.keywords)
        ),
    ),
}
RANDOM_CALLS = Table(_RANDOM_CALLS)
