"""Reading the text of a PDF."""

import io

from tool4py import ToolError
from tool4py.extend import require

from ._web_document import Budget, Document, unreadable


def read_pdf(body: bytes, budget: Budget) -> Document:
    """Extract each page's text, under a line that gives its number."""
    pypdf = require("pypdf", "web")
    pages, blank = [], 0
    try:
        reader = pypdf.PdfReader(io.BytesIO(body))
        for number, page in enumerate(reader.pages, 1):
            text = page.extract_text(visitor_operand_before=lambda *_: budget.check()).strip()
            blank += not text
            pages.append(f"[Page {number}]\n{text}" if text else f"[Page {number} has no text]")
            budget.spend(len(pages[-1]))
        title = reader.metadata and reader.metadata.title
    except ToolError:
        raise
    except pypdf.errors.FileNotDecryptedError:
        raise unreadable("The PDF needs a password.") from None
    except Exception as error:  # A damaged file raises built-in errors as well as pypdf's own.
        raise unreadable(f"The application/pdf file cannot be read: {error!s:.200}") from None
    notes = []
    if blank or not pages:
        notes.append(
            f"The PDF has no text on {blank} of its {len(pages)} pages. Scans are not read."
        )
    text = "\n\n".join(pages) if blank < len(pages) else ""
    return Document(str(title) if isinstance(title, str) else None, text, notes)
