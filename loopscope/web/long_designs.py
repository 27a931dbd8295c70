"""A design in the page's address. One that is too long for it is kept in a file, which the address names."""

import hashlib
import re
from collections.abc import Mapping
from pathlib import Path
from urllib.parse import urlencode

from loopscope.designs.designs import Design, design_json, from_link, parse_design, to_link
from loopscope.files.data import designs_folder, make_designs_folder
from loopscope.files.private import write_private_file
from loopscope.files.reader import read_file
from loopscope.model.errors import LoopscopeError

KEPT = "kept"
# The server refuses a request whose head is over 64 kB, and cookies and other headers count too.
_LONGEST_LINK = 30_000


def fits_a_link(design: Design) -> bool:
    return _fits(to_link(design))


def _fits(link: Mapping[str, str]) -> bool:
    return len(urlencode(link)) <= _LONGEST_LINK


def address_of(design: Design) -> dict[str, str]:
    if _fits(link := to_link(design)):
        return link
    text = design_json(design).encode()
    file = _file(hashlib.sha256(text).hexdigest()[:16])
    try:
        if not file.is_file():
            make_designs_folder()
            write_private_file(file, text)
    except OSError as error:
        raise LoopscopeError(
            f"This design is too long for an address, and cannot be kept in {file.parent}: {error.strerror}. "
            "Download it before you reload the page."
        ) from None
    return {KEPT: file.stem}


def design_at(link: Mapping[str, str]) -> Design:
    if KEPT not in link:
        return from_link(link)
    if not re.fullmatch(r"[0-9a-f]{16}", link[KEPT]) or not _file(link[KEPT]).is_file():
        raise LoopscopeError(
            "This address names a design that was too long for a link, and is kept on the machine where it "
            "was made. Download it there, with Download design, and open the file here."
        )
    return parse_design(read_file(_file(link[KEPT])), "The kept design")


def _file(name: str) -> Path:
    return designs_folder() / f"{name}.json"
