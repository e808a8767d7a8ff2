import pytest

from catalift.model.secrets import redact, redact_values, without_secrets


@pytest.mark.parametrize(
    "text",
    [
        "postgresql://hive:hunter2@db:5432/metastore",
        "mysql://hive:p@ss/hunter2#@db/metastore",
        "mysql://hive:12/hunter2@db/metastore",
        "jdbc:sqlserver://db:1433;user=hive;Password=hunter2;encrypt=true",
        "jdbc:sqlserver://db;password={a;hunter2}",
        "jdbc:postgresql://db/x?user=a&password=hunter2&ssl=true",
        "jdbc:oracle:thin:scott/hunter2@db:1521/x",
        "https://acct.blob.core.windows.net/c?sv=1&sig=hunter2",
        "s3a://AKIA:hunter2@bucket/path",
        "LoginModule required username='a' password = 'a hunter2';",
    ],
)
def test_a_password_in_text_is_hidden(text):
    assert "hunter2" not in redact(f"cannot reach {text} today")


@pytest.mark.parametrize(
    "text", ["abfss://data@acct.dfs.core.windows.net/t", "hdfs://nn:8020/users/ana@example.com/t", "token_count=3"]
)
def test_other_text_stays(text):
    assert redact(text) == text


def test_options_are_hidden_by_name():
    secret = ["password", "sfPassword", "fs.s3a.secret.key", "kafka.sasl.jaas.config", "pem_private_key", "apiKey"]
    plain = {"user": "ana", "header": "true", "primary_key": "id", "tokenizer": "bert", "author": "ana"}
    options = dict.fromkeys(secret, "hunter2") | plain
    assert redact_values(options) == dict.fromkeys(secret, "***") | plain
    assert without_secrets(options) == plain
