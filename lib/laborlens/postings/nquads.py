"""N-Quads as Web Data Commons writes them: one graph to a web page, with the page's quads together."""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from io import BytesIO
from itertools import groupby, islice
from typing import Any

import pyoxigraph

from laborlens.postings.schema_org import Node, term
from laborlens.runtime.errors import UserError
from laborlens.runtime.sources import Source
from laborlens.runtime.tables.rows import Reject

MAX_PAGE_BYTES = 2**28
_RDF_TYPE = "http://www.w3.org/1999/02/22-rdf-syntax-ns#type"
_BLOCK_LINES = 256
# Sites write tags such as en_US, which even lenient parsing refuses. We have no use for any.
_LANGUAGE_TAG = re.compile(rb'"@[^"<>]{0,100}(?=\s<[^<>]*>\s*\.\s*$)')

NumberedQuad = tuple[int, Any]


def chunks(source: Source, size: int) -> Iterator[tuple[int, bytes]]:
    """(first line number, bytes) of pieces that end where a page ends, so that each parses alone."""
    line, buffer = 1, b""
    with source.open() as stream:
        while block := stream.read(size):
            buffer = buffer + block if buffer or line > 1 else block.removeprefix(b"\xef\xbb\xbf")
            if cut := _last_page_start(buffer):
                yield line, buffer[:cut]
                line, buffer = line + buffer.count(b"\n", 0, cut), buffer[cut:]
            elif len(buffer) > MAX_PAGE_BYTES:
                raise UserError(f"{source.name} has a page of over 256 MB from line {line}. Give each page a graph.")
    unfinished = buffer.rpartition(b"\n")[2]
    if unfinished and isinstance(next(quads(unfinished), None), Reject):
        raise source.cut_short()
    if buffer:
        yield line, buffer


def quads(data: bytes, first_line: int = 1) -> Iterator[NumberedQuad | Reject]:
    """Lenient about IRIs and language tags, as crawled data demands. A bad line costs only itself."""
    numbered = enumerate(BytesIO(data), first_line)
    lines = ((number, line) for number, line in numbered if line.lstrip()[:1] not in (b"", b"#"))
    while block := list(islice(lines, _BLOCK_LINES)):
        try:
            parsed = _parse(b"".join([line for _, line in block]))
        except SyntaxError:
            parsed = []
        # In lenient mode an unclosed quote swallows the lines after it, so a miscount also means an error.
        if len(parsed) == len(block):
            yield from zip((number for number, _ in block), parsed, strict=True)
            continue
        for number, line in block:
            try:
                yield from [(number, quad) for quad in _parse(_LANGUAGE_TAG.sub(b'"', line))]
            except SyntaxError as error:
                yield Reject(f"line {number}", "malformed quad", error.msg.partition(": ")[2][:200])


def pages(data: bytes, first_line: int = 1) -> Iterator[tuple[str, list[Node]] | Reject]:
    """(place, nodes) for each page. A blank node's label means nothing outside its page."""
    rejects: list[Reject] = []

    def good() -> Iterator[NumberedQuad]:
        for item in quads(data, first_line):
            if isinstance(item, Reject):
                rejects.append(item)
            else:
                yield item

    for graph, members in groupby(good(), key=lambda item: item[1].graph_name):
        numbers, page = zip(*members, strict=True)
        address = f", page {graph.value}" if isinstance(graph, pyoxigraph.NamedNode) else ""
        yield f"line {numbers[0]}{address}", _nodes(page)
    yield from rejects


def _nodes(page: Sequence[Any]) -> list[Node]:
    # All subjects first, since a child may come before its posting.
    nodes: dict[Any, Node] = {}
    owners = [nodes.setdefault(quad.subject, {}) for quad in page]
    for node, quad in zip(owners, page, strict=True):
        if (name := _property(quad.predicate.value)) is None:
            continue
        value, values = quad.object, node.setdefault(name, [])
        if name == "@type":
            values.append(term(getattr(value, "value", "")))
        elif isinstance(value, pyoxigraph.Literal):
            values.append(value.value)
        elif value in nodes:
            values.append(nodes[value])
        elif isinstance(value, pyoxigraph.NamedNode):
            values.append(value.value)
    return list(nodes.values())


@lru_cache(maxsize=4096)
def _property(predicate: str) -> str | None:
    return "@type" if predicate == _RDF_TYPE else term(predicate) if "schema.org" in predicate.lower() else None


def _parse(data: bytes) -> list[Any]:
    return list(pyoxigraph.parse(data, format=pyoxigraph.RdfFormat.N_QUADS, lenient=True))


def _last_page_start(buffer: bytes) -> int:
    """Where the last page with a whole line starts, or 0 if there is only one."""
    end = buffer.rfind(b"\n")
    last_graph, page_start = None, 0
    while end > 0:
        start = buffer.rfind(b"\n", 0, end) + 1
        # Parsed, not matched, so that a broken line in the middle of a page cannot split it.
        item = next(quads(buffer[start:end]), None)
        if item is not None and not isinstance(item, Reject):
            if last_graph is not None and item[1].graph_name != last_graph:
                return page_start
            last_graph, page_start = item[1].graph_name, start
        end = start - 1
    return 0
