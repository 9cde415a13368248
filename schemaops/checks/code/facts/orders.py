"""The library calls whose results have no fixed order, and those that depend on order."""

from typing import Literal

from schemaops.checks.code.facts.tables import Table, entries, words

# These return a list, so the order is materialized at once. The other listings are lazy.
LISTS = words("os.listdir glob.glob")
LISTINGS = LISTS | words("os.scandir os.walk glob.iglob")
LISTING_METHODS = words("glob rglob iterdir")
SET_ALGEBRA = words("union intersection difference symmetric_difference copy")

# What a function does with the order of its argument.
Use = Literal[
    "lazy",  # The result is as unordered as the argument.
    "materializes",  # The result holds that order, which matters if it is used.
    "stacks",  # The result is a table with its rows in that order.
    "enumerates",  # Positions are handed out in that order.
    "selects",  # The order decides which rows or numbers come out.
]
USES: Table[Use] = Table(
    {
        **entries("builtins.", "iter map filter reversed", "lazy"),
        **entries(
            "", "itertools.chain itertools.chain.from_iterable tqdm.**.tqdm tqdm.tqdm", "lazy"
        ),
        **entries("itertools.", "combinations permutations product", "lazy"),
        **entries("builtins.", "list tuple dict dict.fromkeys", "materializes"),
        **entries(
            "numpy.",
            "array asarray fromiter stack vstack hstack concatenate column_stack",
            "stacks",
        ),
        **entries("numpy.", "abs exp log log1p log2 log10 sqrt cbrt square", "stacks"),
        **entries("pandas.", "concat DataFrame Series Index Categorical", "stacks"),
        **entries(
            "", "polars.concat polars.DataFrame torch.cat torch.stack torch.tensor", "stacks"
        ),
        **entries("", "builtins.zip builtins.enumerate", "enumerates"),
        **entries("", "itertools.islice itertools.batched numpy.array_split", "selects"),
        **entries("", "random.* numpy.random.* sklearn.**.train_test_split", "selects"),
    }
)
# The remaining tables match the last part of a function's or method's name.
SORTS = words("sort sort_values sort_index sorted natsorted")
# These give the same result for any order.
REDUCTIONS = SORTS | words(
    """set frozenset min max sum any all Counter unique isin is_in issubset issuperset isdisjoint
    union intersection difference symmetric_difference mean median std fsum count groupby nunique
    setdiff1d intersect1d union1d in1d value_counts percentile quantile"""
)
# Keyword arguments that are used only for membership tests, so their order is irrelevant.
LOOKUPS = words("stop_words stopwords exclude ignore usecols")
# These use a collection without keeping its order.
ORDER_INSENSITIVE = REDUCTIONS | words(
    """len bool isinstance type print pprint update difference_update intersection_update drop
    dropna drop_duplicates remove discard unlink rmtree debug info warning warn error exception
    critical log echo assertCountEqual remove_columns"""
)
# These concatenate tables or arrays.
CONCATENATIONS = words("concat concatenate vstack hstack append cat")
WRITES = words("write writerow writerows writelines")
# Methods of a polars frame that keep the order of its rows, or choose by it.
POLARS_USES = words(
    """head tail sample slice limit with_row_index with_row_count write_csv write_parquet to_pandas
    sink_parquet sink_csv write_ndjson"""
)
LOGS = words("print debug info warning log set_description set_postfix")
