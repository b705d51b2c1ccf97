"""otlp_sink.py ADDRESS FOLDER: accepts every OTLP/gRPC export and leaves each request in FOLDER."""

import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import grpc


class Sink(grpc.GenericRpcHandler):
    def service(self, _):
        return grpc.unary_unary_rpc_method_handler(self.export)

    def export(self, request, _):
        Path(sys.argv[2], f"{time.time_ns()}.otlp").write_bytes(request)
        return b""


server = grpc.server(ThreadPoolExecutor(1), [Sink()], options=[("grpc.max_receive_message_length", -1)])
server.add_insecure_port(sys.argv[1])
server.start()
server.wait_for_termination()
