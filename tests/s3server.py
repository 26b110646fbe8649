"""MinIO as a child process that can be killed and started again."""

import os
import socket
import subprocess
import time
import urllib.request
from contextlib import suppress


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def client_environment(address):
    return {
        "AWS_ACCESS_KEY_ID": "tester",
        "AWS_SECRET_ACCESS_KEY": "tester-secret",
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_ENDPOINT_URL": f"http://{address}",
    }


class Minio:
    """Serves at `AWS_ENDPOINT_URL`."""

    def __init__(self, folder):
        self._folder, self._url = folder, os.environ["AWS_ENDPOINT_URL"]

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.kill()

    def start(self):
        settings = {
            "MINIO_ROOT_USER": os.environ["AWS_ACCESS_KEY_ID"],
            "MINIO_ROOT_PASSWORD": os.environ["AWS_SECRET_ACCESS_KEY"],
            **dict.fromkeys(["MINIO_UPDATE", "MINIO_BROWSER", "MINIO_CALLHOME_ENABLE"], "off"),
        }
        address = self._url.removeprefix("http://")
        command = ["minio", "server", "--quiet", "--address", address, self._folder]
        self._server = subprocess.Popen(
            command, env=os.environ | settings, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
        )
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        while self._server.poll() is None:
            with suppress(OSError), direct.open(f"{self._url}/minio/health/cluster"):
                return
            time.sleep(0.1)
        raise RuntimeError(f"MinIO ended with status {self._server.returncode}.")

    def kill(self):
        self._server.kill()
        self._server.wait()

    def new_bucket(self, name):
        import boto3

        boto3.client("s3").create_bucket(Bucket=name)
        return f"s3://{name}"
