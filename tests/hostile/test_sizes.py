"""Small files that would take gigabytes or hours."""

import io
import json
import sqlite3
import zipfile
from contextlib import closing

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import solvi_engine as sv
from solvi_engine.knowledge.records import RetractionBody


def workbook(cells, texts=""):
    plain, made = io.BytesIO(), io.BytesIO()
    openpyxl.Workbook().save(plain)
    parts = {
        "xl/worksheets/sheet1.xml": f"<worksheet><sheetData><row>{cells}</row></sheetData></worksheet>",
        "xl/sharedStrings.xml": f"<sst>{texts}</sst>",
    }
    with zipfile.ZipFile(plain) as source, zipfile.ZipFile(made, "w", zipfile.ZIP_DEFLATED) as target:
        for name in {*source.namelist(), *parts}:
            target.writestr(name, parts.get(name) or source.read(name))
    return made.getvalue()


def parquet():
    stream, text = io.BytesIO(), pa.DictionaryArray.from_arrays([0] * 2_000, ["x" * 900_000])
    pq.write_table(pa.table({"a": text}), stream, store_schema=False)
    return stream.getvalue()


def lists():
    stream, items = io.BytesIO(), pa.repeat(pa.scalar(0, pa.int8()), 11_000_000)
    pq.write_table(pa.table({"a": pa.ListArray.from_arrays([0, len(items)], items)}), stream)
    return stream.getvalue()


def database():
    with closing(sqlite3.connect(":memory:")) as made:
        made.executescript("create table t (n); insert into t values (9e8); alter table t add b as (zeroblob(n))")
        return made.serialize()


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: workbook('<c r="A1"><v>1</v></c><c r="XFD9000"><v>1</v></c>'), "2,000 columns"),
        (lambda: workbook('<c t="s"><v>0</v></c>' * 2_000, f"<si><t>{'x' * 900_000}</t></si>"), "unpacks to more"),
        (parquet, "unpacks to more"),
        (lists, "lists hold 11,000,000 items, most of them in the column 'a'"),
        (lambda: b"<table><tr><td colspan=999999999>a<tr><td>b", "2,000 columns"),
        (database, "more than 1,000,000 characters"),
        (lambda: json.dumps([{"a." * 501: 1}]).encode(), "name of more than 1,000 characters"),
    ],
    ids=["far cell", "shared text", "dictionary", "lists", "wide cell", "computed column", "long name"],
)
def test_they_are_refused_by_their_limit(make, message):
    with pytest.raises(sv.SolviError, match=message):
        sv.read_table(make())


def test_a_backup_whose_records_never_end_is_refused(tmp_path):
    with closing(sqlite3.connect(tmp_path / "backup.db")) as made:
        made.execute("create view records as with c(seq) as (select 1 union all select seq + 1 from c) select * from c")
        made.execute("pragma user_version = 1")
    with pytest.raises(sv.SolviError, match="no table of records"):
        sv.Workspace.restore(tmp_path / "backup.db", tmp_path / "restored")


def test_a_retraction_of_a_trillion_records_is_refused(workspace):
    with pytest.raises(ValueError, match="do not come before it"):
        workspace.ledger.add(RetractionBody(((1, 10**12),)))
    assert workspace.verify().ok


def test_a_long_run_of_accents_is_read():
    text = "e" + "\u0301\u0316" * 200_000
    assert sv.read_table(f"a,b\n{text},y\n".encode(), kinds={"a": "category"})["a"][0].startswith("é\u0316")
