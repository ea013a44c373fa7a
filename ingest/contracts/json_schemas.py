"""JSON Schemas of types, which share the named ones."""

from typing import Any

import msgspec

Json = dict[str, Any]


class AnyOf:
    """A union that msgspec cannot decode, and so cannot describe. With `listed`, an array of such values."""

    def __init__(self, *shapes: Any, listed: bool = False) -> None:
        self.shapes = shapes
        self.listed = listed


class Schemas:
    """Named types need unique names, so all schemas are made together, at the end."""

    def __init__(self) -> None:
        self._wanted: list[tuple[Any, Json]] = []

    def of(self, shape: Any) -> Json:
        """Stays empty until `components` is called."""
        if isinstance(shape, AnyOf):
            union = {"anyOf": list(map(self.of, shape.shapes))}
            return {"type": "array", "items": union} if shape.listed else union
        schema: Json = {}
        self._wanted.append((shape, schema))
        return schema

    def components(self) -> Json:
        shapes = [shape for shape, _ in self._wanted]
        made, named = msgspec.json.schema_components(shapes, ref_template="#/components/schemas/{name}")
        for (_, schema), contents in zip(self._wanted, made, strict=True):
            schema.update(contents)
        return dict(sorted(named.items()))
