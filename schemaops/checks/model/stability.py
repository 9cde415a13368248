"""No NaN or infinity in weights or layer outputs, and no layer that is mostly zero."""

from functools import partial

from schemaops.cache import Inputs
from schemaops.checks.context import Dataset
from schemaops.checks.model.files import find_files
from schemaops.checks.model.tensors import SUFFIXES, Tensor, read_tensors
from schemaops.errors import SchemaopsError
from schemaops.findings import Keys, Location, Measurement
from schemaops.readers.reader import DataFile
from schemaops.text import counted, listing, percent, quote


async def check_stability(
    dataset: Dataset, written: str, at: Keys, least_nonzero: float | None
) -> None:
    """`least_nonzero` is None for weights, which may well be zero."""
    files = find_files(dataset, written, at)
    # A model's folder also holds its configuration and its tokenizer.
    for file in [file for file in files if file.path.lower().endswith(SUFFIXES)] or files[:1]:
        try:
            # Weights are large and seldom change, while the rest of a dataset often does.
            tensors = dataset.inputs.remembered(
                f"tensors {file.path}", list[Tensor], partial(_read, file)
            )
            _judge(dataset, file.path, tensors, at, least_nonzero)
        except SchemaopsError as error:
            dataset.failed(error)


def _read(file: DataFile, inputs: Inputs) -> list[Tensor]:
    inputs.local(file.path)
    return read_tensors(file)


def _judge(
    dataset: Dataset, path: str, tensors: list[Tensor], at: Keys, least_nonzero: float | None
) -> None:
    if unread := [tensor for tensor in tensors if tensor.unread]:
        names, types = [t.name for t in unread], sorted({t.unread or "" for t in unread})
        dataset.skipped(f"In {quote(path)}, {listing(names)} of type {listing(types)} went unread.")
    tensors = [tensor for tensor in tensors if tensor.size and not tensor.unread]
    if not tensors:
        raise SchemaopsError("The file holds no numbers to check.", path)
    report = partial(dataset.report, "unstable-weights", "error", at=at, locations=[Location(path)])
    if broken := [tensor for tensor in tensors if tensor.nans or tensor.infinities]:
        counts = {"NaN": sum(t.nans for t in broken), "infinite": sum(t.infinities for t in broken)}
        found = " and ".join(counted(n, f"{kind} value") for kind, n in counts.items() if n)
        names = [tensor.name for tensor in broken]
        where = "" if path.lower().endswith(".npy") else f", in {listing(names)}"
        report(
            f"{quote(path)} has {found}{where}.",
            hint="Training diverged or overflowed: go back to an earlier checkpoint.",
            size=float(sum(counts.values())),
            subject=f"{path} not finite",
        )
    if least_nonzero is None:
        return
    shares = sorted(((t.size - t.zeros) / t.size, t.name) for t in tensors)
    lowest, layer = shares[0]
    dataset.result.measurements.append(
        Measurement(
            name="nonzero-share",
            dataset=dataset.name,
            value=lowest,
            culprit=layer,
            minimum=least_nonzero,
            breaks_limit=lowest <= least_nonzero,
        )
    )
    if dead := [name for share, name in shares if share <= least_nonzero]:
        others = f" The same goes for {listing(dead[1:])}." if dead[1:] else ""
        report(
            f"In {quote(path)}, {percent(lowest)} of the outputs of {quote(layer)} are non-zero; "
            f"more than {percent(least_nonzero)} must be.{others}",
            hint="Check the learning rate and the initialisation, or lower `min_nonzero_share`.",
            size=sum(1 - share for share, _ in shares[: len(dead)]),
            subject=f"{path} mostly zero",
        )
