"""Ways to read a file directly, for the tests of the readers."""

from schemaops.data.readers.reader import DataFile
from schemaops.data.readers.source import Source
from schemaops.run.initialise import initialise
from schemaops.schema.column import Column
from schemaops.schema.snapshot import SnapshotSpec
from schemaops.tools.infer.reading import settle_reading
from schemaops.tools.infer.schema import Declared


def source(path, declared=None, verbatim=False, **spec):
    columns = {n: Column(type=c) if isinstance(c, str) else c for n, c in (declared or {}).items()}
    return Source(
        [DataFile(path.name, str(path))], SnapshotSpec(path="", **spec), columns, verbatim
    )


def blocks(opened):
    return [block for part in opened.parts() for block in part(None)]


def read(path, declared=None, **spec):
    """Return each column's values. A cell that does not fit is `("misfit", its text)`."""
    found = blocks(source(path, declared, **spec))
    columns = {name: [] for block in found for name in block.names}
    for block in found:
        for name, cells in columns.items():
            values, misfits = block.cells(name)
            texts = [None] * block.rows if misfits is None else misfits.to_pylist()
            pairs = zip(values.to_pylist(), texts, strict=True)
            cells += [value if text is None else ("misfit", text) for value, text in pairs]
    return columns


def lines(path, declared=None, **spec):
    opened = source(path, declared, **spec)
    places = [b.first_position + row for b in blocks(opened) for row in range(b.rows)]
    return [location.line or location.row for location in opened.locate(places)]


def settle(path, **spec):
    """Return the spec, the columns and the notes that `init` starts from."""
    notes = []
    files = [DataFile(path.name, str(path))]
    return *settle_reading(files, SnapshotSpec(path="", **spec), notes.append), notes


def types(path, **spec):
    return {name: column.type for name, column in settle(path, **spec)[1].items()}


def init(project, path, test=None, **spec):
    paths = {"training": path} | ({"test": test} if test else {})
    initialise(project.tree(), paths, SnapshotSpec(path=path, **spec), Declared({}), "data", print)


def brief(findings):
    return [(f.rule, *f.columns, f.count, [p.line or p.row for p in f.locations]) for f in findings]
