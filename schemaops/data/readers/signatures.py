"""Identify unsupported file types from their first bytes (magic numbers)."""

import re

# Some of these could also start a header, so they count only in a file that is not text.
_BINARY = {
    rb"\xfd7zXZ": "compressed with xz",
    rb"\x04\x22\x4d\x18": "compressed with LZ4",
    rb"7z\xbc\xaf|Rar!|.{257}ustar": "an archive",
    rb".{4}Standard (Jet|ACE) DB": "an Access database",
    rb"PGDMP": "a PostgreSQL dump",
    rb"Obj\x01": "Avro",
    rb"FEA1": "Feather version 1",
    rb"\x89HDF": "HDF5",
    rb"CDF[\x01\x02\x05]": "NetCDF",
    rb"MATLAB": "a MATLAB file",
    rb"\x93NUMPY": "a numpy array",
    rb"\x80[\x02-\x05]": "a pickle",
    rb'.{4}\0{4}\{"': "safetensors",
    rb"RD[XA]\d\n|X\n\0\0\0": "R data",
    rb"<stata_dta>|[\x71-\x73][\x01\x02]\x01\0": "a Stata file",
    rb"\$FL[23]": "an SPSS file",
    rb"\0{12}\xc2\xea\x81\x60": "a SAS file",
    rb"\x89PNG|\xff\xd8\xff|GIF8|II\*\0|MM\0\*|BM.{4}\0{4}|RIFF.{4}WEBP": "an image",
    rb"RIFF|ID3|OggS|fLaC|.{4}ftyp": "audio or video",
}
_DOCUMENTS = {
    rb"%PDF-": "a PDF document",
    rb"(?i)\s*<(!doctype html|html[\s>])": "a web page",
    rb"\s*<\?xml": "XML",
}
# Without those that serve as delimiters or colour a terminal.
_CONTROL = rb"[\0\x03-\x08\x0e-\x19]"
_UTF16 = rb"\xff\xfe|\xfe\xff|(?:[\t-~]\0){4}|(?:\0[\t-~]){4}"


def unreadable_kind(start: bytes, encoding: str) -> str | None:
    """Describe an unsupported file, such as "a pickle". Return None if it may be a text table."""
    controls = len(re.findall(_CONTROL, start))
    signatures = _DOCUMENTS
    if controls or not start[:4].isascii():
        signatures = _BINARY | _DOCUMENTS
    for signature, kind in signatures.items():
        if re.match(signature, start, re.DOTALL):
            return kind
    is_wide_text = re.search("16|32", encoding) or re.match(_UTF16, start)
    # A stray control character does not make text binary.
    return "binary, not text" if controls > 1 + len(start) // 50 and not is_wide_text else None
