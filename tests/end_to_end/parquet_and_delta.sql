-- Spark runs these, one to a paragraph. {db} is a new schema, and {lake} a folder outside the warehouse.
CREATE TABLE {db}.every_type (
  Id BIGINT COMMENT 'the key', tiny TINYINT, small SMALLINT, whole INT, flag BOOLEAN, ratio FLOAT, exact DOUBLE,
  price DECIMAL(9,2), big DECIMAL(38,10), Name STRING, code CHAR(4), label VARCHAR(10), bytes BINARY, day DATE,
  at TIMESTAMP, wall TIMESTAMP_NTZ
) USING parquet COMMENT 'It''s every type' TBLPROPERTIES ('team' = 'sales')

INSERT INTO {db}.every_type VALUES
  (1, -128, 32767, -1, true, float('NaN'), double('-Infinity'), 1.5, 1234567890123456789012345678.0123456789, 'Zoë', 'ab', 'x', X'00FF',
   DATE'9999-12-31', TIMESTAMP'9999-12-31 23:59:59.999999', TIMESTAMP_NTZ'2024-02-29 01:02:03.000004'),
  (2, 0, 0, 0, false, float('-0.0'), 1e300, -0.01, 0, '', '', '', X'', DATE'0001-01-01', TIMESTAMP'0001-01-01 00:00:00',
   TIMESTAMP_NTZ'1969-12-31 23:59:59.999999'),
  (3, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL)

CREATE TABLE {db}.nested USING parquet AS SELECT id,
  IF(id = 0, NULL, named_struct('City', 'x', 'seen', array(TIMESTAMP'9999-01-01 00:00:00', NULL), 'n', NULLIF(id, 1))) AS s,
  IF(id = 1, array(), array(array(id), NULL)) AS lists, map('k', named_struct('v', id), 'none', NULL) AS m
FROM range(3)

CREATE TABLE {db}.spaces USING parquet PARTITIONED BY (`sales region`) AS
SELECT id AS `order id`, named_struct('a b', id) AS `x=y`, 'north & east' AS `sales region` FROM range(2)

CREATE TABLE {db}.empty (id INT, day DATE) USING parquet PARTITIONED BY (day)

CREATE TABLE {db}.bucketed USING parquet CLUSTERED BY (id) INTO 2 BUCKETS LOCATION '{lake}/bucketed' AS SELECT id FROM range(9)

CREATE TABLE {db}.escapes (id INT, p STRING, n INT, d DATE, t TIMESTAMP) USING parquet PARTITIONED BY (p, n, d, t)

INSERT INTO {db}.escapes VALUES (1, 'a/b=c%20 é*', 1, DATE'2024-01-02', TIMESTAMP'2024-01-02 03:04:05.5'),
  (2, '007', -5, NULL, NULL), (3, NULL, NULL, DATE'1970-01-01', TIMESTAMP'1970-01-01 00:00:00')

CREATE TABLE {db}.pointed USING parquet PARTITIONED BY (p, n) LOCATION '{lake}/a folder/pointed' AS
SELECT * FROM VALUES (1, 'a/b: é', 1), (2, '007', NULL) AS t(id, p, n)

CREATE TABLE {db}.elsewhere USING parquet PARTITIONED BY (n) LOCATION '{lake}/elsewhere' AS SELECT 1 AS id, 1 AS n

INSERT OVERWRITE DIRECTORY '{lake}/archive' USING parquet SELECT 2 AS id

ALTER TABLE {db}.elsewhere ADD PARTITION (n = 2) LOCATION '{lake}/archive'

CREATE TABLE {db}.dropped USING parquet PARTITIONED BY (n) LOCATION '{lake}/dropped' AS SELECT id, id AS n FROM range(2)

ALTER TABLE {db}.dropped DROP PARTITION (n = 0)

CREATE TABLE {db}.grown USING parquet AS SELECT 1 AS id

CREATE VIEW {db}.frozen AS SELECT * FROM {db}.grown -- before it grew

ALTER TABLE {db}.grown ADD COLUMNS (later STRING, deep STRUCT<a: INT>)

INSERT INTO {db}.grown VALUES (2, 'new', named_struct('a', 1))

CREATE TABLE {db}.serde (Id INT, Tags ARRAY<STRING>, at TIMESTAMP, code CHAR(3), price DECIMAL(5,2))
PARTITIONED BY (Part STRING) STORED AS PARQUET

SET spark.sql.hive.convertMetastoreParquet = false

INSERT INTO {db}.serde VALUES (1, array('a', NULL), TIMESTAMP'2020-01-01 10:00:00', 'x', 1.25, 'p 1')

CREATE EXTERNAL TABLE {db}.serde_pointed (Id INT, Name STRING) STORED AS PARQUET LOCATION '{lake}/serde'

INSERT INTO {db}.serde_pointed VALUES (1, 'one')

SET spark.sql.hive.convertMetastoreParquet = true

INSERT INTO {db}.serde VALUES (2, array(), NULL, NULL, NULL, 'p 1')

INSERT OVERWRITE DIRECTORY '{warehouse}/reshaped' USING parquet
SELECT 1 AS ID, CAST(0.5 AS FLOAT) AS ratio, named_struct('B', 2, 'gone', 3) AS s, 'secret' AS removed

CREATE TABLE {db}.reshaped (id BIGINT, ratio DOUBLE, s STRUCT<a: INT, b: INT>) USING parquet LOCATION '{warehouse}/reshaped'
TBLPROPERTIES ('external.table.purge' = 'true')

CREATE TABLE {db}.found_in_folders (id BIGINT, n BIGINT) USING parquet LOCATION '{lake}/found'

INSERT OVERWRITE DIRECTORY '{lake}/found/n=1' USING parquet SELECT 5L AS id

REFRESH TABLE {db}.found_in_folders

CREATE TABLE {db}.deleted_from (id BIGINT NOT NULL, `the part` STRING COMMENT 'a part') USING delta PARTITIONED BY (`the part`)
COMMENT 'Delta, whole' TBLPROPERTIES ('delta.enableDeletionVectors' = 'true', 'delta.columnMapping.mode' = 'name')

INSERT INTO {db}.deleted_from SELECT /*+ COALESCE(1) */ id, IF(id < 5, 'a/b', NULL) FROM range(10)

DELETE FROM {db}.deleted_from WHERE id IN (1, 7)

ALTER TABLE {db}.deleted_from RENAME COLUMN id TO renamed

CREATE TABLE {db}.delta_pointed USING delta LOCATION '{lake}/delta' AS SELECT 1 AS Id

USE {db}

CREATE VIEW report (Who COMMENT 'the name', Total) COMMENT 'A report' AS
WITH grown AS (SELECT 'grown' AS word, id FROM grown) /* FROM nested */
SELECT e.Name, sum(grown.id) AS n FROM every_type AS e JOIN grown ON grown.id = e.Id GROUP BY e.Name

CREATE SCHEMA {db}_other

CREATE VIEW {db}_other.made_elsewhere AS SELECT Who FROM report WHERE Who <> 'FROM report'

USE default
