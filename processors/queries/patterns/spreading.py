"""Finds the value by which a pattern can be spread: one that all the events of any match share."""

from collections import Counter
from collections.abc import Iterator

from processors.expressions.tree import Expr
from processors.queries.patterns import tree
from processors.queries.patterns.tags import Filter, over_tags, tags_of, under_tag, without_tag

Places = list[Expr | None]  # for each atom, that value of its event


def leading_every(root: tree.Term) -> tuple[tree.Every, tree.Atom] | None:
    """Under it, each event starts a match that has nothing to do with the others."""
    first = root.children[0] if isinstance(root, tree.Followed) else root
    if isinstance(first, tree.Every) and isinstance(atom := first.children[0], tree.Atom):
        return first, atom
    return None


def ways_to_spread(root: tree.Term, filters: list[Filter], located_by: tuple[Expr, ...]) -> Iterator[Places]:
    """`located_by` is of the first atom's stream."""
    if not (leading := leading_every(root)):
        return
    every, first = leading
    distinct = [over_tags(key, tags_of(every)) for key in every.distinct]
    if len(filters) == 1 and not distinct:
        yield [next(iter(located_by), None)]
    elif first.tag:
        linked = [value for each in filters for _, value in each.equalities]
        for value in dict.fromkeys(distinct or linked):
            own = without_tag(value, first.tag)
            if own and (places := _linked(tree.atoms_of(root), filters, own)):
                yield places


def shared_values(root: tree.Term, places: Places) -> tuple[Expr, ...]:
    """The values of a match that say where it is. Only those tags count that every match has."""
    certain = _certain(root)
    pairs = zip(tree.atoms_of(root), places, strict=True)
    once = _used_once(tree.atoms_of(root))
    return tuple(
        under_tag(place, atom.tag, 0) for atom, place in pairs if place and atom.tag and atom.tag in once & certain
    )


def _linked(atoms: list[tree.Atom], filters: list[Filter], first: Expr) -> Places | None:
    places: Places = []
    known, once = set[Expr](), _used_once(atoms)
    for atom, each in zip(atoms, filters, strict=True):
        place = next((own for own, value in each.equalities if value in known), None) if places else first
        if place is None:
            return None
        if atom.tag and atom.tag in once:
            known.add(under_tag(place, atom.tag))
        places.append(place)
    return places


def _used_once(atoms: list[tree.Atom]) -> set[str | None]:
    return {tag for tag, count in Counter(atom.tag for atom in atoms).items() if count == 1}


def _certain(term: tree.Term) -> set[str | None]:
    if isinstance(term, tree.Atom):
        return {term.tag}
    if isinstance(term, tree.Or | tree.Not | tree.Repeat):
        return set()
    return set().union(*map(_certain, term.children))
