import numpy as np
import openpyxl
import pytest

from octaflow_jax import InputError, measure
from tests.analysis.studies import SIZE, add_scan, eye
from tests.io.samples import save, write_dicom

FAZ_PIXELS = eye()[1]["faz"].sum()


def area(row):
    return float(row["faz_area_mm2"])


def test_the_table_holds_the_measures_of_the_masks(tmp_path, run):
    add_scan(tmp_path, "a.png")
    study, rows = run(field_mm=3, eye="left")
    expected = measure(eye()[1], 3 / SIZE, "OS")
    assert (rows["a"]["status"], rows["a"]["eye"], study.notes) == ("ok", "OS", [])
    for name, value in expected.values.items():
        assert (
            rows["a"][name] == ""
            if value is None
            else float(rows["a"][name]) == pytest.approx(value)
        )
    assert rows["a"]["missing"].startswith("outside the scan: etdrs_outer_density")


def test_without_a_scale_the_output_says_how_to_get_one(tmp_path, run):
    add_scan(tmp_path, "a.png")
    study, rows = run()
    assert rows["a"]["faz_area_mm2"] == rows["a"]["bifurcations"] == ""
    assert float(rows["a"]["faz_circularity"]) > 0.95
    assert "--field_mm" in rows["a"]["missing"] and "--field_mm" in study.notes[0]


@pytest.mark.parametrize("field", [0.006, 3000, -3, "3x0.003", "three", "3x", "1x2x3", np.inf])
def test_an_implausible_field_is_refused_before_anything_is_written(tmp_path, run, field):
    add_scan(tmp_path, "a.png")
    with pytest.raises(InputError, match="--field_mm"):
        run(field_mm=field)
    assert not (tmp_path / "out").exists()


def test_an_oblong_scan_with_square_or_oblong_pixels(tmp_path, run):
    scan, masks = eye()
    save(tmp_path / "scans/a.png", scan[16:80])
    save(tmp_path / "masks/a_faz.png", masks["faz"][16:80])
    study, rows = run(field_mm=3)
    assert float(rows["a"]["field_height_mm"]) == 2 and "WIDTHxHEIGHT" in study.notes[0]
    assert area(rows["a"]) == pytest.approx(FAZ_PIXELS * (3 / SIZE) ** 2)
    assert area(run(field_mm="3x3")[1]["a"]) == pytest.approx(1.5 * area(rows["a"]))


def test_dicom_gives_scale_eye_and_axial_length_and_no_patient(tmp_path, run):
    for name, spacing in (("a", [0.03, 0.02]), ("b", [6, 6])):
        path = add_scan(tmp_path, f"{name}.png")
        path.unlink()
        fields = {"PixelSpacing": spacing, "ImageLaterality": "L", "OphthalmicAxialLength": 26}
        write_dicom(path.with_suffix(".dcm"), eye()[0], **fields)
    _, rows = run(report=True)
    assert area(rows["a"]) == pytest.approx(FAZ_PIXELS * 0.03 * 0.02 * (24.18 / 22.13) ** 2)
    assert (rows["a"]["eye"], rows["a"]["field_width_mm"], rows["a"]["flags"]) == ("OS", "1.92", "")
    assert "b.dcm: a field of 576 × 576 mm is implausible" in rows["b"]["status"]
    assert not any(b"Doe" in p.read_bytes() for p in (tmp_path / "out").glob("*.*") if p.is_file())

    overruled = run(field_mm=6)[1]["a"]
    assert (area(overruled), overruled["flags"]) == (area(rows["a"]), "metadata_conflict")


def test_a_manifest_reads_the_same_clean_untidy_or_from_excel(tmp_path, run):
    add_scan(tmp_path, "x/a.png")
    add_scan(tmp_path, "y/b.png")
    clean, untidy, excel = (tmp_path / name for name in ("clean.csv", "untidy.csv", "book.xlsx"))
    clean.write_text(
        "file,field_mm,eye,axial_length_mm,group\na.png,3,OD,25.5,A\nb.png,4.5,OS,,B\n"
    )
    untidy.write_bytes(
        "\ufeffMy study;;;;\r\nFile name;Field size (mm);Laterality;Axial length;group\r\n;;;;\r\n"
        "X\\A.PNG;3 x 3 mm;right;25,5;A\r\nscans/y/b;4,5;L;n/a;B\r\n".encode()
    )
    book = openpyxl.Workbook()
    for row in (
        ["Scan", "FOV", "Eye", "AL", "group"],
        ["a", 3, "R", 25.5, "A"],
        ["b", 4.5, "left", None, "B"],
    ):
        book.active.append(row)
    book.save(excel)
    first, *others = (
        run(manifest=path, out=path.with_suffix(""))[1] for path in (clean, untidy, excel)
    )
    assert others == [first, first]
    assert area(first["x/a"]) == pytest.approx(FAZ_PIXELS * (3 / SIZE * 23.68 / 22.13) ** 2)
    assert (first["y/b"]["group"], first["y/b"]["magnification"]) == ("B", "")


def test_a_doubtful_row_of_the_manifest_costs_its_scans_only(tmp_path, run):
    for file in ("x/same", "y/same", "twice", "slip", "eye", "good", "unlisted"):
        add_scan(tmp_path, f"{file}.png", masks=["faz"])
    manifest = tmp_path / "m.csv"
    manifest.write_text(
        "file,field_mm,eye,status\nsame.png,3,,a\ntwice,3,,b\ntwice.png,6,,c\nslip,0.003,,d\n"
        "eye,3,both,e\ngood,3,,=1+1\nabsent,3,,f\n"
    )
    study, rows = run(manifest=manifest)
    causes = {"x/same": "fits several", "y/same": "fits several", "twice": "lists the same scan"}
    causes |= {"slip": "line 5: a field of 0.003", "eye": "'both'", "good": "ok", "unlisted": "ok"}
    assert all(cause in rows[name]["status"] for name, cause in causes.items())
    assert (rows["good"]["manifest_status"], rows["twice"]["manifest_status"]) == ("'=1+1", "")
    assert "1 of 7 scans: no row in the manifest." in study.notes
    assert "Rows of the manifest that name no scan: 1." in study.notes

    manifest.write_text("file,field_mm\nother.png,3\n")
    with pytest.raises(InputError, match="names none of the scans"):
        run(manifest=manifest)
