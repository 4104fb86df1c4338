"""Files to arrays and back: scans, labels, tables and results."""

from octaflow_jax.io.discovery import ScanFile, find_scans, list_images, mark_output
from octaflow_jax.io.labels import read_classes, read_mask, read_odt
from octaflow_jax.io.paths import PathLike, as_path
from octaflow_jax.io.raster import MAX_PIXELS
from octaflow_jax.io.region import Region
from octaflow_jax.io.scans import ReadOptions, Scan, as_scan, content_hash, read_scan
from octaflow_jax.io.stored import DamagedError, read_stored
from octaflow_jax.io.tables import Row, Table, parse_eye, read_file_list, read_table
from octaflow_jax.io.writing import write_bytes, write_csv, write_json, write_png, write_text

__all__ = [
    "MAX_PIXELS",
    "DamagedError",
    "PathLike",
    "ReadOptions",
    "Region",
    "Row",
    "Scan",
    "ScanFile",
    "Table",
    "as_path",
    "as_scan",
    "content_hash",
    "find_scans",
    "list_images",
    "mark_output",
    "parse_eye",
    "read_classes",
    "read_file_list",
    "read_mask",
    "read_odt",
    "read_scan",
    "read_stored",
    "read_table",
    "write_bytes",
    "write_csv",
    "write_json",
    "write_png",
    "write_text",
]
