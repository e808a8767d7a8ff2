"""AWS Glue: moto, behind a layer that adds what moto lacks and Glue documents."""

import io
import json
import logging
import threading
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from tests.servers.process import ENVIRONMENT, HOST

ACCOUNT = "123456789012"
REGION = "eu-west-1"
KEY, SECRET = "testing", "dummy-secret-5c1e"
PAGE = 7
_LISTS = {"GetDatabases": "DatabaseList", "GetTables": "TableList", "GetUserDefinedFunctions": "UserDefinedFunctions"}


class Glue:
    """Adds short pages, functions, a catalog for each ``CatalogId``, and faults on request."""

    def __init__(self, moto: Any) -> None:
        self.endpoint = ""
        self.calls: list[tuple[str, dict]] = []
        self.fault: Callable[[str, dict], str | None] = lambda operation, request: None
        """Gives the code of the error with which a call is to fail."""
        self._moto = moto
        self._functions: dict[str, list[dict]] = defaultdict(list)

    @property
    def environment(self) -> dict[str, str]:
        """The variables that lead a client here."""
        keys = {"AWS_ACCESS_KEY_ID": KEY, "AWS_SECRET_ACCESS_KEY": SECRET}
        return ENVIRONMENT | keys | {"AWS_ENDPOINT_URL": self.endpoint}

    def client(self, region: str = REGION) -> Any:
        import boto3

        return boto3.Session(KEY, SECRET, region_name=region).client("glue", endpoint_url=self.endpoint)

    def __call__(self, environ: dict, start_response: Any) -> Any:
        from werkzeug import Request, Response

        service, _, operation = environ.get("HTTP_X_AMZ_TARGET", "").partition(".")
        if service != "AWSGlue":
            return self._moto(environ, start_response)
        body = Request(environ).get_data()
        request = json.loads(body)
        self.calls.append((operation, request))
        if code := self.fault(operation, request):
            status, answer = 400, {"__type": code, "message": f"{code} on request"}
        elif operation == "CreateUserDefinedFunction":
            self._functions[request["DatabaseName"]].append(request["FunctionInput"])
            status, answer = 200, {}
        elif operation == "GetUserDefinedFunctions":
            status, answer = 200, {"UserDefinedFunctions": self._functions[request["DatabaseName"]]}
        else:
            passed = {"wsgi.input": io.BytesIO(body), "HTTP_X_MOTO_ACCOUNT_ID": request.get("CatalogId", ACCOUNT)}
            response = Response.from_app(self._moto, environ | passed, buffered=True)
            status, answer = response.status_code, json.loads(response.get_data() or b"{}")
        if status == 200 and (field := _LISTS.get(operation)):
            start, items = int(request.get("NextToken", 0)), answer[field]
            more = {"NextToken": str(start + PAGE)} if len(items) > start + PAGE else {}
            answer = {field: items[start : start + PAGE], **more}
        return Response(json.dumps(answer), status, content_type="application/x-amz-json-1.1")(environ, start_response)


@contextmanager
def glue_server() -> Iterator[Glue]:
    from moto.server import DomainDispatcherApplication, create_backend_app
    from werkzeug.serving import make_server

    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    glue = Glue(DomainDispatcherApplication(create_backend_app))
    with make_server(HOST, 0, glue, threaded=True) as server:
        glue.endpoint = f"http://{HOST}:{server.port}"
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield glue
        finally:
            server.shutdown()
