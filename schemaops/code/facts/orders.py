"""Which calls give things in no fixed order, and which depend on the order they are given."""

from typing import Literal

from schemaops.code.facts.tables import Table, entries, words

# These return a list, so the order is frozen at once. The other listings are lazy.
LISTS = words("os.listdir glob.glob")
LISTINGS = LISTS | words("os.scandir os.walk glob.iglob")
LISTING_METHODS = words("glob rglob iterdir")
SET_ALGEBRA = words("union intersection difference symmetric_difference copy")

# What a function does with the order of its argument.
Use = Literal[
    "passes",  # The result is as unordered as the argument.
    "freezes",  # The result holds that order, which matters if it is used.
    "stacks",  # The result is a table with its rows in that order.
    "numbers",  # Positions are handed out in that order.
    "decides",  # The order decides which rows or numbers come out.
]
USES: Table[Use] = Table(
    {
        **entries("builtins.", "iter map filter reversed", "passes"),
        **entries(
            "", "itertools.chain itertools.chain.from_iterable tqdm.**.tqdm tqdm.tqdm", "passes"
        ),
        **entries("itertools.", "combinations permutations product", "passes"),
        **entries("builtins.", "list tuple dict dict.fromkeys", "freezes"),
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
        **entries("", "builtins.zip builtins.enumerate", "numbers"),
        **entries("", "itertools.islice itertools.batched numpy.array_split", "decides"),
        **entries("", "random.* numpy.random.* sklearn.**.train_test_split", "decides"),
    }
)
# The rest go by a function's or method's last name.
SORTS = words("sort sort_values sort_index sorted natsorted")
# These give the same result for any order.
REDUCTIONS = SORTS | words(
    """set frozenset min max sum any all Counter unique isin is_in issubset issuperset isdisjoint
    union intersection difference symmetric_difference mean median std fsum count groupby nunique
    setdiff1d intersect1d union1d in1d value_counts percentile quantile"""
)
# Arguments that are only looked up in.
LOOKUPS = words("stop_words stopwords exclude ignore usecols")
# These use a collection without keeping its order.
INDIFFERENT = REDUCTIONS | words(
    """len bool isinstance type print pprint update difference_update intersection_update drop
    dropna drop_duplicates remove discard unlink rmtree debug info warning warn error exception
    critical log echo assertCountEqual remove_columns"""
)
# These put one table or array after another.
JOINS = words("concat concatenate vstack hstack append cat")
WRITES = words("write writerow writerows writelines")
# Methods of a polars frame that keep the order of its rows, or choose by it.
POLARS_USES = words(
    """head tail sample slice limit with_row_index with_row_count write_csv write_parquet to_pandas
    sink_parquet sink_csv write_ndjson"""
)
LOGS = words("print debug info warning log set_description set_postfix")
