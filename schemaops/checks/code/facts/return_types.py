"""The types that library calls return, as far as the rules need to know them."""

from schemaops.checks.code.facts.tables import Table, entries, words
from schemaops.checks.code.values import Kind

# Importing one of these makes a file data code, where the rules report more.
DATA_LIBRARIES = words(
    """numpy scipy pandas polars sklearn imblearn torch torchvision tensorflow keras jax datasets
    transformers lightning pytorch_lightning pyspark dask xgboost lightgbm catboost pyarrow duckdb
    mlflow nltk spacy gensim cv2 librosa faker"""
)
# Other spellings of a module.
ALIASES = {
    "tensorflow.keras": "keras",
    "tensorflow.compat.v1": "tensorflow",
    "tensorflow.compat.v2": "tensorflow",
    "pytorch_lightning": "lightning",
    "pandas.np": "numpy",
    "torch.random": "torch",
}
# Types whose methods, attributes and slices are assumed to return the same type.
SELF_RETURNING = words("pandas polars spark dask datasets stream tfdata scipy array path")

RETURNS: Table[Kind] = Table(
    {
        "pandas.*": "pandas",
        "polars.*": "polars",
        "dask.dataframe.*": "dask",
        "scipy.stats.*": "scipy",
        "numpy.*": "array",
        "numpy.random.*": "array",
        "pyspark.sql.SparkSession.builder.*": "spark",
        **entries(
            "pyspark.**.",
            "getOrCreate SparkSession DataFrame SparkContext appName master config",
            "spark",
        ),
        **entries(
            "datasets.**.",
            """load_dataset load_from_disk concatenate_datasets interleave_datasets Dataset
            DatasetDict from_dict from_pandas from_list from_csv from_json""",
            "datasets",
        ),
        **entries("datasets.", "IterableDataset IterableDataset.from_generator", "stream"),
        **entries("tensorflow.data.", "* Dataset.* experimental.*", "tfdata"),
        "tensorflow_datasets.load": "tfdata",
        **entries(
            "keras.**.", "image_dataset_from_directory text_dataset_from_directory", "tfdata"
        ),
        "torch.distributions.*": "distribution",
        "faker.Faker": "faker",
        **entries("pathlib.", "Path PurePath Path.cwd Path.home", "path"),
        "argparse.ArgumentParser": "parser",
        **entries("numpy.random.", "default_rng RandomState Generator", "generator"),
        **entries("random.", "Random SystemRandom", "generator"),
        **entries("builtins.", "str repr format chr bytes input hex", "text"),
        **entries(
            "", "json.dumps os.path.join os.path.basename os.path.dirname time.strftime", "text"
        ),
        **entries("builtins.", "int float bool len round ord hash id", "number"),
        **entries(
            "", "builtins.int.from_bytes time.time time.time_ns os.getpid decimal.Decimal", "number"
        ),
        **entries(
            "",
            "uuid.UUID uuid.uuid5 zlib.crc32 zlib.adler32 random.randint random.randrange",
            "number",
        ),
        **entries("builtins.", "set frozenset", "set"),
        **entries("builtins.", "list sorted", "list"),
        "builtins.tuple": "tuple",
        **entries(
            "",
            "builtins.dict collections.defaultdict collections.OrderedDict collections.Counter",
            "dict",
        ),
    }
)
# Methods that return this type whatever object they are called on.
METHOD_RETURNS: dict[str, Kind] = {
    **entries("", "to_pandas toPandas to_dataframe fetchdf to_frame compute", "pandas"),
    **entries("", "to_numpy numpy", "array"),
    **entries("", "tolist to_list readlines splitlines", "list"),
    "to_dict": "dict",
    "keys": "keys",
    **entries("", "isin is_in between isna notna isnull notnull eq", "mask"),
    "to_iterable_dataset": "stream",
    **entries(
        "",
        """lower upper strip lstrip rstrip casefold title encode decode hexdigest digest isoformat
        strftime read_text removeprefix removesuffix zfill""",
        "text",
    ),
    **entries("", "timestamp toordinal total_seconds", "number"),
}
# Type annotations that `RETURNS` does not explain.
ANNOTATIONS: dict[str, Kind] = {
    "datetime.date": "text",
    **entries("typing.", "Set FrozenSet", "set"),
    **entries("typing.", "List Sequence Iterable Collection", "list"),
    **entries("collections.abc.", "Sequence Iterable Collection", "list"),
}
# Calls and attributes, by their last name, that give a collection of numbers.
NUMBERS = words(
    """range arange randint integers randrange flatnonzero nonzero argsort argmax argmin argwhere
    argpartition digitize searchsorted fit_predict labels_ index codes year month day hour
    dayofweek weekday quarter numpy"""
)
# Pure functions: their result varies between runs only if their arguments do.
PURE = (
    *("builtins.", "math.", "hashlib.", "zlib.", "binascii.", "struct.", "json.dumps", "time."),
    *("datetime.", "numpy.int", "numpy.uint", "mmh3.", "xxhash.", "pyspark.sql.functions."),
    *("os.getenv", "os.environ.get", "calendar.", "base64."),
)
# Hash functions that give the same result in every process.
DIGESTS: Table[bool] = Table(
    {
        **entries(
            "", "hashlib.* zlib.crc32 zlib.adler32 binascii.crc32 mmh3.* xxhash.* farmhash.*", True
        ),
        **entries("", "uuid.uuid5 uuid.uuid3 sklearn.**.murmurhash3_32 joblib.hash", True),
        **entries("pyspark.sql.functions.", "hash xxhash64 md5 sha1 sha2 crc32", True),
        "pandas.util.hash_pandas_object": True,
        **entries("hashlib.", "pbkdf2_hmac scrypt", False),
    }
)
