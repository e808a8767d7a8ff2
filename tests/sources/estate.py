"""One schema that real Spark makes, and one made as Hive would."""

import json

from catalift.sources.formats import HIVE_FORMATS, STORAGE_HANDLERS, HiveFormat
from tests.sources.hive_admin import USER, fields, idl, storage, table

SPARK = "sources_spark"
HIVE = "sources_hive"
SECRET = "hunter2-7f3a"
ODD_VALUES = ["a/b=c", "50%", "x y:z#", "é"]
ACCURATE = {"COLUMN_STATS_ACCURATE": '{"BASIC_STATS":"true"}', "numFiles": "1"}
AVRO = {
    "type": "record",
    "name": "event",
    "fields": [
        {"name": "Id", "type": "long", "doc": "the key"},
        {"name": "day", "type": ["null", {"type": "int", "logicalType": "date"}]},
        {"name": "at", "type": {"type": "long", "logicalType": "timestamp-millis"}},
        {"name": "price", "type": {"type": "bytes", "logicalType": "decimal", "precision": 9, "scale": 2}},
        {"name": "suit", "type": {"type": "enum", "name": "suit", "symbols": ["A"]}},
        {"name": "home", "type": {"type": "record", "name": "place", "fields": [{"name": "zip", "type": "int"}]}},
        {"name": "stops", "type": {"type": "array", "items": "place"}},
        {"name": "tags", "type": {"type": "map", "values": "bytes"}},
    ],
}


def create_with_spark(spark, hive, folder):
    wide = ", ".join(f"Column_{number} int" for number in range(300))
    odd = " ".join(f"PARTITION (Region='{value}', Day=1)" for value in ODD_VALUES)
    script = f"""
        CREATE SCHEMA {SPARK} COMMENT 'Made by Spark' WITH DBPROPERTIES ('databricks.labs.ucx.skip'='true');
        USE {SPARK};
        CREATE TABLE plain (Id bigint COMMENT 'the key', Code char(3), Name varchar(9), Price decimal(9,2),
            Items array<struct<Sku:string COMMENT 'it''s nested', `Unit Price`:double>>, Tags map<string,varchar(4)>)
            USING parquet COMMENT 'Plain' TBLPROPERTIES ('team'='sales', 'upgraded_to'='main.a.b');
        CREATE TABLE spaced (`Order Id` int, `a,b` timestamp_ntz) USING parquet LOCATION '{folder}/with space';
        CREATE TABLE wide ({wide}) USING parquet;
        CREATE TABLE parts (Region string, Day int, Amount int) USING parquet PARTITIONED BY (Region, Day)
            LOCATION '{folder}/parts';
        INSERT INTO parts VALUES (1, NULL, 2);
        ALTER TABLE parts ADD {odd} PARTITION (Region='far', Day=3) LOCATION '{folder}/elsewhere';
        CREATE TABLE unrepaired (a int, p int) USING json PARTITIONED BY (p) LOCATION '{folder}/unrepaired';
        CREATE TABLE bucketed (Id int, v string) USING orc CLUSTERED BY (Id) INTO 4 BUCKETS;
        CREATE TABLE sheet (a int, b string) USING CSV OPTIONS (header 'true', sep '|', PATH '{folder}/sheet');
        CREATE TABLE remote USING jdbc OPTIONS (dbtable '(SELECT 1 AS a FROM sysibm.sysdummy1) t',
            user 'app', password '{SECRET}', url 'jdbc:derby:memory:sources;create=true');
        CREATE TABLE lake (p int, Id int) USING delta PARTITIONED BY (p) LOCATION '{folder}/lake';
        CREATE TABLE counted USING parquet AS SELECT id FROM range(5);
        ANALYZE TABLE counted COMPUTE STATISTICS;
        CREATE TABLE defaulted (a int, b int DEFAULT 7) USING parquet;
        CREATE TABLE serde (Id int, Code char(2), Nested struct<Up:int>) PARTITIONED BY (Day date) STORED AS parquet;
        ALTER TABLE serde ADD PARTITION (Day='2024-01-01') PARTITION (Day='2024-01-02');
        ALTER TABLE serde PARTITION (Day='2024-01-02') SET SERDE '{HIVE_FORMATS["text"].serde}';
        CREATE TABLE delimited (Id int) ROW FORMAT DELIMITED FIELDS TERMINATED BY ',' STORED AS textfile
            TBLPROPERTIES ('skip.header.line.count'='1');
        CREATE TABLE small_avro (Id smallint, Tiny array<tinyint>) STORED AS avro;
        CREATE TABLE grown_serde (Id int) STORED AS parquet;
        CREATE TABLE grown_source (Id int) USING parquet;
        USE default;
        CREATE VIEW {SPARK}.named (Key COMMENT 'renamed', Label) COMMENT 'A view'
            AS SELECT Id, /* kept */ Name FROM {SPARK}.plain;
        CREATE FUNCTION {SPARK}.twice(x int) RETURNS int RETURN x * 2;
        CREATE FUNCTION {SPARK}.shout AS 'com.example.Shout' USING JAR '{folder}/b.jar', FILE '{folder}/a.txt';
    """
    for statement in script.split(";\n")[:-1]:
        spark.sql(statement)
    for name in "grown_serde", "grown_source":
        grown = hive.get_table(SPARK, name)
        grown.sd.cols += fields("added string")
        hive.alter_table(SPARK, name, grown)


def create_with_hive(hive, folder):
    def add(name, columns="id int", keys="", parameters=None, **more):
        hive.create_table(table(HIVE, name, storage(folder / name, columns, **more), keys, parameters))

    hive.create_database(idl.Database(HIVE, None, f"file:{folder}", {}, "etl", USER))
    add("logs", "id int the key;tags map<string,array<int>>", options={"field.delim": "\t"}, buckets=["id"])
    add("quoted", "id int;amount double", classes=HIVE_FORMATS["csv"], options={"separatorChar": ";"})
    add("events", "stale int", parameters={"avro.schema.literal": json.dumps(AVRO)}, classes=HIVE_FORMATS["avro"])
    add("purged", parameters={"external.table.purge": "true"})
    add("accurate", parameters=ACCURATE | {"totalSize": "900", "numRows": "30"})
    add("inaccurate", parameters={"numFiles": "1", "totalSize": "900", "numRows": "-1"})
    add("torn", parameters={"spark.sql.sources.schema.numParts": "2", "spark.sql.sources.schema.part.0": "{"})
    hbase = HiveFormat("org.apache.hadoop.hive.hbase.HBaseSerDe", None, None)
    add("keyed", parameters={"storage_handler": STORAGE_HANDLERS["hbase"]}, classes=hbase)

    add("mixed", keys="day string the day", classes=HIVE_FORMATS["parquet"])
    hive.add_partitions(
        [
            idl.Partition(
                [day],
                HIVE,
                "mixed",
                storage(folder / f"mixed/day={day}", classes=HIVE_FORMATS[format]),
                ACCURATE | {"totalSize": "100", "numRows": "4"},
            )
            for day, format in [("1", "parquet"), ("2", "orc")]
        ]
    )
    text = {"viewOriginalText": "select * from logs", "viewExpandedText": f"select `logs`.`id` from `{HIVE}`.`logs`"}
    hive.create_table(table(HIVE, "recent", storage(None), kind="VIRTUAL_VIEW", **text))
    hive.create_function(idl.Function("mask", HIVE, "com.example.Mask", "etl", USER, functionType=1))
