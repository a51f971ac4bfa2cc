"""Where an image's functions lie, and what each refers to."""

import bisect
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property

from selbuild.binary.image import Image, Reference
from selbuild.binary.instructions import DECODERS, Found, stub_slot

_THUNK_BYTES = 12


class Code:
    def __init__(self, image: Image, mapped: Mapping[int, int] | None = None) -> None:
        """`mapped` has the start and end of each section of code that a link map lists."""
        self.image, self._mapped = image, mapped
        self._decoder = None if image.is_a32 else DECODERS.get(image.machine)
        # Whether the references of its instructions can be followed.
        self.is_readable = image.role == "object" or self._decoder is not None
        self._bound: dict[int, int] = {}

    @cached_property
    def lists_functions(self) -> bool:
        """Whether symbols, or the tables that survive stripping, say where the functions lie."""
        image = self.image
        code = sum(len(section.data) for section in image.sections if section.kind == "code")
        return (
            any(symbol.is_function and not symbol.exported for symbol in image.symbols)
            or any(start == end for start, end in image.functions.items())
            or sum(end - start for start, end in image.functions.items()) >= code / 2
        )

    @cached_property
    def functions(self) -> dict[int, int]:
        """Start to end, in order. A function of unknown size runs up to the next."""
        image = self.image
        ends = dict.fromkeys([*image.initializers, *filter(None, [image.entry])], 0)
        if not self.lists_functions and image.role == "object":
            ends.update((s.address, 0) for s in image.sections if s.kind == "code")
        elif not self.lists_functions:
            ends.update(self._mapped or dict.fromkeys(self._likely_starts(), 0))
        ends.update(image.functions)
        for start, size, _, is_function, _, _ in image.symbols:
            if is_function:
                ends[start] = max(ends.get(start, 0), start + size)
        starts = sorted(ends)
        found = {}
        for start, following in zip(starts, [*starts[1:], 2**64], strict=False):
            section = image.section_at(start)
            if section and section.kind == "code":
                end = ends[start] if ends[start] > start else following
                found[start] = min(end, following, section.end)
        return found

    @cached_property
    def _ordered(self) -> list[int]:
        return list(self.functions)

    def may_be_function(self, address: int) -> bool:
        if address < 0 or address in self.functions:
            return True
        return not self.lists_functions and self.image.is_code(address)

    def _likely_starts(self) -> Iterator[int]:
        """What is called or pointed at, for an image that has neither symbols nor unwind tables."""
        image = self.image
        targets = [*image.pointers.values()]
        for section in image.sections:
            if section.kind == "code":
                for site, target, is_call in self._decoded(section.address, section.end):
                    if not is_call:
                        targets.append(target)
                    elif self._links(site):
                        yield target
            elif section.writable and image.plain_pointers:
                targets += map(image.pointer, range(section.address, section.end, image.word))
        # Only a pointer to Thumb code can be told from one to constants that lie among the code.
        yield from (image.code_address(t) for t in targets if image.machine != "arm" or t & 1)

    def _links(self, site: int) -> bool:
        """Whether the branch at `site` is a call: a jump may stay inside its function."""
        image = self.image
        if image.machine == "x86_64":
            return image.read(site - 1, 1) == b"\xe8"
        return image.read(site + 3, 1) >= (b"\xc0" if image.machine == "arm" else b"\x80")

    def _decoded(self, start: int, end: int) -> Iterable[Found]:
        image = self.image
        raw = self._decoder(image, start, image.read(start, end - start)) if self._decoder else ()
        # Bytes that only look like a branch may lead below zero, where imports are numbered.
        decoded: Iterable[Found] = (found for found in raw if found[1] >= 0)
        if image.role != "object":
            return decoded
        first, last = (bisect.bisect_left(image.code_relocations, (at,)) for at in (start, end))
        relocated = {found.site: found for found in image.code_relocations[first:last]}
        decoded = list(decoded)
        # An address in a pool of literals counts where it is loaded.
        loads = {to: site for site, to, _ in decoded if image.machine == "arm" and to in relocated}
        moved = (found._replace(site=loads.get(site, site)) for site, found in relocated.items())
        # The assembler itself fills in a reference to a function of the same section.
        near = (
            found for found in decoded if found[0] not in relocated and found[1] in self.functions
        )
        return [*moved, *near]

    def targets(self, start: int, end: int) -> set[int]:
        """The functions, imports and data that the code in a range refers to."""
        found = {(to, is_call) for _, to, is_call in self._decoded(start, end)}
        targets = (self.followed(to, is_call) for to, is_call in found if not start <= to < end)
        return {target for target in targets if target is not None}

    def references(self, function: int) -> list[Reference]:
        """Likewise for one function, in the order of its instructions."""
        # A function that is only jumped to, such as a linker's thunk, may not have been found.
        end = self.functions.get(function, function + _THUNK_BYTES)
        return sorted(
            Reference(site, target, is_call)
            for site, to, is_call in self._decoded(function, end)
            if not function <= to < end and (target := self.followed(to, is_call)) is not None
        )

    def messages(self, function: int) -> set[str]:
        """The Objective-C methods that a function calls, which it does by their names."""
        image, found = self.image, set()
        stubs = {at: name for name, at in image.imports.items() if name.startswith("objc_msgSend$")}
        for _, target, _ in self._decoded(function, self.functions.get(function, function)):
            section = image.section_at(target)
            if target in stubs:
                found.add(stubs[target].partition("$")[2])
            elif self._decoder and section and section.name in ("__objc_stubs", "__objc_selrefs"):
                slot = target if section.kind == "data" else stub_slot(image, target)
                found.add(image.string(image.pointer(slot or 0)) or "")
        return found

    def followed(self, target: int, is_call: bool) -> int | None:
        """What a reference leads to, or None if it is a number that only looks like one."""
        if target in self.functions:
            is_number = self.image.machine == "arm" and not is_call and self.image.role != "object"
            return None if is_number else target  # A pointer to Thumb code is odd.
        target = self.resolved(target)
        if self.may_be_function(target) and (is_call or target < 0 or target in self.functions):
            return target
        section = self.image.section_at(target)
        if is_call or section is None or section.kind in ("tables", "unwind"):
            return None
        if section.kind == "code" and (self.lists_functions or self._mapped):
            index = bisect.bisect_right(self._ordered, target) - 1
            if index >= 0 and target < self.functions[self._ordered[index]]:
                return None
        return target

    def resolved(self, target: int) -> int:
        """Where a pointer leads in the end, past any stub or slot."""
        if target not in self._bound:
            image, found = self.image, target
            section = image.section_at(target)
            kind = section and section.kind
            if kind == "stubs" and target not in image.pointers and image.machine in DECODERS:
                slot = stub_slot(image, target)
                found = target if slot is None else image.pointer(slot)
            elif kind in ("stubs", "slots"):
                found = image.pointer(target)
            start = image.code_address(found)
            self._bound[target] = start if start in self.functions else found
        return self._bound[target]
