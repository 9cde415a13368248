"""The library calls through which a value leaves a program: plots, prints, files and training."""

import re
from functools import cache

from schemaops.checks.code.facts.orders import LOGS
from schemaops.checks.code.facts.tables import words
from schemaops.checks.code.values import Call

# Libraries for user interfaces.
INTERFACES = words("streamlit gradio dash tkinter pygame PyQt5 PyQt6 PySide6 kivy")
_DISPLAY_LIBRARIES = (
    *("matplotlib.", "pylab.", "seaborn.", "plotly.", "altair.", "bokeh.", "missingno.", "folium."),
    *("ipywidgets.", "wordcloud.", "shap.", *(f"{name}." for name in INTERFACES)),
)
_DISPLAY_NAME = re.compile(
    r"plot|(^|_)((im|mat)?show|display|visuali[sz]e|preview)"
    r"|^(scatter(3D)?|hist(2d)?|barh?|errorbar|contourf?|hexbin|pcolormesh|fill_between|annotate)$"
    r"|^(set_(title|[xyz](label|lim|tick))|add_(image|figure))",
    re.IGNORECASE,
)
MAX_PREVIEW_ROWS = 20
PRINTS = LOGS | words("pprint display")
# As the last line of a notebook's cell, these print a few rows.
PREVIEWS = words("head tail tolist to_list")
# These change only the object that they are called on or given.
IN_PLACE = words("append extend insert add update fit shuffle sort")
# The results of these are computed from their arguments, which go nowhere else.
ARITHMETIC = ("builtins.", "math.", "numpy.", "pandas.", "array:", "pandas:", "generator:")
SELECTS = words("shuffle permutation permuted choice choices sample randperm multinomial")

# These draw only to calibrate their probabilities, so their predicted classes repeat.
CALIBRATED = words("SVC NuSVC")
PROBABILITIES = words("predict_proba predict_log_proba")

TRAINS = words(
    "fit fit_generator partial_fit backward step train train_on_batch apply_gradients minimize"
)
_SAVES = re.compile(
    r"save(?!_?fig|_?im)|write|dump|push_to_hub|log_model"
    r"|^to_(csv|parquet|json|pickle|sql|feather|excel|hdf)"
)
_NUMBER_SOURCES = (
    *("random.", "numpy.", "cupy.", "dask.array.", "scipy", "distribution:", "keras.random."),
    *("torch.rand", "torch.normal", "torch.poisson", "torch.bernoulli", "tensorflow.random."),
)


def is_synthetic(call: Call) -> bool:
    """Whether a random call makes up numbers, as opposed to choosing among rows."""
    if call.last in SELECTS and not call.name.startswith("distribution:"):
        return False
    return call.name.startswith(_NUMBER_SOURCES) or call.last.startswith(("make_", "rvs"))


def draws_few(call: Call) -> bool:
    """Whether a random call chooses no more items than a preview shows."""
    if call.last not in ("sample", "choice", "choices", "randint", "randrange"):
        return False
    if not call.keywords.keys().isdisjoint(("frac", "fraction")):
        return False
    position = 0 if call.receiver else 2 if call.last.startswith("rand") else 1
    size = call.given("n", position) or call.given("size") or call.given("k")
    return size is None or (isinstance(size.const, int) and size.const <= MAX_PREVIEW_ROWS)


def prints(call: Call) -> bool:
    return call.last in PRINTS or call.name.startswith(("sys.stdout.", "sys.stderr."))


def displays(call: Call) -> bool:
    if prints(call):
        return False
    return call.name.startswith(_DISPLAY_LIBRARIES) or is_display_function(call.last)


@cache
def is_display_function(name: str) -> bool:
    return _DISPLAY_NAME.search(name) is not None


def is_result(call: Call) -> bool:
    """Whether the call splits rows, trains on them or saves them."""
    if call.last == "fit":
        # Without labels, it may only prepare a plot.
        return not (call.receiver and call.receiver.kind == "model" and len(call.values) == 1)
    is_shown = call.name.startswith(_DISPLAY_LIBRARIES) or prints(call)
    return _is_named_for_result(call.last) and not is_shown


def saves(call: Call) -> bool:
    return _SAVES.search(call.last) is not None


@cache
def _is_named_for_result(name: str) -> bool:
    is_split = name.startswith("cross_val") or name.endswith("_split")
    return is_split or name in TRAINS or _SAVES.search(name) is not None
