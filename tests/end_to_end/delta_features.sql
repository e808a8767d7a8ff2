-- Spark runs these, one to a paragraph. {db} is a new schema.
SET spark.databricks.delta.checkpoint.partSize = 2

CREATE TABLE {db}.in_parts USING delta TBLPROPERTIES ('delta.checkpointInterval' = '1',
  'delta.checkpoint.writeStatsAsJson' = 'false', 'delta.enableDeletionVectors' = 'true') AS SELECT id FROM range(0, 9, 1, 3)

DELETE FROM {db}.in_parts WHERE id = 4

CREATE TABLE {db}.shallow SHALLOW CLONE {db}.in_parts

CREATE TABLE {db}.with_sidecars USING delta CLUSTER BY (id) TBLPROPERTIES ('delta.checkpointInterval' = '1',
  'delta.checkpointPolicy' = 'v2', 'delta.enableRowTracking' = 'true', 'delta.enableChangeDataFeed' = 'true')
AS SELECT id, parse_json('[1, "a"]') AS v FROM range(4)

ALTER TABLE {db}.with_sidecars SET TBLPROPERTIES ('delta.enableInCommitTimestamps' = 'true')

RESET spark.databricks.delta.checkpoint.partSize

CREATE TABLE {db}.widened USING delta TBLPROPERTIES ('delta.columnMapping.mode' = 'id', 'delta.enableTypeWidening' = 'true',
  'delta.feature.timestampNtz' = 'supported')
AS SELECT 1 AS id, 1.5 AS price, DATE'2024-01-02' AS day, array(named_struct('a b', 1, 'gone', 2)) AS items

ALTER TABLE {db}.widened ALTER COLUMN id TYPE BIGINT, price TYPE DECIMAL(12,3), day TYPE TIMESTAMP_NTZ

ALTER TABLE {db}.widened DROP COLUMN items.element.gone

ALTER TABLE {db}.widened ADD CONSTRAINT positive CHECK (id > 0)

INSERT INTO {db}.widened VALUES (5000000000, 0.001, TIMESTAMP_NTZ'2024-01-02 03:04:05', NULL)
