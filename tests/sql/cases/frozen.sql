# Pairs as in rewrite.sql, for a view whose query gave the columns a and `b c`.
select * from t -- the end
;
SELECT a, `b c` FROM (
select * from main.db.t -- the end
) AS frozen
;
with c as (select 1) select t.* except (x) from t order by a; -- done
;
SELECT a, `b c` FROM (
with c as (select 1) select t.* except (x) from main.db.t order by a -- done
) AS frozen
;
(select 1, 2) union all (table t)
;
SELECT a, `b c` FROM (
(select 1, 2) union all (table main.db.t)
) AS frozen
;
# The output does not depend on these stars.
with c as (select * from t) select a, count(*) `b c` from c where exists (select * from u) group by a * 2
;
with c as (select * from main.db.t) select a, count(*) `b c` from c where exists (select * from main.db.u) group by a * 2
;
