"""Random expressions that Esper accepts, and events for them."""

TYPES = {"S": {"i": int, "j": int, "f": float, "s": str, "t": str, "b": bool, "a": [int], "m": {"x": int}}}

_TEXTS = ["", "a", "ab", "a,b,,c,,", ",a", " 12 ", "12", "-7", "1.5", "1e3", "TRUE", "a%b", "Ab_c", "aaa", "a b\tc"]
_TEXTS += ["/x/y?z=1", "éあb", "a\n", "a\rb", "99999999999", "ß"]
_PATTERNS = [",", "a*", "", ".", "^a.*", "[a-c]+", "(a)(b)?", r"\\s+", r"\\d+", "(?!a).*", "(?<=a)b", r"(a)\\1.?", "b$"]
_PATTERNS += [
    "a$",
    "(?i)AB.*",
    "(?s).+",
    r"\\p{Alpha}+",
    "a++b",
    "[^,]*",
    r"\\Q.\\E",
    "a|b|",
    r"[\\w[,]]+",
    r"\\?",
    "a*?",
]
_PATTERNS += [
    "(?=,)",
    r"\\S+\\h.*",
    "(?x) a b # c",
    r"\\u0061+",
    r"[\\u3041-\\u3093é]+(?=b).",
    r"\\p{L}+",
    "(?<n>a)",
    "[]a]+",
    r"-?\\d+(\\.\\d+)?",
]

# A capital letter in braces stands for a part of that type.
# C is a condition, K an index, P and R patterns, V a text field.
_FORMS = {
    "I": [
        *("({I} + {I})", "({I} - {I})", "({I} * i)", "({I} % 3)", "{V}.length()", "{V}.indexOf({S})", "Math.abs(i)"),
        *("{V}.indexOf({S}, {K})", "{V}.lastIndexOf({S})", "{V}.lastIndexOf({S}, {K})", "Math.round({F})"),
        *("{V}.split({P}).size()", "cast({F} as long)", "cast({N}, int)", "Integer.parseInt({S})", "max({I}, {I})"),
        *("Long.parseLong({S})", "coalesce({I}, {I})", "(case when {C} then {I} else {I} end)", "{V}.compareTo({S})"),
        "(case {S} when {S} then {I} end)",
    ],
    "F": [
        *("({N} / {N})", "({F} + {N})", "({F} * {N})", "({F} % 2.5)", "Math.floor({F})", "Math.ceil({F})"),
        *("Math.sqrt({F})", "Math.log({F})", "Math.pow({F}, 2.0)", "Math.max({F}, {F})", "Double.parseDouble({S})"),
        *("cast({N} as double)", "coalesce({I}, 0.5)", "(case when {C} then {I} else 1.5 end)", "min({F}, {I})"),
    ],
    "S": [
        *("({S} || {S})", "{V}.substring({K})", "{V}.toUpperCase()", "{V}.toLowerCase()", "{V}.trim()"),
        *("{V}.replace({S}, 'x')", "{V}.replaceAll({P}, '<$0>')", "{V}.replaceFirst({P}, '$1')", "{V}.concat({S})"),
        *("{V}.split({P}).get({K})", "cast(i as string)", "cast(f, string)", "String.valueOf(f)"),
        *("{V}.substring({K}, {K})", "coalesce({S}, {S})", "cast(b as string)", "{V}.split({P}, 2).get(1)"),
    ],
    "B": [
        *("({N} = {N})", "({I} < {N})", "({S} >= {S})", "({S} != {S})", "({B} and {B})", "({B} or {B})", "(not {B})"),
        *("({I} in ({I}, {I}))", "({S} not in ('a', 'ab'))", "({I} in [{I}:{I}))", "({I} not in ({I}:{I}])"),
        *("({I} between {I} and {I})", "({I} not between {I} and {I})", "({S} is null)", "(i is not j)"),
        *("({S} like 'a%')", "({S} like 'a!%_' escape '!')", r"({S} like '%\\_%')", "({S} regexp {P})"),
        *("({S} not regexp {P})", "(f regexp '.*E.*')", "(i like '1%')", "{V}.startsWith({S})", "{V}.endsWith({S})"),
        *("{V}.contains({S})", "{V}.equals({S})", "{V}.matches({R})", "{V}.isEmpty()", "{V}.equalsIgnoreCase({S})"),
    ],
}
_LEAVES = {
    "I": ["i", "j", "m.x", "a[1]", "2L", "0L", "current_timestamp"],
    "F": ["f", "f", "0.5", "2.0", "1e10"],
    "S": ["s", "t", "'a'", "','", "''", '"b"'],
    "B": ["b", "true", "(i > 1)"],
    "C": ["b", "b or i > 1", "s = t"],
    "K": ["0", "1", "3"],
    "V": ["s", "t"],
    "R": [f"'{pattern}'".replace("\\\\", "\\") for pattern in _PATTERNS],
    "P": [f"'{pattern}'" for pattern in _PATTERNS],
}


def expression(draw, kind, depth):
    kind = draw.choice("IF") if kind == "N" else kind
    if kind not in _FORMS or not depth:
        return draw.choice(_LEAVES[kind])
    first, *rest = draw.choice(_FORMS[kind]).split("{")
    return first + "".join(expression(draw, part[0], draw.randrange(depth)) + part[2:] for part in rest)


def event(draw):
    values = {
        "i": draw.choice([0, 1, 2, -3, 12, 1 << 40]),
        "j": draw.randint(-2, 4),
        "f": draw.choice([0.0, 0.5, -2.5, 2.5, 1.0, 1e7, 1e-4, 123.456, -1e19]),
        "s": draw.choice(_TEXTS),
        "t": draw.choice(_TEXTS),
        "b": draw.random() < 0.5,
        "a": [draw.randint(0, 2) for _ in range(draw.randint(1, 3))],
        "m": {"x": draw.randint(0, 3)},
    }
    return {name: None if draw.random() < 0.1 else value for name, value in values.items()}
