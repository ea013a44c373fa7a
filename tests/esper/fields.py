"""Field types: str, int, float, bool or object, a dict of them for a nested map, a list of one for an array."""


def infer_types(events):
    """The types of the streams of these (at, stream, event). A field that is always null is a string."""
    return _type_of([{stream: event} for _, stream, event in events]) if events else {}


def _type_of(values):
    values = [value for value in values if value is not None]
    kinds = set(map(type, values)) or {str}
    if kinds == {dict}:
        names = dict.fromkeys(name for value in values for name in value)
        return {name: _type_of([value.get(name) for value in values]) for name in names}
    if kinds == {list}:
        return [_type_of([item for value in values for item in value])]
    if kinds == {int, float}:
        return float
    return kinds.pop() if len(kinds) == 1 else object
