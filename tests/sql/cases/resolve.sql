# Pairs of a query and its output names, or "!" and a part of the error. T and U stand for the tables
# c.s.t (id, s struct<x, y>, xs array<struct<p, q>>, m map<string, int>) and c.s.u (id, Name).
select *, s.x, u.name, t.s.* from T join U using (id)
;
id, s, xs, m, Name, x, name, x, y
;
select * from (select t.id, name from T left join U on t.id = u.id) natural join U
;
id, name
;
select * from U left semi join T on t.id = u.id
;
id, Name
;
select * except (t.id, s.x, xs) from T
;
s, m
;
select explode(m), posexplode(xs), inline(xs), stack(2, 1, 2, 3), json_tuple('', 'a'), f(id) as (a, b) from T
;
key, value, pos, col, p, q, col0, col1, c0, a, b
;
select e.x.p, k from T lateral view explode(xs) e as x lateral view outer explode(m) as k, v
;
p, k
;
select id + 1 as a, a * 2 as b, current_date as c, user, dateadd(day, 1, id) d from T group by all order by b, s
;
a, b, c, user, d
;
select filter(xs, (X, i) -> x.p > i + id) f, cast(id as string), 'a', m['k'] v, f(key => id) g from T
;
f, id, a, v, g
;
select (select max(name) from U where u.id = t.id and s.x > 0) n from T
;
n
;
select * from values (1, 2), (3, 4)
;
col1, col2
;
select `count(1)` from (select count(*) from T)
;
count(1)
;
select * from U pivot (sum(id) a, max(id) b for name in ('x', 'y' as z))
;
x_a, x_b, z_a, z_b
;
with recursive r (n) max recursion level 5 as (select 1 union all select n + 1 from r) select * from r
;
n
;
# Only an engine knows what a function gives.
select id, inline(f(id)) from T
;
id, *
;
select anything from T, lateral f(id)
;
anything
;
select gone as gone from T
;
! the column gone
;
select nam from U
;
! Did you mean Name?
;
select s.z from T
;
! the column s.z
;
select x.gone from T lateral view explode(xs) e as x
;
! the column x.gone
;
select id from T a where t.id > 0
;
! the column t.id
;
select id from T where exists (select 1 from U where u.s = 1)
;
! the column u.s
;
select 1 from T join U on t.id = u.gone
;
! the column u.gone
;
select 1 from T join U using (name)
;
! the column name
;
select sum(id) over (order by gone) from T
;
! the column gone
;
select transform(xs, x -> y) from T
;
! the column y
;
with c as (select id from U) select name from c
;
! the column name
;
# Hive's name for a column with no alias, which Spark does not know.
select `_c0` from (select count(*) from T) v
;
! the column _c0
;
select * from T union all select * from U
;
! have 4 and 2 columns
;
select a from (select * from U) v (a)
;
! have 1 and 2 columns
;
with c as (1) select 1
;
! not a query
;
select id from s.t
;
! s.t, which has no catalog
;
