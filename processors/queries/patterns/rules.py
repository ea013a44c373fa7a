"""What each kind of sub-expression does when it starts, and when its children match or fail."""

from collections.abc import Callable
from itertools import product
from math import prod
from typing import Any

from processors.expressions.code import Function
from processors.periods import Period
from processors.queries.patterns.waits import CHILDREN, DATA, ID, RULE, TAGS, Rule, Tags, Wait, Waits
from processors.state.packing import encode

Deadline = Callable[[Waits, Tags], int | None]  # when a timer that is set now is due, if that can be known


class Top(Rule):
    def __init__(self, root: Rule, tags: list[str]) -> None:
        super().__init__(root)
        self._blank = dict.fromkeys(tags)

    def matched(self, waits: Waits, me: Wait, child: Rule, tags: Tags, ended: bool) -> None:
        waits.matches.append((waits.stamp, self._blank | tags))

    def failed(self, waits: Waits, me: Wait, child: Rule) -> None:
        pass


class Atom(Rule):
    keeps_tags = True
    lasting = False  # whether it goes on after a match, which saves its parent from starting it again

    def __init__(self, offer: int, tag: str | None, key: Function, test: Function | None, conditions: int) -> None:
        super().__init__()
        self.precedence = -conditions
        self._offer, self._tag, self._key, self._test = offer, tag, key, test

    def start(self, waits: Waits, me: Wait, tags: Tags) -> None:
        if (key := waits.value(self._key, None, tags)) is not None:
            waits.file(me, (self._offer, key))

    def offered(self, waits: Waits, me: Wait, event: Any) -> None:
        if self._test is None or waits.value(self._test, event, me[TAGS]):
            if self._tag:
                waits.match_grown(me, me[TAGS] | {self._tag: event}, not self.lasting)
            else:
                waits.match(me, me[TAGS], not self.lasting)


class Timer(Rule):
    keeps_tags = True

    def __init__(self, deadline: Deadline) -> None:
        super().__init__()
        self._deadline = deadline

    def start(self, waits: Waits, me: Wait, tags: Tags) -> None:
        if (at_ms := self._deadline(waits, tags)) is None:
            waits.fail(me)
        elif at_ms > waits.now_ms:
            waits.set_timer(me, at_ms)
        else:
            self.fired(waits, me)

    def fired(self, waits: Waits, me: Wait) -> None:
        waits.match(me, me[TAGS], True)


class Every(Rule):
    """Its data is true while it starts its child."""

    keeps_tags = True

    def start(self, waits: Waits, me: Wait, tags: Tags) -> None:
        me[DATA] = True
        waits.begin(self.children[0], me, tags)
        me[DATA] = False

    def matched(self, waits: Waits, me: Wait, child: Rule, tags: Tags, ended: bool) -> None:
        if waits.event is not None or not ended:  # timers that share a millisecond have not multiplied
            waits.fan_out()
        if not isinstance(child, Atom):
            self.start(waits, me, me[TAGS])
        if self._is_new(waits, me, tags):
            waits.match(me, tags, False)

    def failed(self, waits: Waits, me: Wait, child: Rule) -> None:
        if not me[DATA]:  # or else it would fail for ever
            self.start(waits, me, me[TAGS])

    def _is_new(self, waits: Waits, me: Wait, tags: Tags) -> bool:
        return True


class Seen(Rule):
    """A key that an every-distinct has met."""

    def fired(self, waits: Waits, me: Wait) -> None:
        waits.end(me)


class EveryDistinct(Every):
    def __init__(self, child: Rule, key: Function, memory: Period | None) -> None:
        super().__init__(child, Seen())
        self._key, self._memory = key, memory

    def failed(self, waits: Waits, me: Wait, child: Rule) -> None:
        for each in waits.children(me):
            if each[RULE] == self.children[1].number:
                waits.end(each)
        super().failed(waits, me, child)

    def _is_new(self, waits: Waits, me: Wait, tags: Tags) -> bool:
        value = waits.value(self._key, None, tags)
        if value is None or waits.index.get(key := (None, me[ID], value)):
            return False
        seen = waits.records.get(waits.begin(self.children[1], me, tags))
        waits.file(seen, key)
        if self._memory:
            waits.set_timer(seen, self._memory.after(waits.now_ms))
        return True


class Not(Rule):
    def start(self, waits: Waits, me: Wait, tags: Tags) -> None:
        super().start(waits, me, tags)
        if me:
            waits.match(me, tags, False)

    def matched(self, waits: Waits, me: Wait, child: Rule, tags: Tags, ended: bool) -> None:
        if ended:
            waits.fail(me)

    def failed(self, waits: Waits, me: Wait, child: Rule) -> None:
        pass


class Or(Rule):
    """Its data counts the children that have failed."""

    def failed(self, waits: Waits, me: Wait, child: Rule) -> None:
        me[DATA] = (me[DATA] or 0) + 1
        if me[DATA] == len(self.children):
            waits.fail(me)


class Followed(Rule):
    def start(self, waits: Waits, me: Wait, tags: Tags) -> None:
        waits.begin(self.children[0], me, tags)

    def matched(self, waits: Waits, me: Wait, child: Rule, tags: Tags, ended: bool) -> None:
        if child is self.children[-1]:
            waits.match(me, tags, child.listed and not me[CHILDREN])
        else:
            waits.begin(self.children[child.place + 1], me, tags)

    def failed(self, waits: Waits, me: Wait, child: Rule) -> None:
        if child.listed and not me[CHILDREN]:
            waits.fail(me)


class Kept(Rule):
    """A match that waits for those of the other sides of an `and`."""

    listed = False
    keeps_tags = True


class And(Rule):
    """Its data has, for each side, whether it has matched, whether it may again, and a bag of its kept matches."""

    def __init__(self, *sides: Rule) -> None:
        super().__init__(*sides, Kept())
        self._sides = sides

    def start(self, waits: Waits, me: Wait, tags: Tags) -> None:
        me[DATA] = [[False, True, []] for _ in self._sides]
        for side in self._sides:
            if me:
                waits.begin(side, me, tags)

    def matched(self, waits: Waits, me: Wait, child: Rule, tags: Tags, ended: bool) -> None:
        sides = me[DATA]
        own, negated = sides[child.place], isinstance(child, Not)
        own[:2] = True, not (ended or negated)
        others = [side for side in sides if side is not own]
        awaited = any(side[1] for side in others)
        if awaited and not negated:
            waits.families.add(own[2], [waits.begin(self.children[-1], me, tags)])
        if not all(side[0] for side in others):
            return
        kept = [self._kept(waits, side) for side in others if side[2]]
        left = prod(map(len, kept))
        waits.fan_out(left - 1)
        for partners in product(*([each[TAGS] for each in side] for side in kept)):
            left -= 1
            if me:
                joined = {tag: value for each in (tags, *partners) for tag, value in each.items()}
                waits.match_grown(me, joined, not (left or awaited or own[1]))

    def stopping(self, waits: Waits, me: Wait) -> None:
        for side in me[DATA]:
            for each in self._kept(waits, side):
                waits.families.remove(side[2], each[ID])
                waits.end(each)

    def _kept(self, waits: Waits, side: list[Any]) -> list[Wait]:
        return [waits.records.get(number) for (number,) in waits.families.items(side[2])]


class Guard(Rule):
    """Its data counts the matches."""

    def __init__(self, child: Rule, deadline: Deadline | None, most: int | None, condition: Function | None) -> None:
        super().__init__(child)
        self._deadline, self._most, self._condition = deadline, most, condition

    def start(self, waits: Waits, me: Wait, tags: Tags) -> None:
        me[DATA] = 0
        if self._deadline:
            if (at_ms := self._deadline(waits, tags)) is None:
                return waits.fail(me)
            waits.set_timer(me, at_ms)
        super().start(waits, me, tags)

    def matched(self, waits: Waits, me: Wait, child: Rule, tags: Tags, ended: bool) -> None:
        me[DATA] += 1
        if self._condition:
            passes = waits.value(self._condition, None, tags)
        else:
            passes = self._most is None or me[DATA] <= self._most
        if passes:
            waits.match(me, tags, ended)
        elif passes is not None or ended:
            waits.fail(me)


class Repeat(Rule):
    """Its data is the count of matches, their size, and the events of each tag."""

    keeps_tags = True

    def __init__(self, children: list[Rule], least: int, most: int | None, tags: list[str]) -> None:
        super().__init__(*children)
        self._least, self._most, self._tags = least, most, tags

    def start(self, waits: Waits, me: Wait, tags: Tags) -> None:
        me[DATA] = [0, 0, {}]
        for child in reversed(self.children):
            if me:
                waits.begin(child, me, tags)

    def matched(self, waits: Waits, me: Wait, child: Rule, tags: Tags, ended: bool) -> None:
        data = me[DATA]
        if not child.place:
            data[0] += 1
            for tag in self._tags:
                if (found := tags.get(tag)) is not None:
                    data[1] += len(encode(found))
                    data[2].setdefault(tag, []).extend(found if type(found) is list else [found])
        if not waits.fits(data[1]) or (child.place and data[0] < self._least):
            waits.fail(me)
        elif child.place or data[0] == self._least == self._most:
            waits.match_grown(me, tags | data[2], True)
        elif data[0] == self._most:
            for each in waits.children(me):
                if each[RULE] == child.number:
                    waits.end(each)
        elif ended:
            waits.begin(child, me, me[TAGS])
