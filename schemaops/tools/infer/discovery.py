"""Group data files into datasets: parts into snapshots, and splits with each other."""

import posixpath
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import takewhile

from schemaops.core.paths import covers
from schemaops.core.text import snake_case, unused_name
from schemaops.schema.snapshot import SnapshotSpec
from schemaops.tools.infer.names import (
    SPLIT_WORDS,
    is_label_name,
    is_split_folder,
    split_of,
    subject_words,
)

# This many files with the same columns are one table, whatever they are called.
_MIN_PARTS = 5
# What tells parts apart: numbers, dates and hashes, but not versions such as `v2`.
_PART_NUMBER = re.compile(r"(?<![A-Za-z\d])(?:\d+|[\da-f]{8,})(?:[-_T:][\da-f]+)*(?![A-Za-z\d])")
_ORDER = ["training", None, *list(SPLIT_WORDS)[1:]]


@dataclass(frozen=True)
class Candidate:
    """A file, folder, glob or sheet that may be a snapshot."""

    spec: SnapshotSpec
    # None if it cannot be read.
    columns: frozenset[str] | None

    @cached_property
    def stem(self) -> str:
        """The path without suffixes or part numbers, and with any sheet or table added."""
        plain = re.sub(r"-[\d*]+-of-[\d*]+(-[\da-f]+)?|\*", "", stem_of(self.spec.path))
        return "/".join([plain, *self.spec.chosen.values()])

    @cached_property
    def split(self) -> str | None:
        """The split that its file name or folder gives, as in `train.csv` or `test/a.csv`."""
        *folders, name = self.stem.split("/")
        return split_of("/".join([*filter(is_split_folder, folders), name]))


def stem_of(path: str) -> str:
    return re.sub(r"(?<=[^/])(\.snappy)?(\.\w+)?(\.gz|\.zst|\.bz2|\.json)?$", "", path, count=1)


def shared_depth(*paths: str) -> int:
    """Return how many folders, from the top, the paths have in common."""
    levels = zip(*(path.split("/")[:-1] for path in paths), strict=False)
    return len([*takewhile(lambda names: len(set(names)) == 1, levels)])


def splits_among(paths: Sequence[str]) -> list[str]:
    """Return the splits, such as `test`, that the paths name below their common folder."""
    shared = shared_depth(*paths)
    below = ("/".join(path.split("/")[shared:]) for path in paths)
    found = {Candidate(SnapshotSpec(path=path), None).split for path in below}
    return [split or "other" for split in _ORDER if split in found]


def join_parts(candidates: Sequence[Candidate], paths: Collection[str]) -> Iterator[Candidate]:
    """Replace a table's part files by one folder or glob, if it matches no other of `paths`."""
    by_folder = defaultdict(list)
    for candidate in candidates:
        by_folder[posixpath.dirname(candidate.spec.path)].append(candidate)
    for folder, inside in by_folder.items():
        nearby = [path for path in paths if covers(folder, path)]
        is_split = is_split_folder(posixpath.basename(folder))
        sizes, groups = Counter((each.columns, each.split) for each in inside), defaultdict(list)
        for each in inside:
            name, size = posixpath.basename(each.spec.path), sizes[each.columns, each.split]
            is_all = folder and size == len(nearby) and (is_split or size >= _MIN_PARTS)
            pattern = folder if is_all else posixpath.join(folder, _PART_NUMBER.sub("*", name))
            groups[pattern, each.columns].append(each)
        for (pattern, columns), parts in groups.items():
            # A lone part of a folder for serving will be joined by others.
            is_several = len(parts) > 1 or (pattern == folder and parts[0].split == "serving")
            is_exact = is_several and sum(covers(pattern, p) for p in nearby) == len(parts)
            if is_exact and not parts[0].spec.chosen:
                is_all = (
                    folder and len(parts) == len(nearby) and not split_of(pattern[len(folder) :])
                )
                spec = SnapshotSpec(path=folder if is_all else pattern, header=parts[0].spec.header)
                yield Candidate(spec, columns)
            else:
                yield from parts


def pair_splits(candidates: Collection[Candidate]) -> list[dict[str, Candidate]]:
    """Return the datasets, each as its snapshots by name, with the baseline first."""
    datasets: list[dict[str, Candidate]] = []
    for candidate in sorted(candidates, key=lambda c: (_ORDER.index(c.split), c.stem)):
        split = candidate.split or "training"
        fits = [_fit(candidate, *dataset.values()) for dataset in datasets if split != "training"]
        best = max(filter(None, fits), default=None)
        if best and fits.count(best) == 1:
            dataset = datasets[fits.index(best)]
            number = 1 + sum(name.startswith(split) for name in dataset)
            dataset[split if number == 1 else f"{split}_{number}"] = candidate
        else:
            datasets.append({split: candidate})
    return datasets


def _fit(candidate: Candidate, baseline: Candidate, *_: Candidate) -> tuple[int, ...] | None:
    """Score how well a test or serving table matches a training table; None if not at all."""
    ours, theirs = candidate.columns, baseline.columns
    is_namesake = subject_words(candidate.stem) == subject_words(baseline.stem)
    folders = [subject_words(posixpath.dirname(each.stem)) for each in (candidate, baseline)]
    if candidate.split == baseline.split or not (is_namesake or folders[0] == folders[1]):
        return None
    if ours is None or theirs is None or not (candidate.spec.header and baseline.spec.header):
        is_alike = is_namesake and candidate.spec.header == baseline.spec.header
    else:
        # A later split may lack the label, and add what was logged.
        has_features = len(theirs - ours) <= max(1, len(theirs) / 5)
        shared = len(ours & theirs) / max(len(ours), len(theirs))
        is_alike = shared >= 0.5 and (is_namesake or has_features)
    depth = shared_depth(candidate.stem, baseline.stem)
    return (is_namesake, bool(baseline.split), depth) if is_alike else None


def holds_labels_of(labels: Candidate, features: Candidate) -> bool:
    """Whether two files are named as `y_train` and `X_train` are."""
    ours, theirs = ({*subject_words(each.stem)} for each in (labels, features))
    return is_label_name("_".join(ours - theirs)) and theirs - ours <= {"x", "features"}


def dataset_names(baselines: Sequence[Candidate], taken: Collection[str], root: str) -> list[str]:
    """Name each dataset after its file, adding its folders until the names differ.

    A file such as `data/train.csv` is named after `root`, the repository's folder.
    """
    parts = [
        [name for part in each.stem.split("/") if (name := "_".join(subject_words(part)))]
        or [snake_case(root) or "data"]
        for each in baselines
    ]
    names: Mapping[int, str] = {number: own[-1] for number, own in enumerate(parts)}
    for depth in range(2, max(map(len, parts), default=0) + 1):
        uses = Counter([*names.values(), *taken])
        names = {n: "_".join(parts[n][-depth:]) if uses[v] > 1 else v for n, v in names.items()}
    used = list(taken)
    for name in names.values():
        used.append(unused_name(name, used))
    return used[len(taken) :]
