import numpy as np
import pytest

from octaflow_jax import InputError, measure
from octaflow_jax.biomarkers import columns, fractal, network, scale
from tests.biomarkers import shapes


def eye_masks(size=200):
    zone = shapes.ellipse(size, 26, 19, 30)
    large = shapes.bar(size, 2 * size, 7, 70) & ~shapes.ellipse(size, 40, 40)
    vessels = (shapes.mesh(size).repeat(3, axis=1)[:, ::2][:, :size] | large) & ~zone
    return {"vessels": vessels, "large_vessels": large, "faz": zone}


def test_box_counts_of_a_line_a_triangle_and_a_square():
    rows, across = np.mgrid[:512, :512]
    for mask, dimension in ((rows == 200, 1), (rows & across == 0, 1.585), (rows >= 0, 2)):
        counted = fractal.count_boxes(mask, [2, 4, 8, 16, 32, 64])
        assert counted.dimension == pytest.approx(dimension, abs=0.01)
    assert fractal.count_boxes(np.ones((304, 217)), [2, 8, 64]).dimension == pytest.approx(2)


def test_the_box_range_decides_the_dimension_and_is_fixed_in_micrometres():
    mask = shapes.mesh(256)
    usual, fine = (measure({"vessels": mask}, 0.01, grid_um=um) for um in (10, 5))
    skeleton = usual.networks["vessels"].graph.skeleton
    small, large = (fractal.count_boxes(skeleton, s).dimension for s in ([1, 2, 4], [16, 32, 64]))
    assert large - small > 0.5
    dimension = usual.values["fractal_dimension"]
    assert fine.values["fractal_dimension"] == pytest.approx(dimension, abs=0.03)


@pytest.mark.parametrize(("spacing", "shape"), [((0.01, 0.01), 300), ((0.004, 0.012), (500, 250))])
@pytest.mark.parametrize("degrees", [0, 30, 45])
def test_parallel_vessels_in_physical_units(spacing, shape, degrees):
    mask = shapes.axes(shape, degrees, spacing)[1] % 0.2 < 0.04
    values = measure({"vessels": mask}, spacing).values
    assert values["vessel_area_density"] == pytest.approx(0.2, rel=0.02)
    assert values["vessel_length_mm_per_mm2"] == pytest.approx(5, rel=0.03)
    assert values["vessel_diameter_um"] == pytest.approx(40, abs=3)
    assert values["vessel_length_density"] == pytest.approx(
        0.05 * np.cos(np.radians(degrees)), 0.06
    )
    assert (values["bifurcations"], values["tortuosity"]) == (0, pytest.approx(1, abs=0.005))


@pytest.mark.parametrize("pixel_mm", [None, 0.003, 0.01, 0.02])
def test_known_answers_hold_at_any_scale(pixel_mm):
    for degrees in (3, 10, 22.5, 45, 80):
        line = measure({"vessels": shapes.bar(300, 260, 4, degrees)}, pixel_mm)
        assert line.values["tortuosity"] == pytest.approx(1, abs=0.005)
    arch = measure({"vessels": shapes.ring(300, 120, 4) & (shapes.axes(300)[1] < 0)}, pixel_mm)
    assert arch.values["tortuosity"] == pytest.approx(np.pi / 2, rel=0.02)
    tree = measure({"vessels": shapes.tree(3, width=4)}, pixel_mm)
    assert tree.values["bifurcations"] == (7 if pixel_mm else None)


def test_tortuosity_is_weighted_by_length():
    mask = shapes.ring(300, 60, 3) & (shapes.axes(300)[1] < 0)
    mask[250:253, 20:280] = True
    expected = (np.pi * 60 * np.pi / 2 + 260) / (np.pi * 60 + 260)
    assert measure({"vessels": mask}, 0.01).values["tortuosity"] == pytest.approx(expected, 0.01)


@pytest.mark.parametrize("field_mm", [None, 2.1, 4])
@pytest.mark.parametrize("change", [np.rot90, np.fliplr, lambda m: m.repeat(2, 0).repeat(2, 1)])
def test_turning_mirroring_or_enlarging_changes_nothing(change, field_mm):
    results = []
    for masks in (eye_masks(), {name: change(mask) for name, mask in eye_masks().items()}):
        values = measure(masks, field_mm and field_mm / len(masks["faz"])).values
        sided = ("dominant", "superior", "inferior")
        results.append(
            {k: v for k, v in values.items() if v and not any(word in k for word in sided)}
        )
    assert len(results[0]) >= (21 if field_mm else 13)
    assert results[1] == pytest.approx(results[0], rel=0.02)


def test_the_same_vessels_drawn_at_two_sizes_have_the_same_skeleton_density():
    found = []
    for size in (304, 1216):
        radius = np.hypot(*shapes.axes(size, spacing=(3 / size, 3 / size)))
        found.append(measure({"vessels": radius % 0.1 < 0.03}, 3 / size).values)
    for name in ("vessel_length_density", "vessel_length_mm_per_mm2", "fractal_dimension"):
        assert found[1][name] == pytest.approx(found[0][name], rel=0.02)


def test_a_vessel_thinner_than_the_grid_is_kept_whole():
    found = measure({"vessels": shapes.bar(1000, 900, 1.5, 17)}, 0.003)
    assert len(found.networks["vessels"].graph) == 1
    assert found.values["vessel_length_mm_per_mm2"] == pytest.approx(2.7 / 9, rel=0.02)


def test_vessels_too_close_for_the_grid_are_not_measured():
    found = measure({"vessels": shapes.serpentine(200, 400, pitch=2)}, 0.003)
    assert found.missing["tortuosity"] == "vessels finer than --grid_um"


def test_one_vessel_of_100_000_pixels():
    mask = shapes.serpentine(125, 800, pitch=6, width=2)
    values = measure({"vessels": mask}, 0.01).values
    assert values["bifurcations"] == 0
    assert values["vessel_length_mm_per_mm2"] * mask.size * 1e-4 == pytest.approx(1000, rel=0.01)


def test_without_a_scale_only_scale_free_measures_are_made():
    found = measure(eye_masks())
    scaled = {*network.SCALED, *columns.FAZ_SIZE, *columns.REGIONS}
    assert found.missing == dict.fromkeys(scaled, columns.NO_SCALE)
    with_scale = measure(eye_masks(), 0.01).values
    for name in columns.COLUMNS.keys() - scaled:
        assert found.values[name] == pytest.approx(with_scale[name], rel=0.02)


@pytest.mark.parametrize("pixel_mm", [None, 0.01, 0.03])
@pytest.mark.parametrize("kind", ["empty", "full", "one pixel", "ring", "nearly full", "checkered"])
def test_degenerate_masks_give_a_right_or_an_empty_value(kind, pixel_mm):
    dot = shapes.ellipse(100, 0.5, 0.5)
    mask = {
        "empty": dot & ~dot,
        "full": dot | ~dot,
        "one pixel": dot,
        "ring": shapes.ring(100, 30, 3),
        "nearly full": ~dot,
        "checkered": np.indices((100, 100)).sum(axis=0) % 2 == 0,
    }[kind]
    found = measure(dict.fromkeys(columns.MASKS, mask), pixel_mm, "OD")
    assert list(found.values) == [*columns.COLUMNS, *columns.CLASS_COLUMNS]
    assert all((name in found.missing) == (v is None) for name, v in found.values.items())
    assert np.isfinite([value for value in found.values.values() if value is not None]).all()
    assert found.values["vessel_area_density"] == mask.mean()
    if kind in ("empty", "full", "one pixel", "ring"):
        assert found.values["tortuosity"] is None
        assert found.values["bifurcations"] == (0 if pixel_mm and kind != "full" else None)
        assert (found.values["faz_circularity"] is None) == (kind != "ring")


def test_densities_leave_out_ignored_pixels_and_large_vessels():
    rows, across = np.mgrid[:100, :100]
    large, valid = rows < 20, across < 50
    vessels = large | (rows % 4 == 0) | ~valid
    values = measure({"vessels": vessels, "large_vessels": large}, 0.01, valid=valid).values
    assert values["vessel_area_density"] == pytest.approx(0.4)
    assert values["large_vessel_density"] == pytest.approx(0.2)
    assert values["capillary_density"] == pytest.approx(0.25)


def test_arteries_and_veins_are_measured_each_alone():
    arteries, veins = shapes.tree(2), shapes.bar(300, 200, 8, 60)
    found = measure({"arteries": arteries, "veins": veins}, 0.01)
    assert (found.values["artery_bifurcations"], found.values["vein_bifurcations"]) == (3, 0)
    assert found.values["vein_vessel_diameter_um"] == pytest.approx(80, rel=0.03)
    assert found.missing["bifurcations"] == "no vessels mask"


def test_bennetts_factor():
    assert scale.magnification(23.95) == 1
    assert scale.magnification(26, 24.46) == pytest.approx(24.18 / 22.64)
    with pytest.raises(InputError, match="axial length of 2395 mm is implausible"):
        scale.magnification(2395)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (({"vessels": np.eye(300)}, 6), "1800 × 1800 mm is implausible"),
        (({"vessels": np.eye(300)}, 6e-6), "implausible"),
        (({"vessels": np.eye(300)}, np.nan), "implausible"),
        (({"vessels": np.eye(300)}, None, "left"), "'OD' or 'OS'"),
        (({"vessel": np.eye(9)},), "masks are named"),
        (({"vessels": np.eye(9), "faz": np.eye(8)},), "of one size"),
        (({"vessels": np.eye(9) + 0.1},), "threshold it first"),
    ],
)
def test_wrong_arguments_are_refused(arguments, message):
    with pytest.raises(InputError, match=message):
        measure(*arguments)
