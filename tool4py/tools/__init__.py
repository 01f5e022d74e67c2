"""Built-in tools and skills.

All of them import on a core install. One that needs an extra says so when it is constructed.

Example:
    >>> from tool4py import Toolkit
    >>> from tool4py.tools import Calculate
    >>> Toolkit([Calculate()]).sync.call("calculate", {"expression": "2 ** 10"}).data
    {'value': 1024}
"""

from ._calculator import Calculate
from ._clock import CurrentTime
from ._database import DescribeDatabase, QueryDatabase, database_skill
from ._email import SendEmail
from ._file_listing import FindFiles, ListFiles
from ._file_reading import ReadFile
from ._file_search import SearchFiles
from ._file_skill import file_skill
from ._file_writing import DeleteFile, EditFile, MoveFile, WriteFile
from ._human import AskHuman
from ._images import AnalyzeImage, GenerateImage
from ._shell import RunPython, RunShell, shell_skill
from ._slack import SendSlack
from ._web_fetch import WebFetch
from ._web_request import HttpRequest
from ._web_search import WebSearch, web_skill

__all__ = [
    "AnalyzeImage",
    "AskHuman",
    "Calculate",
    "CurrentTime",
    "DeleteFile",
    "DescribeDatabase",
    "EditFile",
    "FindFiles",
    "GenerateImage",
    "HttpRequest",
    "ListFiles",
    "MoveFile",
    "QueryDatabase",
    "ReadFile",
    "RunPython",
    "RunShell",
    "SearchFiles",
    "SendEmail",
    "SendSlack",
    "WebFetch",
    "WebSearch",
    "WriteFile",
    "database_skill",
    "file_skill",
    "shell_skill",
    "web_skill",
]
