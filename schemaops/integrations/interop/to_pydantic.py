"""Write the source of a pydantic model of one serving request."""

from schemaops.core.text import quote
from schemaops.integrations.interop.losses import Losses
from schemaops.schema.load import SchemaFile
from schemaops.tools.request_model.source import RequestModel


def write(file: SchemaFile, losses: Losses) -> str:
    model = RequestModel(file)
    for key, name in model.unenforced:
        losses.add(quote(key), name, "not enforced")
    for name, column in file.schema.columns.items():
        if column.tolerance and column.is_input:
            losses.add("`tolerance`", name, "every request must meet the constraints")
    return model.source(losses.listed("# "))
