"""Copy this into your tests, and put in your own schema and function.

It needs schemaops installed beside pytest. The function takes one table, as pandas, polars or
Arrow. The test fails if it raises, or returns NaN or infinity, on rows that the schema allows.
"""

from features import prepare


def test_prepare_copes_with_all_that_the_schema_allows(schemaops_fuzz):
    schemaops_fuzz("schemas/train.schemaops.yaml", prepare)
