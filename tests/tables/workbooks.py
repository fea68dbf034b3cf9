"""Workbooks of the formats that pandas does not write by itself."""

import zipfile
from xml.sax.saxutils import escape

_NAMESPACE = "urn:oasis:names:tc:opendocument:xmlns:{}:1.0"


def write_xls(path, rows):
    import xlwt

    sheet = (book := xlwt.Workbook()).add_sheet("data")
    for number, row in enumerate(rows):
        for column, cell in enumerate(row):
            sheet.write(number, column, cell)
    book.save(path)


def ods_cell(value, more=""):
    if value is None:
        return "<table:table-cell/>"
    if isinstance(value, str):
        lines = "".join(f"<text:p>{escape(line)}</text:p>" for line in value.split("\n"))
        return f'<table:table-cell office:value-type="string" {more}>{lines}</table:table-cell>'
    kind, name = ("boolean", "boolean-value") if isinstance(value, bool) else ("float", "value")
    return f'<table:table-cell office:value-type="{kind}" office:{name}="{str(value).lower()}"/>'


def write_ods_sheets(path, **sheets):
    """A row is its attributes and its cells, as XML."""
    body = "".join(
        f'<table:table table:name="{name}">'
        + "".join(f"<table:table-row {more}>{cells}</table:table-row>" for more, cells in rows)
        + "</table:table>"
        for name, rows in sheets.items()
    )
    names = " ".join(f'xmlns:{n}="{_NAMESPACE.format(n)}"' for n in ("office", "table", "text"))
    body = f"<office:body><office:spreadsheet>{body}</office:spreadsheet></office:body>"
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest/>")
        archive.writestr(
            "content.xml", f"<office:document-content {names}>{body}</office:document-content>"
        )


def write_ods(path, rows):
    write_ods_sheets(path, data=[("", "".join(map(ods_cell, row))) for row in rows])


WRITERS = {".xls": write_xls, ".ods": write_ods}
