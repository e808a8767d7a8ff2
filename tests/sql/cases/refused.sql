# Pairs of a view's text and a part of the cause for which it is refused.
select a
from t
where ) b
;
its SQL cannot be read at line 3, column
;
select 'é',
  'open from t
;
line 2, column 3: a quote or a comment is not closed
;
-- nothing
;
its SQL is empty
;
select 1; select 2
;
more than one statement
;
drop table t
;
not a query that only reads
;
with c as (select 1) insert into t select * from c
;
not a query that only reads
;
select a into u from t
;
not a query that only reads
;
select a from identifier(concat('db', '.t'))
;
IDENTIFIER is given something other than a name
;
select a from identifier('db.')
;
IDENTIFIER is given something other than a name
;
select a from ${db}.t
;
cannot be read
;
select a from t where b = :b
;
a parameter or a variable
;
select a from a.b.c.d
;
not one to three plain parts
;
select a from f(table(t))
;
a table is passed to a function
;
select a from table_changes('db.t', 1)
;
through table_changes()
;
from t |> select a
;
pipe syntax
;
select a from t -- \
join u
;
a comment ends in a backslash
;
select old.a, db.old.b from db.old, b.old
;
two tables are called old
;
select old.a from old version as of 3
;
where the renamed table's alias goes
;
