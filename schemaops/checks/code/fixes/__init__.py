"""Minimal text edits that clear a finding in code, for `propose`.

| Module    | Job                                                                   |
|-----------|-----------------------------------------------------------------------|
| `seeds`   | Chooses a seed for an unseeded call, and where to put it              |
| `edits`   | Turns a rule's `Fix`, which names syntax, into edits of lines of text |
| `rewrite` | Makes those edits in the bytes of a file or a notebook                |
| `patch`   | Fixes a file's findings one by one, and checks that each is gone      |
"""
