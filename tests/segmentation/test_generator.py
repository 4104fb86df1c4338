import numpy as np
import pytest
from scipy import ndimage

from octaflow_jax.errors import InputError
from octaflow_jax.simulation.retina import LAYERS, simulate_retina
from octaflow_jax.tasks.masks import kind_of_label


@pytest.fixture(scope="module")
def scans():
    return [simulate_retina(seed, 304, 3, "superficial", fovea=True) for seed in range(6)]


def test_the_seed_decides_the_scan():
    first, again, other = (simulate_retina(seed, 64).octa for seed in (1, 1, 2))
    assert (first.dtype, first.shape) == (np.uint8, (64, 64))
    assert (first == again).all() and (first != other).mean() > 0.5


@pytest.mark.parametrize("layer", LAYERS)
@pytest.mark.parametrize("field_mm", [3, 6])
def test_the_masks_fit_each_other_and_the_image(layer, field_mm):
    scan = simulate_retina(7, 304, field_mm, layer, fovea=True)
    assert ((scan.arteries ^ scan.veins) == scan.large_vessels).all()
    assert not (scan.large_vessels & ~scan.vessels).any() and not (scan.faz & scan.vessels).any()
    assert 0.2 < scan.vessels.mean() < 0.6
    assert scan.octa[scan.vessels].mean() > 1.3 * scan.octa[~scan.vessels].mean()
    assert scan.octa[scan.faz].mean() < 0.7 * scan.octa.mean()


def test_the_faz_is_central_and_of_a_human_size(scans):
    assert 0.15 < np.median([9 * scan.faz.mean() for scan in scans]) < 0.6
    centres = np.array([ndimage.center_of_mass(scan.faz) for scan in scans])
    assert np.abs(centres - 152).max() < 70


def test_a_scan_away_from_the_fovea_has_no_faz():
    for seed in range(3):
        scan = simulate_retina(seed, 152, 3, "inner", fovea=False)
        assert not scan.faz.any() and scan.vessels.mean() > 0.2


def test_arteries_have_a_capillary_free_zone(scans):
    def beside(name):
        bands = [ndimage.binary_dilation(getattr(s, name), iterations=3) for s in scans]
        return np.mean(
            [s.vessels[b & ~s.large_vessels].mean() for s, b in zip(scans, bands, strict=True)]
        )

    assert beside("arteries") < 0.75 * beside("veins")


@pytest.mark.parametrize("name", ["vessels", "large_vessels", "faz"])
def test_the_kind_of_a_label_is_told_by_its_shape(scans, name):
    assert kind_of_label([getattr(scan, name) for scan in scans]) == name


def test_bad_arguments_are_refused():
    with pytest.raises(InputError, match="no layer 'choroid'"):
        simulate_retina(0, layer="choroid")
    with pytest.raises(InputError, match="2 to 8 mm"):
        simulate_retina(0, field_mm=3000)
