"""Which calls seed which generators, and where a value that cannot be repeated comes from."""

from schemaops.code.facts.tables import rows

# Each global generator: its name in a message, and the call that seeds it.
GENERATORS = {
    "random": ("the generator of `random`", "random.seed(0)"),
    "numpy": ("numpy's global generator", "np.random.seed(0)"),
    "torch": ("torch's generator", "torch.manual_seed(0)"),
    "tensorflow": ("TensorFlow's generator", "tf.random.set_seed(0)"),
    "keras": ("the generator that Keras 3 uses", "keras.utils.set_random_seed(0)"),
    "polars": ("polars' generator", "pl.set_random_seed(0)"),
    "faker": ("Faker's own generator", "Faker.seed(0)"),
    "dask": ("dask's generator", "da.random.seed(0)"),
    "cupy": ("CuPy's generator", "cupy.random.seed(0)"),
}
_THREE = ("random", "numpy", "torch", "keras")

SEEDERS: dict[str, tuple[str, ...]] = {
    # Keras 3 takes its default seeds from the standard library.
    "random.seed": ("random", "keras"),
    "random.setstate": ("random", "keras"),
    **rows("numpy.random.", "seed set_state", ("numpy",)),
    **rows("torch.", "manual_seed set_rng_state", ("torch",)),
    **rows("torch.cuda.", "manual_seed manual_seed_all", ()),
    **rows(
        "tensorflow.", "random.set_seed set_random_seed random.set_random_seed", ("tensorflow",)
    ),
    "keras.utils.set_random_seed": (*_THREE, "tensorflow"),
    "polars.set_random_seed": ("polars",),
    "faker.**.seed": ("faker",),
    "dask.array.random.seed": ("dask",),
    "cupy.random.seed": ("cupy",),
    **rows("", "lightning.**.seed_everything torch_geometric.**.seed_everything", _THREE),
    **rows("transformers.**.", "set_seed enable_full_determinism", _THREE),
    **rows("", "accelerate.**.set_seed monai.**.set_determinism ignite.**.manual_seed", _THREE),
}
# These seed with a constant unless told otherwise.
DEFAULT_SEEDERS: dict[str, tuple[str, ...]] = {
    "lightning.**.seed_everything": _THREE,
    "monai.**.set_determinism": _THREE,
    **rows("transformers.**.", "Trainer Seq2SeqTrainer", _THREE),
    **rows("trl.**.", "SFTTrainer DPOTrainer GRPOTrainer RewardTrainer", _THREE),
}
# Arguments that are seeds, whatever they are passed to.
KEYWORDS = ("seed", "random_state", "random_seed", "rng", "data_seed", "manual_seed")

# These take their seed among a dict of parameters.
BOOSTERS = ("xgboost.", "lightgbm.", "catboost.")
# Other calls whose first argument is a seed.
KEYS = ("jax.random.PRNGKey", "jax.random.key", "tensorflow.random.Generator.from_seed")
# Libraries whose seeding functions are all listed here.
COMPLETE = ("torch.", "numpy.", "tensorflow.", "keras.")
UNSEEDABLE = rows("", "os.urandom uuid.uuid1 uuid.uuid4 secrets.* random.SystemRandom", True)

# Where a value that differs from run to run comes from.
VOLATILE = {
    **rows(
        "time.",
        "time time_ns monotonic monotonic_ns perf_counter perf_counter_ns process_time",
        "the clock",
    ),
    **rows("datetime.", "datetime.now datetime.utcnow datetime.today date.today", "the clock"),
    **rows("pandas.Timestamp.", "now today utcnow", "the clock"),
    **rows(
        "",
        "pendulum.now pendulum.today arrow.now arrow.utcnow django.utils.timezone.now",
        "the clock",
    ),
    **rows("pyspark.sql.functions.", "current_date current_timestamp now", "the clock"),
    **rows("", "os.getpid os.getppid threading.get_ident builtins.id", "the process"),
    "multiprocessing.current_process": "the process",
    **rows(
        "",
        "os.urandom uuid.uuid1 uuid.uuid4 secrets.* random.SystemRandom torch.seed",
        "system entropy",
    ),
    "pyspark.sql.functions.uuid": "system entropy",
}
# These read the clock when they are given "now" or "today".
DATE_PARSERS = ("numpy.datetime64", "pandas.Timestamp", "pandas.to_datetime")
# These read the clock unless they are given a time, at this position.
CLOCK_BY_DEFAULT = {
    **rows("time.", "localtime gmtime ctime asctime", 0),
    "time.strftime": 1,
    "pyspark.sql.functions.unix_timestamp": 0,
}
