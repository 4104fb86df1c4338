import random

import openpyxl
import pytest

from octaflow_jax import InputError, io

COLUMNS = {"file": ("scan", "name"), "field_mm": ("field size",), "eye": ()}
EXPECTED = [("a é.png", 3.0, "OD", "x; y"), ("b.png", 4.5, "OS", ""), ("007", None, None, "1,5")]


def read(path):
    table = io.read_table(path, COLUMNS, ["file"])
    assert sorted(table.columns) == ["Note", "eye", "field_mm", "file"]
    return [
        (r.text("file"), r.number("field_mm"), r.eye("eye"), r.text("Note")) for r in table.rows
    ]


@pytest.mark.parametrize("seed", range(40))
def test_any_mix_of_spreadsheet_habits_reads_like_the_clean_table(tmp_path, seed):
    pick = random.Random(seed).choice
    separator = pick(",;\t")
    rows = [
        [pick(["file", "FILE", "Scan"]), pick(["Field (mm)", "field size"]), " Eye", "Note"],
        ["a é.png", pick(["3", "3,0", "3.0 mm"]), pick(["OD", "r", "Right", "O.D."]), "x; y"],
        *pick([[], [[]], [[""] * 4]]),
        ["b.png ", pick(["4.5", "4,5", "4,50"]), pick(["os", "L", "left"])],
        ["007", pick(["", "NA", "-"]), "", "1,5"],
        *pick([[], [[], [""] * 6]]),
    ]
    rows = pick([[], [["Study 7, 2020"]], [["Name", "Study"], []], [["File"], []]]) + rows
    lines = [separator.join(f'"{c}"' if separator in c else c for c in row) for row in rows]
    text = pick(["", "\ufeff"]) + pick(["\n", "\r\n", "\r"]).join(lines)
    (tmp_path / "t.csv").write_bytes(text.encode())
    assert read(tmp_path / "t.csv") == EXPECTED


def test_excel_with_a_cover_sheet_and_a_title(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["About this study"])
    sheet = book.create_sheet()
    for row in [["Scans"], [], ["File", "field_mm", "eye", "Note"], *EXPECTED]:
        sheet.append(row)
    book.save(tmp_path / "t.xlsx")
    assert read(tmp_path / "t.xlsx") == EXPECTED


def test_a_columns_own_name_beats_its_alias(tmp_path):
    (tmp_path / "t.csv").write_text("Name,file\nJane,a.png\n")
    assert io.read_table(tmp_path / "t.csv", COLUMNS).rows[0].cells == {
        "Name": "Jane",
        "file": "a.png",
    }


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "no header row that names the column file"),
        (b"id,eye\n1,OD\n", "no header row"),
        (b"file,field_mm,eye,Note\na,4,5,OD,x\n", "line 2 has more cells"),
        (b"file,field_mm,eye,Note\n\na,three,OD,\n", "line 3: field_mm is 'three'"),
        (b"file,field_mm,eye,Note\na,3,both,\n", "line 2: the eye is 'both'"),
        (b'file,field_mm,eye,Note\na,3,OD,"open\nb,3,OD,\n', "quote"),
        (b"file,eye,Eye\n", "more than one column for eye"),
        ("file\né\n".encode("cp1252"), "UTF-8"),
        (b"PK\3\4 cut short", "not a readable .xlsx"),
    ],
)
def test_doubtful_tables_are_refused(tmp_path, content, cause):
    (tmp_path / "t.csv").write_bytes(content)
    with pytest.raises(InputError, match=rf"t\.csv.*{cause}"):
        read(tmp_path / "t.csv")


@pytest.mark.parametrize(
    "text",
    [
        "octa/a 1.png odt/a 1.tif\n",
        "\ufeffFold 0\r\n\r\nOCTA;ODT\r\nocta\\a 1.png;odt\\a 1.tif;\r\n",
        '# old.png\n"octa/a 1.png","odt/a 1.tif"',
        "  octa/a 1.png\t odt/a 1.tif 518.85\n",
    ],
)
def test_split_files(tmp_path, text):
    (tmp_path / "s.txt").write_bytes(text.encode())
    [(_, names)] = io.read_file_list(tmp_path / "s.txt")
    assert names == ["octa/a 1.png", "odt/a 1.tif"]
