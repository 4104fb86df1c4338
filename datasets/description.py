"""What a data set is made from, and how it is split."""

import dataclasses
from typing import Any, Literal, get_args

from octaflow_jax.errors import InputError

Kind = Literal["pairs", "simulated_odt", "masks", "synthetic_cortex", "synthetic_retina"]
Label = Literal["vessels", "large_vessels", "faz", "artery_vein"]

SEEDS_PER_SET = 1_000_000


@dataclasses.dataclass(frozen=True)
class DataSet:
    """A folder of labelled scans, or a recipe for synthetic ones.

    Attributes:
        kind: `pairs` has octa/ and odt/; `simulated_odt` is the same with the ODT's bands removed;
            `masks` has image/ and label/. The synthetic kinds need no folder.
        path: The folder, which may be on gs://.
        name: What the set is called, such as `awake`. If the folder has a subfolder of this name,
            only that is read.
        fold: The fold that is the test split, from 0. With None, nothing is held out for testing.
        folds: The number of folds.
        validation: The share of the remaining animals that is the validation split.
        groups: A table with the columns file and animal. By default, each subfolder is an animal.
        ungrouped: Allows folds although the animals are unknown.
        train_list: A split file: on each line a scan, or a scan and its label, relative to `path`.
            In its name, `{fold}` stands for the fold.
        validation_list: The same, for the validation split.
        test_list: The same, for the test split.
        label: The mask that label/ holds.
        artery: For `artery_vein`, the arteries' value in the labels, as 1, 255,0,0 or #ff0000.
            Several are joined by +.
        vein: The same for veins.
        faz_from_gap: Whether to take the central gap of a capillary mask as the FAZ label.
        count: The number of synthetic scans.
        seed: Chooses the synthetic scans. Sets with different seeds share none.
        options: (name, value) pairs for `simulate_pair` or `simulate_retina`.
        bit_depth: See `io.ReadOptions`.
        crop: See `io.ReadOptions`.
        ignore: See `io.ReadOptions`.
        in_memory: Whether to hold the examples in memory instead of storing them with TFDS.
        prepared: The folder for stored data, which may be on gs://. By default the user's cache.
    """

    kind: Kind = "pairs"
    path: str = ""
    name: str = ""

    fold: int | None = None
    folds: int = 5
    validation: float = 0.1
    groups: str = ""
    ungrouped: bool = False
    train_list: str = ""
    validation_list: str = ""
    test_list: str = ""

    label: Label = "vessels"
    artery: str = ""
    vein: str = ""
    faz_from_gap: bool = False

    count: int = 64
    seed: int = 0
    options: tuple[tuple[str, Any], ...] = ()

    bit_depth: int | None = None
    crop: str | None = None
    ignore: str | None = None

    in_memory: bool = False
    prepared: str = ""

    def __post_init__(self) -> None:
        for field, choices in (("kind", get_args(Kind)), ("label", get_args(Label))):
            if (value := getattr(self, field)) not in choices:
                raise InputError(f"{field} is {value!r}; choose from {', '.join(choices)}")
        if self.folds < 2:
            raise InputError(f"folds is {self.folds}; there must be at least 2")
        if self.fold is not None and not 0 <= self.fold < self.folds:
            raise InputError(f"fold is {self.fold}; expected 0 to {self.folds - 1}")
        if not 0 <= self.validation < 1:
            raise InputError(f"validation is {self.validation}; expected a share from 0 to below 1")
        if not 1 <= self.count <= SEEDS_PER_SET or self.seed < 0:
            raise InputError(f"count must be 1 to {SEEDS_PER_SET}, and seed must not be negative")

    @property
    def synthetic(self) -> bool:
        return self.kind.startswith("synthetic")

    @property
    def lists(self) -> dict[str, str]:
        """The split files that are given, by split."""
        given = {"train": self.train_list, "validation": self.validation_list}
        given["test"] = self.test_list
        fold = str(self.fold or 0)
        return {split: str(file).replace("{fold}", fold) for split, file in given.items() if file}
