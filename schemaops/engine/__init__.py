"""Engines compute what the checks need from snapshots, in as few scans as possible.

Blocks are cut by size alone and merged in file order, so threads, files and Spark partitions are
one problem and results repeat exactly. What grows with the rows is found by 8-byte hashes that are
confirmed by value, or by a shuffle on Spark. A later pass reads only the parts, or the lines of a
CSV file, that it needs, and line numbers are worked out only for reported rows.
"""
