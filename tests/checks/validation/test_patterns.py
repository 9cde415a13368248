import pyarrow as pa
import pyarrow.compute as pc
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from schemaops.checks.validation.constraints.pattern import MIN_ROWS_FOR_SHORTCUT, Pattern
from schemaops.checks.validation.constraints.shapes import have_one_shape
from schemaops.data.readers.kernels import matches
from schemaops.schema.column import Column
from schemaops.schema.section import InvalidError

PIECES = (
    *"ab0B-.|*+?^$()[]{},é",
    *(r"\d", r"\W", r"\b", r"\.", r"\]", r"\x61", r"\pL", r"\Qa\E", "(?i)", "(?:", "(?P<n>"),
    *("[a-c]", "[^0-9]", r"[\d-]", "[]a]", "[^]a]", "[[:upper:]]", "{2}", "{0,2}", "{,2}", "{01}"),
)
ALPHABET = "abcABC012-.,]{} \né"


@settings(max_examples=300)
@given(st.lists(st.sampled_from(PIECES), min_size=1, max_size=4).map("".join))
def test_cells_of_one_shape_get_one_verdict(pattern):
    try:
        Pattern.of(Column(type="string", pattern=pattern))
    except InvalidError:
        assume(False)
    for template in ("_", "a_", "_a", "a{_,2}", "a{0_}"):
        cells = pa.array([template.replace("_", character) for character in ALPHABET])
        matched = matches(cells, pattern)
        for good in cells.filter(matched).to_pylist()[:3]:
            for bad in cells.filter(pc.invert(matched)).to_pylist():
                assert not have_one_shape(pa.array([good, bad]), pattern)


@pytest.mark.parametrize("odd", ["t-12345", "t-1234x", "T-12345", "t-123é", "t-1234\n", "", None])
def test_the_shortcut_finds_the_one_odd_code(odd):
    codes = ["sliced off", *(f"t-{n:05}" for n in range(MIN_ROWS_FOR_SHORTCUT)), odd, "t-99999"]
    values, pattern = pa.array(codes)[1:], r"t-\d{5}"
    assert have_one_shape(values[:-2], pattern)
    mask = Pattern(pattern).breaks(values)
    found = [] if mask is None else values.filter(mask).to_pylist()
    assert found == ([] if odd in ("t-12345", None) else [odd])
