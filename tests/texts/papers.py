"""Synthetic PDF, Word and e-mail files, each as small as its format allows."""

import random
from email.message import EmailMessage
from html import escape

from solvi_engine.tables.documents.archives import zipped

SENTENCES = {
    "invoice": ["Please pay the amount within 30 days.", "Your invoice for order {n}.", "The total includes tax."],
    "complaint": ["The parcel {n} arrived broken.", "I am very unhappy with the service.", "Nobody answered my call."],
}
_WORD = "http://schemas.openxmlformats.org/wordprocessingml/2006/main"
_OFFICE = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
_PACKAGE = "http://schemas.openxmlformats.org/package/2006"


def pdf(*pages):
    """A page is its text, or None for a picture."""
    objects = ["<</Type/Catalog/Pages 2 0 R>>", "", "<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>"]
    for text in pages:
        drawn = "q 500 0 0 700 50 50 cm BI /W 1 /H 1 /BPC 8 /CS /G ID x EI Q"
        if text is not None:
            drawn = "BT /F 12 Tf 14 TL 50 780 Td " + " ".join(f"({line}) '" for line in text.splitlines()) + " ET"
        page = f"/Type/Page/Parent 2 0 R/MediaBox[0 0 595 842]/Contents {len(objects) + 2} 0 R"
        objects += [f"<<{page}/Resources<</Font<</F 3 0 R>>>>>>", f"<</Length {len(drawn)}>>stream\n{drawn}\nendstream"]
    kids = " ".join(f"{number} 0 R" for number in range(4, len(objects), 2))
    objects[1] = f"<</Type/Pages/Count {len(pages)}/Kids[{kids}]>>"
    body, offsets = "%PDF-1.4\n", ""
    for number, content in enumerate(objects, 1):
        offsets += f"{len(body):010} 00000 n \n"
        body += f"{number} 0 obj\n{content}\nendobj\n"
    size = len(objects) + 1
    table = f"xref\n0 {size}\n0000000000 65535 f \n{offsets}"
    return f"{body}{table}trailer<</Size {size}/Root 1 0 R>>\nstartxref\n{len(body)}\n%%EOF".encode("latin-1")


def word(text, *rows):
    def paragraph(words):
        return f"<w:p><w:r><w:t>{escape(words)}</w:t></w:r></w:p>"

    cells = "".join("<w:tr>" + "".join(f"<w:tc>{paragraph(cell)}</w:tc>" for cell in row) + "</w:tr>" for row in rows)
    body = "".join(map(paragraph, text.splitlines())) + (cells and f"<w:tbl>{cells}</w:tbl>")
    main = f'<Relationship Id="r1" Type="{_OFFICE}/officeDocument" Target="word/document.xml"/>'
    parts = {
        "[Content_Types].xml": f'<Types xmlns="{_PACKAGE}/content-types"/>',
        "_rels/.rels": f'<Relationships xmlns="{_PACKAGE}/relationships">{main}</Relationships>',
        "word/document.xml": f'<w:document xmlns:w="{_WORD}"><w:body>{body}</w:body></w:document>',
    }
    return zipped((name, content.encode()) for name, content in parts.items())


def mail(body, attached=(), subject="About my order", subtype="plain"):
    message = EmailMessage()
    message["From"], message["To"], message["Subject"] = "Ann Lee <ann@example.com>", "help@example.com", subject
    message.set_content(body, subtype=subtype)
    for name, content in dict(attached).items():
        message.add_attachment(content, "application", "octet-stream", filename=name)
    return message.as_bytes()


def letters(count, first=0):
    """(label, file name, content), in all four formats."""
    writers = {"pdf": pdf, "docx": word, "eml": mail, "txt": str.encode}
    for number in range(first, first + count):
        label, suffix = list(SENTENCES)[number % 2], list(writers)[number // 2 % 4]
        text = "\n".join(random.Random(number).sample(SENTENCES[label], 2)).format(n=number) + f"\nReference R{number}"
        yield label, f"{number}.{suffix}", writers[suffix](text)
