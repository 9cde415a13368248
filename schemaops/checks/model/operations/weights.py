"""Check weights and layer outputs for NaN and infinity, and for layers that are mostly zero."""

from functools import partial

from schemaops.checks.context import Dataset
from schemaops.checks.model.files import find_files
from schemaops.checks.model.operations.tensors import SUFFIXES, Tensor, read_tensors
from schemaops.core.errors import SchemaopsError
from schemaops.core.text import counted, listing, percent, quote
from schemaops.data.readers.reader import DataFile
from schemaops.findings import Keys, Location, Measurement
from schemaops.git.cache import Inputs


async def check_arrays(dataset: Dataset, written: str, at: Keys, min_nonzero: float | None) -> None:
    """Check array files for NaN and infinity and, if `min_nonzero` is set, for too many zeros."""
    files = find_files(dataset, written, at)
    # A model's folder also holds its configuration and its tokenizer.
    for file in [file for file in files if file.path.lower().endswith(SUFFIXES)] or files[:1]:
        try:
            # Weights are large and seldom change, while the rest of a dataset often does.
            tensors = dataset.inputs.remembered(
                f"tensors {file.path}", list[Tensor], partial(_read, file)
            )
            _check_file(dataset, file.path, tensors, at, min_nonzero)
        except SchemaopsError as error:
            dataset.failed(error)


def _read(file: DataFile, inputs: Inputs) -> list[Tensor]:
    # This makes the cached result depend on the file's content.
    inputs.local(file.path)
    return read_tensors(file)


def _check_file(
    dataset: Dataset, path: str, tensors: list[Tensor], at: Keys, min_nonzero: float | None
) -> None:
    if unread := [tensor for tensor in tensors if tensor.unread_type]:
        names = listing([tensor.name for tensor in unread])
        types = listing(sorted({str(tensor.unread_type) for tensor in unread}))
        dataset.skipped(
            f"In {quote(path)}, {names} of type {types} could not be read.", check="model"
        )
    tensors = [tensor for tensor in tensors if tensor.size and not tensor.unread_type]
    if not tensors:
        raise SchemaopsError("The file holds no numbers to check.", path)
    _check_finite(dataset, path, tensors, at)
    if min_nonzero is not None:
        _check_nonzero(dataset, path, tensors, at, min_nonzero)


def _check_finite(dataset: Dataset, path: str, tensors: list[Tensor], at: Keys) -> None:
    broken = [tensor for tensor in tensors if tensor.nans or tensor.infinities]
    if not broken:
        return
    counts = {"NaN": sum(t.nans for t in broken), "infinite": sum(t.infinities for t in broken)}
    found = " and ".join(counted(count, f"{kind} value") for kind, count in counts.items() if count)
    where = "" if path.lower().endswith(".npy") else f", in {listing([t.name for t in broken])}"
    dataset.report(
        "unstable-weights",
        "error",
        f"{quote(path)} has {found}{where}.",
        hint="Training diverged or overflowed: go back to an earlier checkpoint.",
        at=at,
        locations=[Location(path)],
        size=sum(counts.values()),
        subject=f"{path} not finite",
    )


def _check_nonzero(
    dataset: Dataset, path: str, tensors: list[Tensor], at: Keys, minimum: float
) -> None:
    shares = sorted(((t.size - t.zeros) / t.size, t.name) for t in tensors)
    lowest, layer = shares[0]
    dead = [(share, name) for share, name in shares if share <= minimum]
    dataset.result.measurements.append(
        Measurement(
            name="nonzero-share",
            dataset=dataset.name,
            value=lowest,
            culprit=layer,
            minimum=minimum,
            breaks_limit=bool(dead),
            broken_limits=["minimum"] if dead else [],
        )
    )
    if not dead:
        return
    others = f" The same goes for {listing([name for _, name in dead[1:]])}." if dead[1:] else ""
    dataset.report(
        "unstable-weights",
        "error",
        f"In {quote(path)}, {percent(lowest)} of the outputs of {quote(layer)} are non-zero; "
        f"more than {percent(minimum)} must be.{others}",
        hint="Check the learning rate and the initialisation, or lower `min_nonzero_share`.",
        at=at,
        locations=[Location(path)],
        size=sum(1 - share for share, _ in dead),
        subject=f"{path} mostly zero",
    )
