"""The repository's files as of the work tree, the index or a commit."""

from schemaops.git.trees.stored import IndexTree, RefTree, base_or_none
from schemaops.git.trees.work import Tree

__all__ = ["IndexTree", "RefTree", "Tree", "base_or_none"]
