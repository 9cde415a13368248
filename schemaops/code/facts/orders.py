"""Which calls give things in no fixed order, and which depend on the order they are given."""

from schemaops.code.facts.tables import rows, words

# These return a list, so the order is fixed at once. The other listings are lazy.
LISTS = words("os.listdir glob.glob")
LISTINGS = LISTS | words("os.scandir os.walk glob.iglob")
LISTING_METHODS = words("glob rglob iterdir")
SET_ALGEBRA = words("union intersection difference symmetric_difference copy")

# `passes`: the result is as unordered as the argument. `fixes`: it holds that order, which matters
# if it is used. `stacks`: it is a table with that order. `numbers`: positions are handed out.
# `decides`: the order decides which rows or numbers come out.
USES: dict[str, str] = {
    **rows("builtins.", "iter map filter reversed", "passes"),
    **rows("", "itertools.chain itertools.chain.from_iterable tqdm.**.tqdm tqdm.tqdm", "passes"),
    **rows("itertools.", "combinations permutations product", "passes"),
    **rows("builtins.", "list tuple dict dict.fromkeys", "fixes"),
    **rows(
        "numpy.", "array asarray fromiter stack vstack hstack concatenate column_stack", "stacks"
    ),
    **rows("pandas.", "concat DataFrame Series Index Categorical", "stacks"),
    **rows("", "polars.concat polars.DataFrame torch.cat torch.stack torch.tensor", "stacks"),
    **rows("", "builtins.zip builtins.enumerate", "numbers"),
    **rows("", "itertools.islice itertools.batched numpy.array_split", "decides"),
    **rows("", "random.* numpy.random.* sklearn.**.train_test_split", "decides"),
}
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
LOGS = words("print debug info warning log set_description set_postfix")
