"""The engine for a Spark cluster. It runs the local engine's readers and measures on executors.

Measures run in `mapInArrow`, and their states merge in a tree. For uniqueness, references and
overlap, keys are shuffled by hash and compared by value. Joins, samples and model metrics shuffle
keys or hashes, and add up totals. Only a few states, counts, examples and samples reach the driver.
"""

from schemaops.data.readers.source import Source
from schemaops.engine.spark.files import FilePartitions
from schemaops.engine.spark.session import Session, require_supported_version, start_session
from schemaops.engine.spark.table import SparkTable
from schemaops.engine.table import Engine, Table


class SparkEngine(Engine):
    def __init__(self, session: Session | None = None) -> None:
        super().__init__()
        self._session = session or start_session()
        require_supported_version(self._session.version)

    def _table(self, source: Source) -> Table:
        return SparkTable(FilePartitions(self._session, source), source)
