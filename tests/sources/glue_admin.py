"""Writes to Glue, as its client for Hive does."""

from tests.sources.hive_admin import USER

_RESOURCE_TYPES = {1: "JAR", 2: "FILE", 3: "ARCHIVE"}


def copy_to_glue(schema, hive, glue):
    found = hive.get_database(schema)
    database = _set(Name=schema, Description=found.description, LocationUri=found.locationUri)
    glue.create_database(DatabaseInput=database | {"Parameters": found.parameters})
    for name in hive.get_all_tables(schema):
        table = hive.get_table(schema, name)
        glue.create_table(DatabaseName=schema, TableInput=table_input(table))
        for partition in hive.get_partitions(schema, name, -1) if table.partitionKeys else ():
            glue.create_partition(DatabaseName=schema, TableName=name, PartitionInput=partition_input(partition))
    for name in hive.get_functions(schema, "*"):
        function = hive.get_function(schema, name)
        uris = [{"ResourceType": _RESOURCE_TYPES[r.resourceType], "Uri": r.uri} for r in function.resourceUris or ()]
        owner = _set(OwnerName=function.ownerName, OwnerType="USER" if function.ownerType == USER else None)
        made = {"FunctionName": name, "ClassName": function.className, "ResourceUris": uris} | owner
        glue.create_user_defined_function(DatabaseName=schema, FunctionInput=made)


def table_input(table):
    return _set(
        Name=table.tableName,
        Owner=table.owner,
        TableType=table.tableType,
        Parameters=table.parameters,
        PartitionKeys=_columns(table.partitionKeys),
        StorageDescriptor=_storage(table.sd),
        ViewOriginalText=table.viewOriginalText,
        ViewExpandedText=table.viewExpandedText,
    )


def partition_input(partition):
    return _set(Values=partition.values, StorageDescriptor=_storage(partition.sd), Parameters=partition.parameters)


def _storage(sd):
    return _set(
        Columns=_columns(sd.cols),
        Location=sd.location,
        InputFormat=sd.inputFormat,
        OutputFormat=sd.outputFormat,
        NumberOfBuckets=sd.numBuckets,
        BucketColumns=sd.bucketCols,
        SerdeInfo=_set(SerializationLibrary=sd.serdeInfo.serializationLib, Parameters=sd.serdeInfo.parameters),
    )


def _columns(fields):
    return [_set(Name=field.name, Type=field.type, Comment=field.comment) for field in fields]


def _set(**fields):
    return {name: value for name, value in fields.items() if value is not None}
