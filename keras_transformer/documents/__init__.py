"""Document formats. Writing a document back changes its translated text, and no other byte."""

from typing import BinaryIO

from keras_transformer.documents.document import Document, read_whole
from keras_transformer.documents.html_page import HtmlPage
from keras_transformer.documents.json_messages import JsonMessages
from keras_transformer.documents.markdown import Markdown
from keras_transformer.documents.po import Catalogue
from keras_transformer.documents.subtitles import Subtitles
from keras_transformer.documents.xliff import Xliff

DOCUMENTS: dict[str, type[Document]] = {
    "xliff": Xliff,
    "po": Catalogue,
    "html": HtmlPage,
    "markdown": Markdown,
    "json": JsonMessages,
    "srt": Subtitles,
}


def read_document(
    file_format: str, stream: BinaryIO, name: str, languages: tuple[str, str] | None = None
) -> Document:
    """`languages` are the model's, if known. A file that declares other languages is refused."""
    document = DOCUMENTS[file_format](read_whole(stream, name), name)
    if languages:
        document.set_languages(*languages)
    return document
