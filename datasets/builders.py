"""The TFDS builders: OCTA/ODT pairs, labelled retinal scans, and the synthetic sets of each.

A builder stores one split, `examples`. Folds are views of it, so one preparation serves them all.
Images are 16-bit tensors of any size; a label that an example lacks is an empty tensor.
"""

import dataclasses
import importlib.util
import os
import re
import threading
from collections.abc import Iterable, Iterator
from typing import Any, ClassVar

import numpy as np
import tensorflow_datasets as tfds

from octaflow_jax.datasets.description import DataSet
from octaflow_jax.datasets.examples import MASKS, WIDEN, Example

SPLIT = "examples"
# ArrayRecord, which reads single examples, is built for Linux only.
FILE_FORMAT = "array_record" if importlib.util.find_spec("array_record") else "parquet"


@dataclasses.dataclass(eq=False)
class Config(tfds.core.BuilderConfig):
    """Named as its data set is: `anesthetized`, `awake`, `awake_simulated_odt` or any other."""

    examples: Iterable[Example] = ()


class _OfflineInfo(tfds.core.DatasetInfo):
    def initialize_from_bucket(self) -> None:
        """TFDS would look for the data set's name in its public bucket."""


class _Builder(tfds.core.GeneratorBasedBuilder, skip_registration=True):  # type: ignore[call-arg]
    VERSION = tfds.core.Version("1.0.0")
    LABELS: ClassVar[dict[str, type]]

    @classmethod
    def arrays(cls) -> dict[str, type]:
        return {"image": np.uint16, "valid": np.bool_, **cls.LABELS}

    def _create_builder_config(self, builder_config: Config, version: Any) -> Config:
        """Users name their own sets, so an unlisted name deserves no warning."""
        return builder_config

    def _info(self) -> tfds.core.DatasetInfo:
        features: dict[str, Any] = {"name": tfds.features.Text(), "hash": tfds.features.Text()}
        for name, dtype in self.arrays().items():
            features[name] = tfds.features.Tensor(shape=(None, None), dtype=dtype, encoding="zlib")
        return _OfflineInfo(
            builder=self,
            description=type(self).__doc__,
            features=tfds.features.FeaturesDict(features),
            disable_shuffling=True,
        )

    def _split_generators(self, dl_manager: tfds.download.DownloadManager) -> dict[str, Any]:
        return {SPLIT: self._generate_examples()}

    def _generate_examples(self) -> Iterator[tuple[int, Example]]:
        absent: Example = {name: np.zeros((0, 0), dtype) for name, dtype in self.arrays().items()}
        for index, example in enumerate(self.builder_config.examples):
            image = example["image"]
            image = image * np.uint16(WIDEN) if image.dtype == np.uint8 else image
            yield index, absent | example | {"image": image, "name": os.fsencode(example["name"])}

    def _log_download_bytes(self) -> None:
        """Nothing is downloaded, so there is nothing to announce."""

    _log_download_done = _log_download_bytes


class OctaflowPairs(_Builder):
    """OCTA scans of the cortex with aligned ODT (speed × 1000), measured or with bands removed."""

    LABELS: ClassVar = {"odt": np.uint16, "speed": np.float32, "vessels": np.bool_}


class OctaflowMasks(_Builder):
    """Retinal OCTA scans with masks of vessels, arteries, veins or the avascular zone."""

    LABELS: ClassVar = dict.fromkeys(MASKS, np.bool_)


class OctaflowSyntheticCortex(OctaflowPairs):
    """Generated OCTA/ODT pairs with their true speed and vessels."""


class OctaflowSyntheticRetina(OctaflowMasks):
    """Generated retinal scans with their true vessels, arteries, veins and avascular zone."""


BUILDERS = {
    "pairs": OctaflowPairs,
    "simulated_odt": OctaflowPairs,
    "masks": OctaflowMasks,
    "synthetic_cortex": OctaflowSyntheticCortex,
    "synthetic_retina": OctaflowSyntheticRetina,
}


def config_name(dataset: DataSet) -> str:
    name = re.sub(r"\W+", "_", dataset.name, flags=re.ASCII).lower() or "default"
    return f"{name}_simulated_odt" if dataset.kind == "simulated_odt" else name


def build(dataset: DataSet, examples: Iterable[Example], data_dir: os.PathLike[str]) -> str:
    """Stores examples below `data_dir`. Returns the folder that `StoredRecords` opens."""
    tfds.disable_progress_bar()
    config = Config(name=config_name(dataset), examples=examples)
    builder = BUILDERS[dataset.kind](data_dir=data_dir, config=config)
    builder.download_and_prepare(
        download_config=tfds.download.DownloadConfig(try_download_gcs=False),
        file_format=FILE_FORMAT,
    )
    return builder.data_dir


class StoredRecords:
    """Random access to a built data set. Threads share the file, and decode side by side."""

    def __init__(self, folder: os.PathLike[str]) -> None:
        builder = tfds.builder_from_directory(folder)
        raw = tfds.decode.DeserializeMethod.RAW_BYTES
        self._records = builder.as_data_source(SPLIT, deserialize_method=raw)
        self._features = builder.info.features
        self._lock = threading.Lock()

    def __getitem__(self, index: int) -> Example:
        with self._lock:
            record = self._records[index]
        stored = self._features.deserialize_example_np(record)
        text = {key: os.fsdecode(stored.pop(key)) for key in ("name", "hash")}
        return text | {name: array for name, array in stored.items() if array.size}
