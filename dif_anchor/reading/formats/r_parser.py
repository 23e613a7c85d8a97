"""Parsing an R file with rdata, stepping over the kinds of object that rdata lacks.

None of them can be a column of answers, but a workspace holds them beside the data: a fitted glm is enough. Their
layout is that of "Serialization Formats" in R Internals.
"""

import bz2
import gzip
import io
import lzma
import sys
from typing import Any

from rdata.parser import DEFAULT_ALTREP_MAP, RData, RObject, RObjectInfo, RObjectType, parse_data
from rdata.parser._xdr import ParserXDR

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

_COMPRESSIONS = {b"\x1f\x8b": gzip, b"BZh": bz2, b"\xfd7zXZ": lzma, b"\x28\xb5\x2f\xfd": zstd}
_XDR_OPENINGS = b"X\n", b"RDX2\nX\n", b"RDX3\nX\n"
_RAW, _PACKAGE, _BASE_NAMESPACE, _UNBOUND = 24, 248, 250, 252
_HAS_ATTRIBUTES = 1 << 9
# In byte code, these kinds follow their number at once. All others begin with their flags.
_WITHOUT_FLAGS = {2, 6, 21, 239, 240, 243, 244}


def parse_r(content: bytes) -> RData:
    for magic, library in _COMPRESSIONS.items():
        if content.startswith(magic):
            content = library.decompress(content)
    try:
        return parse_data(content)
    except (NotImplementedError, ValueError):
        # Only then, as this parser is slower and nests twice as deep.
        opening = next((own for own in _XDR_OPENINGS if content.startswith(own)), None)
        if opening is None:
            raise
        body = memoryview(content)[len(opening) :]
        parser = _SteppingParser(body, expand_altrep=True, altrep_constructor_dict=DEFAULT_ALTREP_MAP)
        parsed = parser.parse_all()
        parser.check_complete()
        return parsed


class _SteppingParser(ParserXDR):
    def parse_R_object(  # noqa: N802
        self, reference_list: Any = None, bytecode_rep_list: Any = None, info_int: int | None = None
    ) -> RObject:
        references = [] if reference_list is None else reference_list
        if info_int not in _WITHOUT_FLAGS:
            start = self.file.tell()
            flags = int.from_bytes(self.file.read(4))
            if flags & 0xFF in (_RAW, _PACKAGE, _BASE_NAMESPACE, _UNBOUND):
                return self._step_over(flags, references)
            self.file.seek(start)
        return super().parse_R_object(references, bytecode_rep_list, info_int)

    def _step_over(self, flags: int, references: list[RObject]) -> RObject:
        """A node without content stands for the object."""
        info = RObjectInfo(RObjectType.ANY, object=False, attributes=False, tag=False, gp=0, reference=0)
        node = RObject(info, value=None, attributes=None)
        if flags & 0xFF == _RAW:
            self.file.seek(self.parse_int(), io.SEEK_CUR)
            if flags & _HAS_ATTRIBUTES:
                self.parse_R_object(references)
        elif flags & 0xFF == _PACKAGE:
            # A zero, and the package's name as a vector of strings. Later objects may refer to it.
            self.parse_int()
            for _ in range(self.parse_int()):
                self.parse_R_object(references)
            references.append(node)
        return node
