# A view's query, then ";". Each is made in the schema sql_old. Lines that start with "#" are notes.
# A query that starts with /* spark */ is not run on DuckDB.
SELECT * FROM orders -- a last comment
;
SELECT o.*, c.name FROM SQL_OLD.Orders o LEFT JOIN `sql_old`.`customers` c ON o.customer = c.id ORDER BY o.id
;
SELECT orders.id, sql_old.orders.total, `sql_old`.`customers`.`name` AS `näme 🙂` FROM orders, customers
WHERE spark_catalog.sql_old.orders.customer = customers.id AND 'from orders' <> "sql_old.orders" /* from orders */
;
SELECT sql_old.orders.* FROM sql_old . orders
;
SELECT * EXCEPT (items, ship) FROM orders
;
SELECT * FROM orders JOIN customers ON orders.customer = customers.id
;
SELECT id + 1, *, upper(name) FROM customers
;
WITH totals AS (SELECT customer, count(*), sum(total) FROM orders GROUP BY ALL) SELECT * FROM totals
;
WITH Orders AS (SELECT id, total FROM orders WHERE total > 5), b AS (SELECT * FROM ORDERS)
SELECT b.id FROM b JOIN sql_old.orders o USING (id)
;
SELECT id FROM (WITH customers AS (SELECT 9 AS id) SELECT id FROM customers) UNION (SELECT id FROM customers)
;
WITH RECURSIVE up (n) AS (SELECT min(id) FROM orders UNION ALL SELECT n + 1 FROM up WHERE n < 3) SELECT * FROM up
;
TABLE customers
;
SELECT id FROM IDENTIFIER('sql_old.orders') WHERE orders.id IN (SELECT id FROM (TABLE customers))
;
SELECT /*+ BROADCAST(customers) */ id, name, total FROM orders NATURAL JOIN customers
;
SELECT id FROM orders LEFT ANTI JOIN customers ON orders.customer = customers.id
;
SELECT id, item.sku, orders.ship.city FROM orders LATERAL VIEW explode(items) e AS item
;
SELECT id, explode(items) FROM orders
;
/* spark */ SELECT items.sku FROM orders
;
/* spark */ SELECT id, inline(items) FROM orders
;
/* spark */ SELECT ship.*, stack(2, 'a', id, 'b', customer) FROM orders
;
/* spark */ SELECT * FROM orders, LATERAL posexplode(orders.items)
;
SELECT transform(items, orders -> orders.sku) AS skus, total * 2 AS twice, twice + 1 AS more FROM orders
;
SELECT name, (SELECT max(total) FROM orders WHERE orders.customer = sql_old.customers.id) AS most FROM customers
WHERE EXISTS (SELECT 1 FROM orders WHERE customer = customers.id) AND current_date > DATE '2020-01-01'
;
SELECT * FROM (SELECT id, customer, total FROM orders) PIVOT (sum(total) FOR customer IN (1 AS one, 2))
;
SELECT * FROM (SELECT total, id, customer FROM orders) UNPIVOT (value FOR kind IN (id, customer))
;
SELECT customers.name, v.b, r.id FROM customers TABLESAMPLE (100 PERCENT), VALUES (1, 'x') v (a, b), range(2) r
;
SELECT customer, sum(total) AS spent FROM orders GROUP BY ROLLUP (customer) HAVING spent > 0 ORDER BY spent LIMIT 2
;
SELECT CAST(total / 5 AS int) AS band, count(*) AS n FROM orders GROUP BY CAST(total / 5 AS int)
;
SELECT n FROM (SELECT CAST(id AS string), id AS n FROM orders) WHERE id <> '1'
;
