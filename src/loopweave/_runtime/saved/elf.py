"""The little of ELF64 that keeps a library's weights in it when `strip` rewrites the file."""

from __future__ import annotations

import struct
from typing import NamedTuple

SECTION_NAME = b".loopweave"
_HEADER = struct.Struct("<16sHHIQQQIHHHHHH")
_SEGMENT = struct.Struct("<IIQQQQQQ")
_SECTION = struct.Struct("<IIQQQQIIQQ")
_PT_NULL, _PT_LOAD, _PT_PHDR, _PF_R = 0, 1, 6, 4
_SHT_PROGBITS, _SHT_NOBITS, _SHF_ALLOC = 1, 8, 2


class _Header(NamedTuple):
    identity: bytes
    type: int
    machine: int
    version: int
    entry: int
    segments_start: int
    sections_start: int
    flags: int
    own_bytes: int
    segment_bytes: int
    segment_count: int
    section_bytes: int
    section_count: int
    names_section: int


class _Segment(NamedTuple):
    type: int
    flags: int
    offset: int
    address: int
    physical_address: int
    file_bytes: int
    memory_bytes: int
    alignment: int


class _Section(NamedTuple):
    name: int
    type: int
    flags: int
    address: int
    offset: int
    bytes: int
    link: int = 0
    info: int = 0
    alignment: int = 1
    entry_bytes: int = 0


class Image:
    """What is not a whole image raises a `struct.error` or a `LookupError`."""

    def __init__(self, data: bytes | memoryview) -> None:
        self._data = data
        self._header = header = _Header(*_HEADER.unpack_from(data))
        starts = (header.segments_start + n * _SEGMENT.size for n in range(header.segment_count))
        self._segments = [_Segment(*_SEGMENT.unpack_from(data, start)) for start in starts]

    def _sections(self) -> list[_Section]:
        starts = (self._header.sections_start + n * _SECTION.size for n in range(self._header.section_count))
        return [_Section(*_SECTION.unpack_from(self._data, start)) for start in starts]

    def _contents(self, section: _Section) -> bytes:
        return bytes(self._data[section.offset : section.offset + section.bytes])

    def _last_load(self) -> int:
        return [number for number, segment in enumerate(self._segments) if segment.type == _PT_LOAD][-1]

    def last_segment(self) -> tuple[int, int]:
        """Where it starts and ends in the file."""
        segment = self._segments[self._last_load()]
        return segment.offset, segment.offset + segment.file_bytes

    def loaded_sections(self, end: int) -> list[bytes]:
        """The code and its data, before that offset. `strip` leaves these alone, but not the gaps between them."""
        sections = (s for s in self._sections() if s.flags & _SHF_ALLOC and s.type != _SHT_NOBITS and s.offset < end)
        return [*map(self._contents, sections)]

    def with_payload(self, payload_bytes: int, alignment: int) -> bytes:
        """The image, padded, with a section and a last segment for what will follow it.

        Some tools keep only sections and others only segments. This takes the place of PT_PHDR, which no library needs.
        """
        header, sections = self._header, self._sections()
        names = self._contents(sections[header.names_section])
        new_names = names + SECTION_NAME + b"\0"
        table_start = _round_up(len(self._data) + len(new_names), 8)
        start = _round_up(table_start + (len(sections) + 1) * _SECTION.size, alignment)
        address = _round_up(max(segment.address + segment.memory_bytes for segment in self._segments), alignment)
        old = sections[header.names_section]
        sections[header.names_section] = old._replace(offset=len(self._data), bytes=len(new_names))
        sections.append(
            _Section(len(names), _SHT_PROGBITS, _SHF_ALLOC, address, start, payload_bytes, alignment=alignment)
        )
        segments = list(self._segments)
        payload = _Segment(_PT_LOAD, _PF_R, start, address, address, payload_bytes, payload_bytes, alignment)
        segments.insert(self._last_load() + 1, payload)
        segments.remove(next(segment for segment in segments if segment.type == _PT_PHDR))

        image = bytearray(self._data) + new_names
        image += bytes(table_start - len(image)) + b"".join(_SECTION.pack(*section) for section in sections)
        _HEADER.pack_into(image, 0, *header._replace(sections_start=table_start, section_count=len(sections)))
        for number, segment in enumerate(segments):
            _SEGMENT.pack_into(image, header.segments_start + number * _SEGMENT.size, *segment)
        return bytes(image.ljust(start, b"\0"))

    def without_missing_segments(self) -> bytes:
        """For an image that was cut off before its payload."""
        image = bytearray(self._data)
        for number, segment in enumerate(self._segments):
            if segment.type == _PT_LOAD and segment.offset >= len(image):
                place = self._header.segments_start + number * _SEGMENT.size
                _SEGMENT.pack_into(image, place, *segment._replace(type=_PT_NULL))
        return bytes(image)


def _round_up(value: int, multiple: int) -> int:
    return value + -value % multiple
