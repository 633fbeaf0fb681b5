"""A converted connectome on disk. Its arrays are memory-mapped, so jobs on a node share them."""

import json
import zlib
from pathlib import Path

import numpy as np
import pyarrow as pa
import scipy.sparse

from fly.connectome.graph import Connectome
from fly.errors import InputError

FORMAT_VERSION = 1
MANIFEST = "store.json"
ARRAYS = ("ids.npy", "signs.npy", "synapses.npy", "receivers.npy", "offsets.npy")
ANNOTATIONS = "annotations.arrow"


def write_store(connectome: Connectome, folder: Path) -> None:
    graph, table = connectome.synapses, pa.table(dict(connectome.annotations))
    folder.mkdir()
    arrays = connectome.ids, connectome.signs, graph.data, graph.indices, graph.indptr
    for name, array in zip(ARRAYS, arrays, strict=True):
        np.save(folder / name, np.asarray(array))
    with pa.ipc.new_file(str(folder / ANNOTATIONS), table.schema) as writer:
        writer.write_table(table)
    manifest = {
        "format_version": FORMAT_VERSION,
        "name": connectome.name,
        "evidence": connectome.evidence,
        "warnings": connectome.warnings,
        "crc32": _checksums(folder),
    }
    (folder / MANIFEST).write_text(json.dumps(manifest, indent=1) + "\n", encoding="utf-8")


def open_store(folder: Path) -> Connectome:
    """Open a converted connectome.

    Every file's checksum is tested first, because the native kernel would follow a damaged index
    anywhere in memory.
    """
    try:
        manifest = json.loads((folder / MANIFEST).read_text(encoding="utf-8"))
        version, name, evidence = (manifest[key] for key in ("format_version", "name", "evidence"))
        sound = version == FORMAT_VERSION and manifest["crc32"] == _checksums(folder)
    except (FileNotFoundError, ValueError, KeyError, TypeError):
        version, sound = FORMAT_VERSION, False
    if version != FORMAT_VERSION:
        raise InputError(f"{folder} is a store of version {version}, which needs a later flyloop.")
    if not sound:
        raise InputError(f"The store {folder} is damaged. Delete it, and it will be made again.")
    ids, signs, *graph = (np.asarray(np.load(folder / file, mmap_mode="r")) for file in ARRAYS)
    table = pa.ipc.open_file(pa.memory_map(str(folder / ANNOTATIONS))).read_all()
    annotations = {column: table[column].chunk(0) for column in table.column_names}
    synapses = scipy.sparse.csr_array(tuple(graph), shape=(len(ids), len(ids)))
    warnings = tuple(manifest.get("warnings", ()))
    return Connectome(name, evidence, ids, signs, annotations, synapses, warnings=warnings)


def _checksums(folder: Path) -> dict[str, int]:
    files = {name: np.memmap(folder / name, mode="r") for name in (*ARRAYS, ANNOTATIONS)}
    return {name: zlib.crc32(mapped.data) for name, mapped in files.items()}
