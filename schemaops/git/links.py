"""Find the other names that symbolic links give to a path."""

from collections import defaultdict

from schemaops.core.paths import ancestors
from schemaops.git.repo import LINK_MODE
from schemaops.git.trees import Tree

# Limits recursion, since symlinks to folders can form loops.
_MAX_LINKED_FOLDERS = 4


def with_aliases(tree: Tree, paths: set[str]) -> set[str]:
    """Return the paths, plus the other paths by which tracked symlinks reach them."""
    pointing_at: dict[str, list[str]] = defaultdict(list)
    pointing_below: dict[str, list[str]] = defaultdict(list)
    for link, (mode, _) in tree.entries.items():
        if mode == LINK_MODE and (target := tree.link_target(link)):
            pointing_at["" if target == "." else target].append(link)
            for folder in ancestors(target):
                pointing_below[folder].append(link)
    found = set(paths)
    waiting = [(path, 0) for path in paths] if pointing_at else []
    for path, depth in waiting:
        aliases = [(link, depth) for link in pointing_at[path] + pointing_below[path]]
        if depth < _MAX_LINKED_FOLDERS:
            aliases += [
                (f"{link}/{path[len(folder) :].lstrip('/')}", depth + 1)
                for folder in ancestors(path)
                for link in pointing_at[folder]
            ]
        waiting += [alias for alias in aliases if alias[0] not in found]
        found.update(alias for alias, _ in aliases)
    return found
