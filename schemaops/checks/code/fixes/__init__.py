"""Minimal text edits that clear a finding in code, for `propose`. Start reading at `patch`."""
