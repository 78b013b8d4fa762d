"""JSON-LD as sites embed it, in the shape that the N-Quads reader gives. No context is fetched."""

from typing import Any

from laborlens.postings.schema_org import Node, term


def is_jsonld(document: dict[str, Any]) -> bool:
    return "@type" in document or "@graph" in document or "@context" in document


def nodes(document: dict[str, Any]) -> list[Node]:
    """Every node at any depth, with references by @id resolved."""
    found: list[Node] = []
    by_id: dict[str, Node] = {}

    def values(value: Any) -> list[Any]:
        if isinstance(value, list):
            return [each for item in value for each in values(item)]
        if not isinstance(value, dict):
            return [] if value is None else [value]
        for keyword in ("@value", "@list", "@set"):
            if keyword in value:
                return values(value[keyword])
        return [visit(value)]

    def visit(properties: dict[str, Any]) -> Node:
        identifier = properties.get("@id")
        node = by_id.get(identifier) if isinstance(identifier, str) else None
        if node is None:
            found.append(node := {})
            if isinstance(identifier, str):
                by_id[identifier] = node
        for key, value in properties.items():
            if key in ("@type", "type"):
                node.setdefault("@type", []).extend(term(str(kind)) for kind in values(value))
            # A relative id such as "#organization" is the same on every site, and names nothing.
            elif key != "@context" and (key != "@id" or str(value).startswith(("http://", "https://"))):
                node.setdefault(term(key), []).extend(values(value))
        return node

    visit(document)
    return found
