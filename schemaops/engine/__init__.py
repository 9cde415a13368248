"""Engines compute what the checks need from snapshots, in as few scans as possible."""
