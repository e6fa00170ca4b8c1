"""Files as cases: their text, their labels, and the limits."""

import tarfile
from email.message import EmailMessage
from io import BytesIO
from zipfile import ZIP_DEFLATED, ZipFile

import pytest
from texts.papers import letters, mail, pdf, word

import solvi_engine as sv
from solvi_engine.errors import TableError
from solvi_engine.tables import limits
from solvi_engine.tables.documents import pdfs
from solvi_engine.tables.documents.archives import zipped
from solvi_engine.tables.documents.collecting import surely_documents


def one(content, name):
    (row,) = sv.read_table(zipped([(name, content), ("other.pdf", pdf("x"))])).query("file == @name").itertuples()
    return row


@pytest.mark.parametrize(
    ("name", "content", "text"),
    [
        ("a.pdf", pdf("First line\nSecond line", "Page two"), "First line\nSecond line\n\nPage two"),
        ("a.docx", word("Grüße & <more>", ["Total", "7,838.80"]), "Grüße & <more>\n\nTotal\t7,838.80"),
        ("a.eml", mail("<p>Grüße</p><script>x</script>", subtype="html"), "Subject: About my order\n\nGrüße"),
        ("a.eml", mail("See it", {"b.pdf": pdf("Total 12")}), "See it\n\n=== Attachment: b.pdf ===\nTotal 12"),
    ],
    ids=range(4),
)
def test_one_file_is_one_case(name, content, text, tmp_path):
    (tmp_path / name).write_bytes(content)
    (row,) = sv.read_table(tmp_path / name).itertuples()
    assert row.file == name and row.text.endswith(text) and row.original.content == content
    assert sv.read_table(content).text.item() == row.text  # as over HTTP, where it may have no name


@pytest.mark.parametrize(
    ("name", "content", "why"),
    [
        ("a.pdf", pdf(None), "a scan"),
        ("a.pdf", pdf("A covering letter of some length", None, None), "3 pages, 2 are scanned"),
        ("a.pdf", pdf(*["x"] * 501), "more than 500 pages"),
        ("a.pdf", pdf("x")[:60], "damaged"),
        ("a.docx", b"PK not really", "damaged"),
        ("a.jpg", b"\xff\xd8\xff", "a scan"),
        ("a.doc", b"\xd0\xcf\x11\xe0", ".doc file is not read"),
        ("a.txt", b" \n", "no text"),
        ("a.eml", mail("", {"b.pdf": pdf(None)}), "attaches “b.pdf”. The file is a scan"),
    ],
    ids=range(9),
)
def test_a_file_without_text_stops_no_other_and_says_why(name, content, why):
    assert why in one(content, name).unreadable


def test_messages_within_messages_are_read_to_a_depth():
    inner = None
    for depth in range(6, 0, -1):
        (message := EmailMessage()).set_content(f"Level {depth}")
        if inner:
            message.add_attachment(inner)
        inner = message
    text = one(inner.as_bytes(), "a.eml").text
    assert "Level 4" in text and "Level 5" not in text and "was not read" in text


def test_a_folder_and_its_zip_are_labelled_by_their_folders(tmp_path):
    files = [(f"mail/{label}/2027/{name}", content) for label, name, content in letters(8)]
    files += [("mail/.DS_Store", b"x"), ("__MACOSX/mail/._0.pdf", b"x"), ("mail/README.txt", b"About these")]
    for name, content in files:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(content)
    folder, packed = sv.read_table(tmp_path), sv.read_table(zipped(files))
    assert folder.equals(packed) and list(folder.folder) == ["complaint"] * 4 + ["invoice"] * 4
    assert folder.text.str.contains("Reference R").all()
    with tarfile.open(fileobj=(buffer := BytesIO()), mode="w:gz") as tape:
        tape.add(tmp_path, ".")
    tar = buffer.getvalue()
    assert surely_documents(tar) and sv.read_table(tar).equals(folder)
    assert sv.read_table(zipped([("post.tar.gz", tar)])).folder.equals(folder.folder)
    with pytest.raises(TableError, match="cut short"):
        sv.read_table(tar[:-200])


def test_a_pdf_that_never_ends_stops_no_other(monkeypatch):
    """Each of its forms draws the next one twice."""
    page = "<</Type/Page/Parent 2 0 R/MediaBox[0 0 9 9]/Contents 4 0 R/Resources<</XObject<</X 5 0 R>>>>>>"
    form = "<</Subtype/Form/BBox[0 0 9 9]/Resources<</XObject<</X {} 0 R>>>>/Length 11>>stream\n/X Do /X Do\nendstream"
    objects = ["<</Type/Catalog/Pages 2 0 R>>", "<</Type/Pages/Count 1/Kids[3 0 R]>>", page]
    objects += map(form.format, range(5, 40))
    body = "".join(f"{number} 0 obj\n{each}\nendobj\n" for number, each in enumerate(objects, 1))
    with monkeypatch.context() as patched:
        patched.setattr(pdfs, "MOST_SECONDS", 0.5)
        (why,) = sv.read_table(f"%PDF-1.4\n{body}trailer<</Root 1 0 R>>".encode()).unreadable
    assert "needs more than" in why and list(sv.read_table(pdf("Next")).text) == ["Next"]


def test_a_table_of_file_names_labels_them_from_inside_or_apart():
    files = [(f"in/{label}/{name}", content) for label, name, content in letters(4)]
    table = b"kind,document,amount\ninvoice,0.PDF,12.5\ncomplaint,C:\\in\\complaint\\1.pdf,\ninvoice,2,3\nx,gone.pdf,\n"
    for frame in (sv.read_table(zipped([*files, ("list.csv", table)])), sv.read_table(zipped(files), labels=table)):
        assert list(frame.kind.fillna("")) == ["complaint", "", "invoice", "invoice"] and frame.amount.sum() == 15.5
        assert "folder" not in frame and all(name in " ".join(frame.attrs["notes"]) for name in ("gone.pdf", "3.docx"))


@pytest.mark.parametrize(
    ("table", "words"),
    [
        (b"name,kind\n1.pdf,a\n2.pdf,b", "fits both"),
        (b"name,kind\na/1.pdf,a\na/1.pdf,b", "other values in row 2"),
        (b"name,kind\nnone.pdf,a\nnor.pdf,b", "No column"),
    ],
)
def test_labels_that_do_not_fit_the_files_are_refused(table, words):
    with pytest.raises(TableError, match=words):
        sv.read_table(zipped([("a/1.pdf", pdf("x")), ("b/1.pdf", pdf("y"))]), labels=table)


def test_a_table_with_a_paper_beside_it_stays_a_table():
    files = [("data.csv", b"text,label\nhello,a\nbye,b"), ("paper.pdf", pdf("About the data")), ("README.txt", b"Hi")]
    assert list(sv.read_table(zipped(files)).columns) == ["text", "label"]


def test_nesting_and_unpacked_size_are_limited(monkeypatch):
    nested = zipped([("a.pdf", pdf("x"))])
    for _ in range(2):
        nested = zipped([("in.zip", nested)])
    assert list(sv.read_table(nested).file) == ["in/in/a.pdf"]
    with pytest.raises(TableError, match="within 3 others"):
        sv.read_table(zipped([("in.zip", nested)]))
    monkeypatch.setattr(limits, "UNPACKED_BYTES", 10**6)
    with ZipFile(buffer := BytesIO(), "w", ZIP_DEFLATED) as archive:
        archive.writestr("a.txt", " " * 600_000)
    with pytest.raises(TableError, match="unpacks to more than"):
        sv.read_table(zipped([("a.zip", buffer.getvalue()), ("b.zip", buffer.getvalue())]))


def test_numbers_that_fit_the_files_by_chance_give_no_labels():
    files = [(f"{'ab'[n % 2]}/{n:03}.txt", f"Letter {n}".encode()) for n in range(1, 7)]

    def kinds(header, ending=""):
        rows = "".join(f"{n},{7 - n:0{3 if ending else 1}}{ending},k{7 - n}\n" for n in range(1, 7))
        return list(sv.read_table(zipped(files), labels=f"{header}\n{rows}".encode()).kind)

    assert kinds("row,scan,kind", ".txt") == kinds("row,doc_id,kind") == ["k2", "k4", "k6", "k1", "k3", "k5"]
    with pytest.raises(TableError, match="both 'row' and 'scan' could name the files"):
        kinds("row,scan,kind")
    assert "folder" in sv.read_table(zipped([*files, ("stats.csv", b"month,count\nJan,3\nFeb,200")]))
    broken = sv.read_table(zipped([*files, ("list.csv", b'file,kind\n001.txt,"a')]))
    assert "'list.csv' gives no labels, as it cannot be read. Row 2" in " ".join(broken.attrs["notes"])


def test_a_body_is_read_in_all_its_parts_and_beyond_a_stub():
    parted, stub = EmailMessage(), EmailMessage()
    parted.set_content("See the picture.")
    parted.add_attachment(b"x", "image", "png", filename="a.png", disposition="inline")
    parted.add_attachment("So I cancel.", disposition="inline")
    stub.set_content("View as HTML.")
    stub.add_alternative("<p>I want to cancel my contract at the end of this month.</p>", subtype="html")
    assert "See the picture.\n\nSo I cancel." in one(parted.as_bytes(), "a.eml").text
    assert one(stub.as_bytes(), "a.eml").text == "I want to cancel my contract at the end of this month."
