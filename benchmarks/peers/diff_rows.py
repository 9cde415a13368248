"""Count the rows that only the first CSV file has, with datacompy: diff_rows.py OLD NEW KEY"""

import sys

import datacompy
import polars

old, new, key = sys.argv[1:]
comparison = datacompy.PolarsCompare(*map(polars.read_csv, (old, new)), join_columns=key)
print(comparison.df1_unq_rows.height)
