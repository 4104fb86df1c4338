import numpy as np
import pytest

from octaflow_jax import InputError
from tests.analysis.studies import add_scan, eye, pixels, table
from tests.io.samples import angiogram, export, save

SECRETS = ("quimby", "zelda", "19570312", "1957-03-12", "okonkwo", "villanueva", "abernathy")


def test_no_name_is_anywhere_in_the_results(tmp_path, run):
    add_scan(tmp_path, "Quimby Zelda/19570312_OD.png")
    add_scan(tmp_path, "Okonkwo.png").write_bytes(b"broken")
    add_scan(tmp_path, "Villanueva.png")
    save(tmp_path / "masks/Villanueva_faz.png", np.zeros((9, 9), bool))
    add_scan(tmp_path, "Abernathy.png")
    manifest = tmp_path / "Quimby list.csv"
    manifest.write_text(
        "file,field_mm,eye,who,when,source,Patient,group\n"
        '19570312_OD.png,3,OD,"Zelda Q.",1957-03-12,,P-77,control\n'
        "Okonkwo,3,,,,D:\\raw\\Okonkwo.e2e,P-78,case\nAbernathy,3,Abernathy,,,,P-79,case\n"
    )
    study, rows = run(anonymous=True, manifest=manifest, report=True)
    for path in (tmp_path / "out").rglob("*"):
        content = str(path.relative_to(tmp_path)).encode() + (
            (path.is_file() and path.read_bytes()) or b""
        )
        assert not [word for word in (*SECRETS, str(tmp_path)) if word.encode() in content.lower()]

    key = table(study.key)
    assert study.key == tmp_path / "out_key.csv" and list(rows) == sorted(key)
    (code,) = [code for code, row in rows.items() if row["status"] == "ok"]
    assert key[code]["file"].endswith("19570312_OD.png") and key[code]["manifest_Patient"] == "P-77"
    assert rows[code]["group"] == "control" and "Patient" not in rows[code]
    assert any("is 9×9 but its image is 96×96" in row["status"] for row in rows.values())
    assert any("Okonkwo" in message for message in study.failures.values())


@pytest.mark.parametrize(
    ("cell", "passes"),
    [
        ("Jane Roe", False),
        ("ROE^Jane", False),
        ("3.4.1961", False),
        ("Mild NPDR", True),
        ("6.1", True),
    ],
)
def test_cells_that_look_personal_go_to_the_key(tmp_path, run, cell, passes):
    add_scan(tmp_path, "a.png", masks=["faz"])
    (tmp_path / "m.csv").write_text(f"file,pathology\na.png,{cell}\n")
    study, _ = run(anonymous=True, manifest=tmp_path / "m.csv")
    assert (cell in study.table.read_text(), cell in study.key.read_text()) == (passes, not passes)


def test_codes_stay_and_masks_are_found_by_them(tmp_path, run):
    add_scan(tmp_path, "b.png")
    (code,) = run(anonymous=True)[1]
    add_scan(tmp_path, "a.png", seed=1)
    study, rows = run(anonymous=True)
    assert study.reused == 1 and code in rows and len(rows) == 2
    faz = eye(4)[1]["faz"]
    save(tmp_path / f"out/masks/{code}_faz.png", faz)
    _, rows = run(anonymous=True, masks=tmp_path / "out/masks", field_mm=3)
    assert float(rows[code]["faz_area_mm2"]) == pytest.approx(9 * faz.mean())


def test_the_caption_of_an_export_is_not_shown(tmp_path, run):
    page = export(angiogram(shape=(160, 160)))
    save(tmp_path / "scans/a.png", page)
    save(tmp_path / "masks/a_vessels.png", page[..., 0] > 128)
    (code,) = run(anonymous=True, report=True)[1]
    assert np.ptp(pixels(tmp_path / f"out/report/{code}_region.jpg")[345:]) < 8
    assert not pixels(tmp_path / f"out/masks/{code}_vessels.png")[160:].any()


def test_names_and_codes_never_share_a_folder(tmp_path, run):
    add_scan(tmp_path, "a.png")
    run(out=tmp_path / "named")
    for out in ("named", "scans"):
        with pytest.raises(InputError, match="choose an empty --out"):
            run(anonymous=True, out=tmp_path / out)
    with pytest.raises(InputError, match="must lie outside"):
        run(anonymous=True, key=tmp_path / "out/key.csv")
    moved = run(anonymous=True)[0].key.rename(tmp_path / "moved.csv")
    with pytest.raises(InputError, match="holds anonymous results"):
        run()
    with pytest.raises(InputError, match="is missing; give its place as --key"):
        run(anonymous=True)
    assert run(anonymous=True, key=moved)[0].reused == 1
