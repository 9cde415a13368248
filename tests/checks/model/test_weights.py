import io
import json
import pickle
import tracemalloc

import numpy as np
import pytest

from schemaops.checks.model.operations.tensors import read_tensors
from schemaops.core.errors import SchemaopsError
from schemaops.data.readers.reader import DataFile

VALUES = np.array([1, -0.0, 0, np.nan, -np.nan, np.inf, -np.inf, -65000, 1e-4])


def saved(save, *arrays, **named):
    content = io.BytesIO()
    save(content, *arrays, **named)
    return content.getvalue()


def safetensors(header, data=b""):
    text = json.dumps(header).encode()
    return len(text).to_bytes(8, "little") + text + data


def one_tensor(type_, values, **keys):
    entry = {"dtype": type_, "shape": [len(values)], "data_offsets": [0, values.nbytes]} | keys
    return safetensors({"__metadata__": {"format": "pt"}, "w": entry}, values.tobytes())


def bfloat16(values):
    return (values.astype("<f4").view("<u4") >> 16).astype("<u2")


def read(project, name, content):
    return read_tensors(DataFile(name, str(project.write(name, content))))


@pytest.mark.parametrize(
    ("name", "content"),
    [
        *(("w.npy", saved(np.save, VALUES.astype(t))) for t in ("<f2", "<f4", ">f4", "<f8")),
        ("w.npy", saved(np.save, bfloat16(VALUES).view("V2"))),
        ("w.npz", saved(np.savez_compressed, w=np.asfortranarray(VALUES.reshape(3, 3)))),
        *(("w.safetensors", one_tensor(f"F{8 * n}", VALUES.astype(f"<f{n}"))) for n in (2, 4, 8)),
        ("w.safetensors", one_tensor("BF16", bfloat16(VALUES))),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_every_float_format_is_counted_alike(project, name, content):
    (tensor,) = read(project, name, content)
    assert (tensor.size, tensor.nans, tensor.infinities, tensor.zeros) == (9, 2, 2, 2)


WHOLE = {
    "w.npy": saved(np.save, VALUES),
    "w.npz": saved(np.savez_compressed, w=VALUES),
    "w.safetensors": one_tensor("F64", VALUES),
}


@pytest.mark.parametrize("name", WHOLE)
def test_a_file_cut_anywhere_is_refused(project, name):
    for length in range(len(WHOLE[name])):
        with pytest.raises(SchemaopsError, match="Cannot read this as"):
            read(project, name, WHOLE[name][:length])


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", WHOLE)
def test_a_damaged_byte_never_crashes(project, name):
    refused = 0
    for place in range(len(WHOLE[name])):
        for byte in b"\x00(\xff":
            content = bytearray(WHOLE[name])
            content[place] = byte
            try:
                read(project, name, bytes(content))
            except SchemaopsError:
                refused += 1
    assert refused > 100


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("w.safetensors", b"\xff" * 16),
        ("w.safetensors", safetensors([])),
        ("w.safetensors", one_tensor("F64", VALUES, shape=[2**60, 2**60])),
        ("w.safetensors", one_tensor("F64", VALUES, data_offsets=[-8, 64])),
        ("w.safetensors", (10**5).to_bytes(8, "little") + b"[" * 10**5),
        ("w.npy", b"\x93NUMPY\x02\x00\xff\xff\xff\xff"),
        ("w.npy", WHOLE["w.npy"].replace(b"(9,), }" + b" " * 15, b"(9" + b"0" * 15 + b",), }")),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_headers_that_lie_are_refused(project, name, content):
    with pytest.raises(SchemaopsError, match="Cannot read this as"):
        read(project, name, content)


def test_pickles_are_never_loaded(project):
    marker = project.root / "loaded"

    class Touch:
        def __reduce__(self):
            return marker.touch, ()

    objects = np.array([Touch()])
    files = {"w.npy": saved(np.save, objects), "w.npz": saved(np.savez, w=objects)}
    for name, content in (files | {"w.pt": pickle.dumps(Touch())}).items():
        with pytest.raises(SchemaopsError, match="pickle"):
            read(project, name, content)
    assert not marker.exists()


def test_memory_does_not_grow_with_the_file(project):
    path = project.write("w.npz", saved(np.savez_compressed, w=np.zeros(5_000_000)))
    tracemalloc.start()
    (tensor,) = read_tensors(DataFile("w.npz", str(path)))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert tensor.zeros == 5_000_000
    assert peak < 8_000_000


def test_zeros_count_in_layer_outputs_but_not_in_weights(models, project):
    project.write("model/config.json", "{}")
    project.write("model/w.npz", saved(np.savez, bias=np.zeros(4), kernel=np.array([1, np.nan])))
    project.write("out.npz", saved(np.savez, half=np.array([0, 1.0]), most=np.array([0, 1, 2])))
    project.schema({"x": "number"}, {}, model={"weights": "model", "layer_outputs": "out.npz"})
    models.run(cache=True)
    assert [finding.message for finding in models.found("unstable-weights")] == [
        "`model/w.npz` has 1 NaN value, in `kernel`.",
        "In `out.npz`, 50% of the outputs of `half` are non-zero; more than 50% must be.",
    ]
    project.write("model/w.npz", saved(np.savez, kernel=np.ones(2)))
    models.run(cache=True)
    assert len(models.found()) == 1
