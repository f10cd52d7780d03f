import zipfile
from xml.sax.saxutils import escape

import pytest

SHEETS = "http://schemas.openxmlformats.org/spreadsheetml/2006/main"
LINKS = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"


@pytest.fixture
def saved(tmp_path):
    """Write text or bytes to a file, and return its path."""

    def save(content, name="table.csv"):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save


@pytest.fixture
def workbook(tmp_path):
    """Write an xlsx file. Each sheet is a list of rows, or a dict from addresses to values."""

    def cell(address, value):
        if str(value).startswith("="):  # As openpyxl writes it.
            return f'<c r="{address}"><f>{value[1:]}</f><v></v></c>'
        if isinstance(value, str):
            return f'<c r="{address}" t="inlineStr"><is><t>{escape(value)}</t></is></c>'
        return "" if value is None else f'<c r="{address}"><v>{value}</v></c>'

    def save(merged=(), hidden=(), **sheets):
        path = tmp_path / "table.xlsx"
        entries = links = ""
        merges = "".join(f'<mergeCell ref="{span}"/>' for span in merged)
        with zipfile.ZipFile(path, "w") as archive:
            for number, (name, cells) in enumerate(sheets.items(), 1):
                if isinstance(cells, list):
                    cells = {
                        f"{chr(65 + column)}{row}": value
                        for row, values in enumerate(cells, 1)
                        for column, value in enumerate(values)
                    }
                rows = "".join(f"<row>{cell(*entry)}</row>" for entry in cells.items())
                archive.writestr(
                    f"xl/worksheets/{number}.xml",
                    f'<worksheet xmlns="{SHEETS}"><sheetData>{rows}</sheetData>'
                    f"<mergeCells>{merges}</mergeCells></worksheet>",
                )
                state = ' state="hidden"' * (name in hidden)
                entries += f'<sheet name="{name}"{state} sheetId="{number}" r:id="r{number}"/>'
                links += (
                    f'<Relationship Id="r{number}" Type="{LINKS}/worksheet" '
                    f'Target="worksheets/{number}.xml"/>'
                )
            archive.writestr(
                "xl/workbook.xml",
                f'<workbook xmlns="{SHEETS}" xmlns:r="{LINKS}">'
                f"<sheets>{entries}</sheets></workbook>",
            )
            archive.writestr(
                "xl/_rels/workbook.xml.rels", f"<Relationships>{links}</Relationships>"
            )
            archive.writestr(
                "_rels/.rels",
                f'<Relationships><Relationship Id="r1" Type="{LINKS}/officeDocument" '
                'Target="xl/workbook.xml"/></Relationships>',
            )
        return path

    return save
