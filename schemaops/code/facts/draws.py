"""Which calls draw random numbers, and from which generator."""

import re
from collections.abc import Callable

from msgspec import Struct

from schemaops.code.candidates import Topic
from schemaops.code.facts.tables import Table, entries
from schemaops.code.values import UNKNOWN, Call, Kind

Condition = Callable[[Call], bool]


class Draw(Struct, frozen=True):
    """How a call gets its random numbers."""

    # The global generator used when no seed is passed. Empty if only the argument helps.
    generator: str
    # The argument that takes a seed, and its place if it may be passed without its name.
    keyword: str = ""
    position: int | None = None
    # Set if it draws only with certain arguments.
    when: Condition | None = None
    # Whether it draws on some data only.
    likely: bool = False
    topic: Topic = "draw"
    # How to seed it, where neither the argument nor the generator says.
    hint: str = ""


def _with(keyword: str, *values: object, position: int | None = None) -> Condition:
    """The argument is known to have one of these values."""
    return lambda call: (
        (given := call.given(keyword, position)) is not None and given.const in values
    )


def _unless(keyword: str, *values: object) -> Condition:
    """The argument is left out, or is known to have none of these values."""
    return lambda call: (
        keyword not in call.keywords or call.keywords[keyword].const not in (UNKNOWN, *values)
    )


def _random_state(topic: Topic, when: Condition | None = None, likely: bool = False) -> Draw:
    """The convention of scikit-learn: `random_state=`, or else numpy's global generator."""
    return Draw("numpy", "random_state", None, when, likely, topic)


def _both_tasks(names: str) -> str:
    """Return the names of the classifier and the regressor of each family."""
    return " ".join(f"{name}Classifier {name}Regressor" for name in names.split())


def _starts_at_random(call: Call) -> bool:
    return "init" not in call.keywords or call.keywords["init"].kind == "text"


def _may_approximate(call: Call) -> bool:
    """All components, or a share of the variance, need the exact solver."""
    count = call.given("n_components", 0)
    if count is None or isinstance(count.const, float | str | None):
        return False
    return _unless("svd_solver", "full", "covariance_eigh")(call)


def _has_unseeded_sql(call: Call) -> bool:
    texts = [argument.const for argument in call.args if isinstance(argument.const, str)]
    return any(re.search(r"(?i)\brand(n|om)?\(\s*\)", text) for text in texts)


_SKLEARN = "sklearn.**."
_AUGMENTATIONS = """RandomHorizontalFlip RandomVerticalFlip RandomCrop RandomResizedCrop
    RandomRotation RandomAffine RandomErasing ColorJitter RandAugment"""
# Given a seed, these pass it on to their members, even if they draw nothing themselves.
ENSEMBLES = ("sklearn.ensemble.", "imblearn.ensemble.")
# Methods that only one family has, and so tell what an unknown object is.
METHOD_OWNERS: dict[str, Kind] = {
    "randomSplit": "spark",
    "sampleBy": "spark",
    "rvs": "scipy",
    "train_test_split": "datasets",
    **entries("", "uniform_ normal_ bernoulli_ random_ exponential_", "torch"),
}

# None marks an exception to a `*` key.
_DRAWS: dict[str, Draw | None] = {
    **entries(
        "random.",
        """random randint randrange choice choices sample shuffle uniform gauss normalvariate
        triangular betavariate expovariate gammavariate lognormvariate paretovariate getrandbits
        vonmisesvariate weibullvariate binomialvariate randbytes""",
        Draw("random"),
    ),
    "random.Random": Draw("", "x", 0),
    "numpy.random.*": Draw("numpy"),
    **entries(
        "numpy.random.",
        "seed get_state set_state Generator BitGenerator get_bit_generator",
        None,
    ),
    **entries(
        "numpy.random.",
        "default_rng RandomState PCG64 PCG64DXSM MT19937 SFC64",
        Draw("", "seed", 0),
    ),
    "numpy.random.Philox": Draw("", "seed", 0, lambda call: "key" not in call.keywords),
    "numpy.random.SeedSequence": Draw("", "entropy", 0),
    "cupy.random.*": Draw("cupy"),
    **entries("cupy.random.", "default_rng RandomState", Draw("", "seed", 0)),
    **entries("scipy", ".**.rvs :rvs .sparse.random .sparse.rand", Draw("numpy", "random_state")),
    **entries("scipy.stats.", "bootstrap permutation_test", Draw("numpy", "random_state")),
    **entries(
        "scipy.**.", "differential_evolution dual_annealing basinhopping", Draw("numpy", "seed")
    ),
    **entries(
        "scipy.stats.qmc.",
        "Sobol Halton LatinHypercube",
        Draw("", "seed", when=_unless("scramble", False)),
    ),
    "scipy:resample": Draw("numpy", "seed", 1),
    **entries(
        "scipy.cluster.vq.",
        "kmeans kmeans2",
        Draw("numpy", "seed", when=_unless("minit", "matrix")),
    ),
    "pandas:sample": Draw("numpy", "random_state", 4),
    **entries("polars:", "sample shuffle", Draw("polars", "seed")),
    "dask:sample": Draw("", "random_state"),
    "dask:random_split": Draw("", "random_state", 1),
    "dask.array.random.*": Draw("dask"),
    **entries("", "dask.array.random.seed cupy.random.seed", None),
    **entries("dask.array.random.", "default_rng RandomState", Draw("", "seed", 0)),
    "dask_ml.**.train_test_split": _random_state("draw", _unless("shuffle", False)),
    "datasets:shuffle": Draw("numpy", "seed", 0),
    "datasets:train_test_split": Draw("numpy", "seed", when=_unless("shuffle", False)),
    "stream:shuffle": Draw("", "seed", 0),
    "spark:sample": Draw("random", "seed", 2),
    "spark:randomSplit": Draw("", "seed", 1),
    **entries("spark:", "sampleBy takeSample", Draw("", "seed", 2)),
    **entries("pyspark.sql.functions.", "rand randn", Draw("", "seed", 0)),
    **entries(
        "",
        "pyspark.sql.functions.expr spark:filter spark:where spark:selectExpr",
        Draw("", when=_has_unseeded_sql, hint="Give it a seed, as in `rand(0)`."),
    ),
    # These default to the builtin `hash()` of their class name.
    **entries(
        "pyspark.**.",
        f"""{_both_tasks("RandomForest")} KMeans BisectingKMeans GaussianMixture LDA ALS Word2Vec
        CrossValidator TrainValidationSplit MultilayerPerceptronClassifier""",
        Draw("", "seed", likely=True, topic="estimator"),
    ),
    "faker.**.Faker": Draw("faker", topic="faker"),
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
        RepeatedStratifiedKFold RandomizedSearchCV HalvingRandomSearchCV""",
        _random_state("splitter"),
    ),
    **entries(
        _SKLEARN,
        "KFold StratifiedKFold GroupKFold StratifiedGroupKFold",
        _random_state("splitter", _with("shuffle", True, position=1)),
    ),
    **entries(
        _SKLEARN,
        f"""{_both_tasks("RandomForest ExtraTrees ExtraTree Bagging MLP")} IsolationForest TSNE
        FastICA RandomTreesEmbedding GaussianMixture BayesianGaussianMixture TruncatedSVD
        BisectingKMeans LatentDirichletAllocation GaussianRandomProjection SparseRandomProjection
        RBFSampler Nystroem RANSACRegressor BernoulliRBM SpectralClustering MiniBatchKMeans""",
        _random_state("estimator"),
    ),
    _SKLEARN + "learning_curve": _random_state("draw", _with("shuffle", True)),
    _SKLEARN + "KMeans": _random_state("estimator", _starts_at_random),
    **entries(
        _SKLEARN,
        f"{_both_tasks('SGD PassiveAggressive')} TargetEncoder",
        _random_state("estimator", _unless("shuffle", False)),
    ),
    **entries(_SKLEARN, "SVC NuSVC", _random_state("estimator", _with("probability", True))),
    **entries(_SKLEARN, "LinearSVC LinearSVR", _random_state("estimator", _with("dual", True))),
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
        NMF MDS""",
        _random_state("estimator", likely=True),
    ),
    _SKLEARN + "PCA": _random_state("estimator", _may_approximate, likely=True),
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
        Draw("torch", likely=True, topic="loader"),
    ),
    "umap.**.UMAP": _random_state("estimator"),
    **entries("optuna.**.", "TPESampler RandomSampler CmaEsSampler", Draw("", "seed")),
    **entries(
        "torch.",
        """rand randn randint randperm rand_like randn_like randint_like bernoulli multinomial
        normal poisson""",
        Draw("torch", "generator"),
    ),
    **entries(
        "torch:",
        "uniform_ normal_ bernoulli_ random_ exponential_",
        Draw("torch", "generator", likely=True, topic="weights"),
    ),
    **entries("distribution:", "sample rsample", Draw("torch")),
    "torch.nn.functional.gumbel_softmax": Draw("torch"),
    # A new head, which a `Trainer` made later seeds too late.
    "transformers.**.from_pretrained": Draw(
        "torch", when=lambda call: "num_labels" in call.keywords, likely=True, topic="weights"
    ),
    "torch.**.random_split": Draw("torch", "generator", 2),
    "torch.**.DataLoader": Draw(
        "torch", "generator", None, _with("shuffle", True, position=2), topic="loader"
    ),
    **entries(
        "torch.**.",
        "RandomSampler SubsetRandomSampler WeightedRandomSampler",
        Draw("torch", "generator", topic="loader"),
    ),
    **entries(
        "torch.nn.init.",
        """uniform_ normal_ trunc_normal_ xavier_uniform_ xavier_normal_ kaiming_uniform_
        kaiming_normal_ orthogonal_""",
        Draw("torch", "generator", likely=True, topic="weights"),
    ),
    **entries(
        "torch.nn.",
        """Linear Bilinear Conv1d Conv2d Conv3d ConvTranspose2d Embedding EmbeddingBag LSTM GRU RNN
        MultiheadAttention Transformer TransformerEncoderLayer TransformerDecoderLayer""",
        Draw("torch", likely=True, topic="weights"),
    ),
    **entries(
        "tensorflow.random.",
        "normal uniform truncated_normal shuffle categorical gamma poisson",
        Draw("tensorflow", "seed"),
    ),
    **entries(
        "tensorflow.image.random_",
        "flip_left_right flip_up_down brightness contrast crop hue saturation",
        Draw("tensorflow", "seed"),
    ),
    "tensorflow.nn.dropout": Draw("tensorflow", "seed"),
    "tensorflow.random.Generator.from_non_deterministic_state": Draw(
        "", hint="Use `from_seed(0)`."
    ),
    "tensorflow.data.Dataset.list_files": Draw("tensorflow", "seed", 2, _unless("shuffle", False)),
    "keras.utils.split_dataset": Draw("keras", "seed", when=_with("shuffle", True)),
    "tfdata:shuffle": Draw("tensorflow", "seed", 1),
    **entries(
        "keras.random.",
        "normal uniform truncated_normal shuffle randint dropout categorical",
        Draw("keras", "seed"),
    ),
    **entries(
        "keras.**.",
        "image_dataset_from_directory text_dataset_from_directory",
        Draw("numpy", "seed", when=_unless("shuffle", False)),
    ),
    **entries(
        "keras.layers.",
        "Dense Conv1D Conv2D Conv3D Embedding LSTM GRU SimpleRNN",
        Draw(
            "keras",
            when=lambda call: not any("initializer" in k for k in call.keywords),
            likely=True,
            topic="weights",
        ),
    ),
}
DRAWS = Table(_DRAWS)
