# Pairs of a view's text, made in the schema db, and its text for the target. Every table goes to the catalog main,
# except that db.old becomes main.fresh.new and db.odd becomes `my-cat`.`select`.`a b`.
# Names
select a from db.t
;
select a from main.db.t
;
SELECT  a
  FROM	T, DB . /* why */ `U`, spark_catalog.db.v, `hive_metastore`.db.w, other.db.t -- db.t
;
SELECT  a
  FROM	main.db.T, main.DB . /* why */ `U`, main.db.v, `main`.db.w, other.db.t -- db.t
;
select a from`db`.`old`x join odd on true
;
select a from main.`fresh`.`new`x join `my-cat`.`select`.`a b` on true
;
select a from default.values, db.order, db.2020_sales, db.1d, lock
;
select a from main.default.values, main.db.order, main.db.2020_sales, main.db.1d, main.db.lock
;
select 'é🙂 from t', "db.t" as `ü` /* from /* t */ t */ from t
;
select 'é🙂 from t', "db.t" as `ü` /* from /* t */ t */ from main.db.t
;
# Qualifiers
select db.t.a, `db`.`t`.`s`.f, hive_metastore.db.t.b, t.c, count(db.t.*) from t
;
select main.db.t.a, main.`db`.`t`.`s`.f, main.db.t.b, t.c, count(main.db.t.*) from main.db.t
;
select db.old.a from db.old
;
select main.fresh.new.a from main.fresh.new
;
SELECT `old`.`a`, `db`.`old`.`b` FROM `db`.`old` WHERE EXISTS (SELECT 1 FROM u WHERE u.a = db.old.a)
;
SELECT `old`.`a`, `old`.`b` FROM main.`fresh`.`new` AS old WHERE EXISTS (SELECT 1 FROM main.db.u WHERE u.a = old.a)
;
select new.a from old, t new
;
select new.a from main.fresh.new AS old, main.db.t new
;
select old.a from old tablesample (10 percent) repeatable (1) lateral view explode(xs) e as x
;
select old.a from main.fresh.new tablesample (10 percent) repeatable (1) AS old lateral view explode(xs) e as x
;
select /*+ broadcast(old) */ a from old with ('k' = 'v') join t using (a)
;
select /*+ broadcast(old) */ a from main.fresh.new with ('k' = 'v') AS old join main.db.t using (a)
;
select db.old.a, b.old.a from db.old, b.old
;
select main.fresh.new.a, main.b.old.a from main.fresh.new, main.b.old
;
(select a from t) order by db.t.b
;
(select a from main.db.t) order by main.db.t.b
;
# What only looks like a qualifier
select transform(xs, DB -> db.t.a), db.t.f(1), (select db.t.a from u db) from t
;
select transform(xs, DB -> db.t.a), db.t.f(1), (select db.t.a from main.db.u db) from main.db.t
;
select extract(year from t), trim(both 'x' from t), a is distinct from t from u t, range(3), lateral explode(t.xs)
;
select extract(year from t), trim(both 'x' from t), a is distinct from t from main.db.u t, range(3), lateral explode(t.xs)
;
# CTEs
with T as (select a from t), u as (select a from `t` join u) select a from U, db.t
;
with T as (select a from main.db.t), u as (select a from `t` join main.db.u) select a from U, main.db.t
;
with a as (select x from b), b as (select x from a) select x from b
;
with a as (select x from main.db.b), b as (select x from a) select x from b
;
with recursive r as (select 1 n union all select n + 1 from r, t) select n from r
;
with recursive r as (select 1 n union all select n + 1 from r, main.db.t) select n from r
;
select (with t as (select 1) select max(a) from t) from t, (with u as (select 1) select a from u), u
;
select (with t as (select 1) select max(a) from t) from main.db.t, (with u as (select 1) select a from u), main.db.u
;
with t as (select 1) select a from t union (select a from t) except select a from u
;
with t as (select 1) select a from t union (select a from t) except select a from main.db.u
;
(with t as (select 1) select a from t) union all select a from t
;
(with t as (select 1) select a from t) union all select a from main.db.t
;
# Other ways to name a table
table t
;
table main.db.t
;
with c as (table t) table c union all table u
;
with c as (table main.db.t) table c union all table main.db.u
;
select identifier('db.t.a') from IDENTIFIER('db' || '.`t`'), identifier('old')x, db.identifier('u')
;
select main.db.t.a from main.db.t, main.fresh.new x, main.db.identifier('u')
;
select old.a from (table old) old
;
select old.a from (table main.fresh.new) old
;
from t select a
;
from main.db.t select a
;
select upper(a, (select 1 from u)), max_by(a, b, c, (select 1 from v)) from f(table(select a from t))
;
select upper(a, (select 1 from main.db.u)), max_by(a, b, c, (select 1 from main.db.v)) from f(table(select a from main.db.t))
;
select a from t version as of 3, parquet.`/db/t`
;
select a from main.db.t version as of 3, parquet.`/db/t`
;
