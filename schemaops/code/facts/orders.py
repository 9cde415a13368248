"""Which calls give things in no fixed order, and which depend on the order they are given."""

from schemaops.code.facts.draws import rows

LISTINGS = frozenset("os.listdir os.scandir os.walk glob.glob glob.iglob".split())
LISTING_METHODS = frozenset("glob rglob iterdir".split())
SET_ALGEBRA = frozenset("union intersection difference symmetric_difference copy".split())

# `passes`: the result is as unordered as the argument. `fixes`: it holds that order, which matters
# if it is used. `decides`: the order decides which rows or numbers come out.
USES: dict[str, str] = {
    **rows("builtins.", "iter map filter reversed", "passes"),
    **rows("", "itertools.chain itertools.chain.from_iterable tqdm.**.tqdm tqdm.tqdm", "passes"),
    **rows("builtins.", "list tuple dict dict.fromkeys", "fixes"),
    **rows(
        "numpy.", "array asarray fromiter stack vstack hstack concatenate column_stack", "fixes"
    ),
    **rows("pandas.", "concat DataFrame Series Index Categorical", "fixes"),
    **rows("", "polars.concat polars.DataFrame torch.cat torch.stack torch.tensor", "fixes"),
    **rows("", "builtins.zip builtins.enumerate", "numbers"),
    **rows("", "itertools.islice itertools.batched numpy.array_split", "decides"),
    **rows("", "random.* numpy.random.* generator:* sklearn.**.train_test_split", "decides"),
}
# Functions and methods, by their last name, whose result does not depend on the order.
INDIFFERENT = frozenset(
    """sorted sort len set frozenset min max sum any all bool isinstance print pprint Counter unique
    isin is_in issubset issuperset isdisjoint union intersection difference symmetric_difference
    update difference_update intersection_update drop dropna drop_duplicates remove discard unlink
    rmtree debug info warning warn error exception critical log echo mean median std fsum count
    natsorted sort_values sort_index setdiff1d intersect1d union1d in1d assertCountEqual type
    remove_columns nunique value_counts""".split()
)
SORTS = frozenset("sort sort_values sort_index sorted natsorted".split())
