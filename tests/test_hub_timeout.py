import os
import subprocess
import sys
from http.server import BaseHTTPRequestHandler, HTTPServer
from threading import Thread


class Hub(BaseHTTPRequestHandler):
    def do_HEAD(self):
        self.send_response(200)
        for name, value in {"ETag": "a", "X-Repo-Commit": "b" * 40, "Content-Length": 5}.items():
            self.send_header(name, value)
        self.end_headers()

    def do_GET(self):
        self.do_HEAD()
        self.wfile.write(b"hello")


def test_a_download_works_with_a_timeout_of_years(tmp_path):
    program = "import mmvid_plugin, huggingface_hub as h; print(h.hf_hub_download('a/b', 'c'))"
    with HTTPServer(("127.0.0.1", 0), Hub) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        settings = dict(
            HF_ENDPOINT=f"http://127.0.0.1:{server.server_port}",
            HF_HOME=str(tmp_path),
            HF_HUB_ETAG_TIMEOUT="1500000000",
            HF_HUB_OFFLINE="0",
            HF_HUB_DISABLE_TELEMETRY="1",
        )
        path = subprocess.check_output([sys.executable, "-c", program], env=os.environ | settings)
        server.shutdown()
    assert (tmp_path / path.decode().strip()).read_text() == "hello"
