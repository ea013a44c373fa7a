"""Each mistake is refused at registration, at the place of the ¶."""

import pytest

from processors.queries import revisions
from schemas.catalog import App, Stream
from schemas.errors import QueryError

APP = App(streams={"S": Stream(fields={"n": "integer", "f": "float", "s": "string", "b": "boolean"})})


@pytest.mark.parametrize(
    ("marked", "reason"),
    [
        ("select ¶cuont(*) from S", "did you mean count?"),
        ("select ¶lower(s) from S", "did you mean x.toLowerCase()?"),
        ("select ¶s.startswith('a') from S", "did you mean startsWith?"),
        ("select ¶Math.flor(f) from S", "did you mean Math.floor?"),
        ("select ¶s.substring() from S", "substring takes an integer, optionally an integer"),
        ("select ¶s.__class__() from S", "the method __class__ is not supported"),
        ("select ¶System.exit(1) from S", "the method System.exit is not supported"),
        ("select ¶typeof(s) from S", "the function typeof is not supported"),
        ("select cast(s as ¶duble) from S", "did you mean double?"),
        ("select percentile(n, ¶101) from S", "from 0 to 100"),
        ("select ¶nullable(n + 1) from S", "nullable takes one field"),
        ("select s regexp ¶'(a' from S", "missing closing parenthesis"),
        ("select s regexp ¶'(?R)' from S", "the flag R is not supported"),
        ("select s regexp ¶'(*LIMIT_MATCH=1)a' from S", "Java has no group"),
        ("select s regexp ¶'[a-z&&[^b]]' from S", "&& in a class is not supported"),
        ("select s like 'a' escape ¶'!!' from S", "one character"),
        ("select last(¶*) from S#time(1) a, T#time(1) b", "say whose event"),
        ("select ¶'a' + x from S", "|| joins text"),
        ("select s || ¶n from S", "cast(x, string)"),
        ("select sum(¶s) from S", "sum needs a number, but this is text"),
        ("select count(*, ¶n) from S", "the filter of count needs a condition"),
        ("select ¶n.length() from S", "length needs text"),
        ("select s.substring(¶n / 2) from S", "substring needs an integer"),
        ("select n from S where s = ¶200", "cannot compare text with an integer"),
        ("select n from S where ¶n", "needs a condition"),
        ("select n from S(n in (1, ¶'2'))", "cannot compare"),
        ("select n from S group by n having max(s) > ¶1", "cannot compare"),
        ("select avg(¶current_timestamp - n) from S#time(1)", "cannot undo current_timestamp"),
        ("¶selct n from S", "did you mean select for 'selct'?"),
        ("select n form ¶S", "did you mean from for 'form'?"),
        ("select n from S wehre ¶n > 1", "did you mean where for 'wehre'?"),
        ("select n from S where n =¶= 1", "write = to compare"),
        ("select n from S where b ¶&& b", "write and"),
        ("select n, from S ¶where b", "remove the comma"),
        ("select n from S.time¶(5)", "write a window as"),
        ("select n ¶& 1 from S", "the bitwise operator & is not supported"),
        ("select a.where(x =¶> x > 1) from S", "a lambda is not supported"),
        ("¶create window W#keepall as S", "create window is not supported"),
        ("@Name('x') ¶create map schema T(a int)", "create schema is not supported"),
        ("¶create context C partition by n from S", "create context is not supported"),
        ("¶on S merge W when not matched then insert select n", "on ... merge is not supported"),
        ("select n from S where n > all (select ¶n from T#keepall)", "all with a subquery is not supported"),
        ("select n from S¶[items]", "a contained event is not supported"),
    ],
)
def test_a_mistake(marked, reason):
    with pytest.raises(QueryError) as raised:
        revisions.put_query(APP, "q", marked.replace("¶", ""), reset=False, at=1)
    assert reason in raised.value.reason
    assert (raised.value.line, raised.value.column) == (1, marked.index("¶") + 1)
