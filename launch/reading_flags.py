"""The flags that say how scans are read, shared by every command that reads them."""

from typing import TYPE_CHECKING

from absl import flags

if TYPE_CHECKING:
    from octaflow_jax.io import ReadOptions


def define(values: flags.FlagValues) -> None:
    flags.DEFINE_integer(
        "bit_depth",
        None,
        "Bits in use in scans of more than 8 bits, such as 12. Needed only if a file does not say.",
        flag_values=values,
    )
    flags.DEFINE_string(
        "crop",
        None,
        "X,Y,WIDTH,HEIGHT of the scan in the image, or none for the whole image. By default the "
        "scan is cut out of a device export, and other images are used whole.",
        flag_values=values,
    )
    flags.DEFINE_string(
        "ignore",
        None,
        "A mask of the image's size, marked where the scan is not to be measured.",
        flag_values=values,
    )


def options(values: flags.FlagValues) -> "ReadOptions":
    from octaflow_jax.io import ReadOptions

    return ReadOptions(values.bit_depth, values.crop, values.ignore)
