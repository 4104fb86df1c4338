"""usage: octaflow analyze SCAN... --out DIR [--field_mm MM] [--manifest TABLE] [--masks DIR]
                        [--model MODEL]...

Segments en face retinal scans and measures their vessels and foveal avascular zone. SCAN is a file
or a folder. It writes metrics.csv, masks/ and report.html. A rerun does only what is new or
changed, and never overwrites a mask that you have edited.
"""

import sys

from absl import flags

import octaflow_jax
from octaflow_jax.launch import reading_flags

FLAGS = flags.FlagValues()
flags.DEFINE_string("out", None, "The folder for the results.", FLAGS, required=True)
flags.DEFINE_string(
    "field_mm", None, "The scans' width, or WIDTHxHEIGHT, where no DICOM or manifest says.", FLAGS
)
flags.DEFINE_string("eye", None, "OD or OS, where no DICOM or manifest says.", FLAGS)
flags.DEFINE_string(
    "manifest", None, "A CSV or Excel table: file, field_mm, eye, axial_length_mm, others.", FLAGS
)
flags.DEFINE_string(
    "masks",
    None,
    "Measure the masks <scan>_vessels.png, _large_vessels, _faz, _arteries and _veins of this "
    "folder instead of segmenting.",
    FLAGS,
)
flags.DEFINE_multi_string(
    "model", [], "Replaces the bundled model for the masks that it makes", flag_values=FLAGS
)
flags.DEFINE_bool("report", True, "Draw the pictures and write report.html.", FLAGS)
flags.DEFINE_bool("anonymous", False, "Put random codes in place of the scans' names.", FLAGS)
flags.DEFINE_string("key", None, "The key to the codes; by default <out>_key.csv.", FLAGS)
flags.DEFINE_float(
    "reference_axial_length_mm", 23.95, "The eye that the device assumes.", flag_values=FLAGS
)
flags.DEFINE_float("grid_um", 10, "The grid that skeletons are measured on.", flag_values=FLAGS)
flags.DEFINE_integer("workers", None, "Cores to measure on; all by default.", 1, flag_values=FLAGS)
reading_flags.define(FLAGS)


def main(arguments: list[str]) -> int:
    if not arguments:
        raise flags.Error("give at least one scan or folder")
    study = octaflow_jax.analyze(
        arguments,
        FLAGS.out,
        field_mm=FLAGS.field_mm,
        eye=FLAGS.eye,
        manifest=FLAGS.manifest,
        masks=FLAGS.masks,
        models=FLAGS.model,
        report=FLAGS.report,
        anonymous=FLAGS.anonymous,
        key=FLAGS.key,
        reading=reading_flags.options(FLAGS),
        reference_axial_length_mm=FLAGS.reference_axial_length_mm,
        grid_um=FLAGS.grid_um,
        workers=FLAGS.workers,
    )
    for path, error in study.failures.items():
        print(error if str(path) in error else f"{path}: {error}", file=sys.stderr)
    for note in study.notes:
        print(note)
    reused = f" ({study.reused} were up to date)" if study.reused else ""
    done = study.scans - len(study.failures)
    print(f"Measured {done} of {study.scans} scans{reused}: {study.report or study.table}")
    if study.key:
        print(f"Keep the key to the codes private: {study.key}")
    return int(bool(study.failures))
