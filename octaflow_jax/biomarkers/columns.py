"""The names of the measures, in the order of the table, each with its unit and meaning."""

from typing import NamedTuple

MASKS = ("vessels", "large_vessels", "faz", "arteries", "veins")
NETWORKS = {"vessels": "", "arteries": "artery_", "veins": "vein_"}
"""The masks that get the measures of `NETWORK`, and the prefix of their columns."""


class Column(NamedTuple):
    unit: str
    meaning: str


NETWORK = {
    "vessel_area_density": Column("fraction", "Vessel pixels over the region's pixels (VAD)"),
    "vessel_length_density": Column("fraction", "Skeleton cells over the region's cells (VLD)"),
    "vessel_length_mm_per_mm2": Column("mm/mm²", "Centreline length over the region's area"),
    "vessel_diameter_um": Column("µm", "Mean width along the centrelines"),
    "bifurcations": Column("count", "Branch points of the skeleton's graph (VB)"),
    "fractal_dimension": Column("", "Box-counting slope of the skeleton, 20 to 640 µm (VFD)"),
    "tortuosity": Column("ratio", "Arc over chord of each branch, weighted by length (VT)"),
    "orientation_ratio": Column("ratio", "Axis ratio of the doubled directions' ellipse (VOD)"),
    "orientation_ratio_mirrored": Column("ratio", "Axis ratio of the mirrored directions' ellipse"),
    "orientation_coherence": Column("0 to 1", "Length of the mean doubled direction"),
    "orientation_dominant_deg": Column("°", "Mean direction, anticlockwise from horizontal"),
}
CALIBRE = {
    "large_vessel_density": Column("fraction", "Large-vessel pixels over the region's pixels"),
    "capillary_density": Column("fraction", "Vessel density outside the large vessels"),
}
FAZ_SIZE = {
    "faz_area_mm2": Column("mm²", "Area A of the foveal avascular zone (FA)"),
    "faz_perimeter_mm": Column("mm", "Length P of its outline (FP)"),
}
FAZ_SHAPE = {
    "faz_circularity": Column("0 to 1", "4πA / P² (FC)"),
    "faz_acircularity": Column("ratio", "P over the perimeter of a disc of area A"),
    "faz_axis_ratio": Column("ratio", "Major over minor axis of the fitted ellipse (FAR)"),
    "faz_roundness": Column("0 to 1", "4A / (π·major²), which is 1 for a disc (FR)"),
    "faz_roundness_4pi": Column("0 to π²", "4πA / major², roundness as Xie et al. print it"),
    "faz_solidity": Column("0 to 1", "Area over that of the convex hull (FS)"),
}
REGIONS = {
    "fd300_density": Column("fraction", "Vessel density within 300 µm outside the FAZ (FD-300)"),
    "etdrs_centre_density": Column("fraction", "Vessel density within 0.5 mm of the FAZ's centre"),
} | {
    f"etdrs_{ring}{side and '_' + side}_density": Column(
        "fraction", f"Vessel density {span} mm from the FAZ's centre{side and ', ' + side}"
    )
    for ring, span in (("inner", "0.5 to 1.5"), ("outer", "1.5 to 3"))
    for side in ("", "superior", "inferior", "nasal", "temporal")
}
COLUMNS = NETWORK | CALIBRE | FAZ_SIZE | FAZ_SHAPE | REGIONS
"""What every scan gets."""
CLASS_COLUMNS = {
    NETWORKS[mask] + name: Column(unit, f"{meaning}, of the {mask}")
    for mask in ("arteries", "veins")
    for name, (unit, meaning) in NETWORK.items()
}
"""What a scan with artery and vein masks gets too."""

NO_SCALE = "no scale (give --field_mm or a manifest)"
NO_EYE = "unknown eye (give --eye or a manifest)"

Values = dict[str, float | str]
"""By column, a measure or the reason why it does not exist."""
