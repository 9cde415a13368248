"""The library calls that seed global generators, and those that read the clock or entropy."""

from typing import NamedTuple

from schemaops.checks.code.facts.tables import Table, entries


class Generator(NamedTuple):
    description: str
    seeder: str


# The global generators.
GENERATORS = {
    "random": Generator("the generator of `random`", "random.seed"),
    "numpy": Generator("numpy's global generator", "numpy.random.seed"),
    "torch": Generator("torch's generator", "torch.manual_seed"),
    "tensorflow": Generator("TensorFlow's generator", "tensorflow.random.set_seed"),
    "keras": Generator("the generator that Keras 3 uses", "keras.utils.set_random_seed"),
    "polars": Generator("polars' generator", "polars.set_random_seed"),
    "faker": Generator("Faker's own generator", "faker.Faker.seed"),
    "dask": Generator("dask's generator", "dask.array.random.seed"),
    "cupy": Generator("CuPy's generator", "cupy.random.seed"),
}
# The generators that a "seed everything" call seeds. Keras 3 takes its seeds from `random`.
_USUAL = ("random", "numpy", "torch", "keras")

# The global generators that each call seeds.
SEEDERS: Table[tuple[str, ...]] = Table(
    {
        "random.seed": ("random", "keras"),
        "random.setstate": ("random", "keras"),
        **entries("numpy.random.", "seed set_state", ("numpy",)),
        **entries("torch.", "manual_seed set_rng_state", ("torch",)),
        **entries("torch.cuda.", "manual_seed manual_seed_all", ()),
        "tensorflow.random.set_seed": ("tensorflow",),
        # Code for TensorFlow 1 does not run with Keras 3, and its Keras has no seeding call.
        **entries("tensorflow.", "set_random_seed random.set_random_seed", ("tensorflow", "keras")),
        "keras.utils.set_random_seed": (*_USUAL, "tensorflow"),
        "polars.set_random_seed": ("polars",),
        "faker.**.seed": ("faker",),
        "dask.array.random.seed": ("dask",),
        "cupy.random.seed": ("cupy",),
        **entries("", "lightning.**.seed_everything torch_geometric.**.seed_everything", _USUAL),
        **entries("transformers.**.", "set_seed enable_full_determinism", _USUAL),
        **entries(
            "", "accelerate.**.set_seed monai.**.set_determinism ignite.**.manual_seed", _USUAL
        ),
    }
)
# These seed with a constant unless told otherwise.
DEFAULT_SEEDERS: Table[tuple[str, ...]] = Table(
    {
        "lightning.**.seed_everything": _USUAL,
        "monai.**.set_determinism": _USUAL,
        **entries("transformers.**.", "Trainer Seq2SeqTrainer", _USUAL),
        **entries("trl.**.", "SFTTrainer DPOTrainer GRPOTrainer RewardTrainer", _USUAL),
    }
)
# Arguments that are seeds, whatever they are passed to.
KEYWORDS = ("seed", "random_state", "random_seed", "rng", "data_seed", "manual_seed")

# These take their seed among a dict of parameters.
BOOSTERS = ("xgboost.", "lightgbm.", "catboost.")
# Other calls whose first argument is a seed.
KEY_MAKERS = ("jax.random.PRNGKey", "jax.random.key", "tensorflow.random.Generator.from_seed")
# Libraries whose seeding functions are all listed here.
FULLY_LISTED = ("torch.", "numpy.", "tensorflow.", "keras.")
_ENTROPY = "os.urandom uuid.uuid1 uuid.uuid4 secrets.* random.SystemRandom"
UNSEEDABLE: Table[bool] = Table(entries("", _ENTROPY, True))

# Calls whose result differs between runs, each with the source of the variation.
VOLATILE: Table[str] = Table(
    {
        **entries(
            "time.",
            "time time_ns monotonic monotonic_ns perf_counter perf_counter_ns process_time",
            "the clock",
        ),
        **entries(
            "datetime.", "datetime.now datetime.utcnow datetime.today date.today", "the clock"
        ),
        **entries("pandas.Timestamp.", "now today utcnow", "the clock"),
        **entries(
            "",
            "pendulum.now pendulum.today arrow.now arrow.utcnow django.utils.timezone.now",
            "the clock",
        ),
        **entries("pyspark.sql.functions.", "current_date current_timestamp now", "the clock"),
        **entries("", "os.getpid os.getppid threading.get_ident builtins.id", "the process"),
        "multiprocessing.current_process": "the process",
        **entries("", f"{_ENTROPY} torch.seed pyspark.sql.functions.uuid", "system entropy"),
    }
)
# These read the clock when they are given "now" or "today".
DATE_PARSERS = ("numpy.datetime64", "pandas.Timestamp", "pandas.to_datetime")
# These read the clock unless they are given a time, at this position.
CLOCK_BY_DEFAULT = {
    **entries("time.", "localtime gmtime ctime asctime", 0),
    "time.strftime": 1,
    "pyspark.sql.functions.unix_timestamp": 0,
}
