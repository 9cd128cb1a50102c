"""Addresses, against servers that the tests start on 127.0.0.1."""

import base64
import itertools
import os
import shutil
import signal
import socket
import ssl
import subprocess
import threading
import time
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import av
import cv2
import numpy as np
import pytest

from mmvid_plugin.utils.addresses import without_secrets
from mmvid_plugin.utils.errors import UserError, note
from mmvid_plugin.video.sources import open_source
from mmvid_plugin.zoo.downloads import fetch

from ..helpers import read_jsonl, write_text
from .films import beep_time, listing, number_of, numbered, write_film

PASSWORD = "s3cret"


@contextmanager
def web_server(answer, tls=None):
    """Yields its address, with the password that it asks for. ``answer`` gets each request."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            if (
                self.headers["Authorization"]
                == f"Basic {base64.b64encode(f'me:{PASSWORD}'.encode()).decode()}"
            ):
                with suppress(OSError):
                    answer(self)
            else:
                begin(self, {"WWW-Authenticate": 'Basic realm="test"', "Content-Length": 0}, 401)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield f"{'https' if tls else 'http'}://me:{PASSWORD}@127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def begin(request, headers, status=200):
    request.send_response(status)
    for name, value in headers.items():
        request.send_header(name, value)
    request.end_headers()


def send_file(request):
    """Whole, whatever range was asked for, as Python's own server does."""
    content = Path(request.path[1:].partition("?")[0]).read_bytes()
    begin(request, {"Content-Length": len(content)})
    request.wfile.write(content)


def send_pictures(request, numbers):
    """Motion JPEG, at 50 pictures a second."""
    begin(request, {"Content-Type": "multipart/x-mixed-replace; boundary=frame"})
    for number in numbers:
        jpeg = cv2.imencode(".jpg", numbered(number % 256))[1].tobytes()
        header = b"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n" % len(jpeg)
        request.wfile.write(header + jpeg + b"\r\n")
        time.sleep(0.02)


def assert_no_password(*printed):
    assert PASSWORD not in "".join(printed)
    for path in Path().rglob("*"):
        assert PASSWORD not in str(path)
        assert path.is_dir() or PASSWORD.encode() not in path.read_bytes()


@pytest.fixture
def patient(monkeypatch):
    """On a busy machine, a test that counts frames must not drop any."""
    monkeypatch.setattr("mmvid_plugin.video.live.MAX_DELAY", 60)


@pytest.mark.parametrize(
    "secrets", ["me:p@ss/w#rd@camera/live", "me:pw@camera/live?token=a@b", "camera/live?pwd=1"]
)
def test_an_address_is_shown_without_its_secrets(secrets):
    assert without_secrets(f"rtsp://{secrets}") == "rtsp://camera/live"


@pytest.mark.parametrize("name", ["clip.mp4", "clip.mkv"])
def test_a_file_on_a_web_server_gives_every_frame(mmvid, reader, name):
    index_first = name.endswith("mp4") and av.__version__ < "19"  # it cannot go back
    muxer = dict(movflags="faststart") if index_first else {}
    assert write_film(name, range(200), sound="aac", **muxer).stat().st_size > 100_000
    with web_server(send_file) as address:
        for _ in range(2):
            printed = mmvid("infer", f"{address}/{name}?token={PASSWORD}", "--format", "cvat")
    assert reader.seen == list(range(200)) and "earlier run" in printed.out
    assert beep_time("outputs/infer/clip/video.mp4") == pytest.approx(1.0, abs=0.03)
    assert_no_password(*printed)


def test_errors_hide_the_password(refused, reader, caplog):
    av.logging.set_level(av.logging.DEBUG)
    caplog.set_level("DEBUG")
    with web_server(send_file) as address:
        wrong = address.replace("me:", "you:")
        messages = [refused("infer", f"{wrong}/a.mp4"), refused("infer", "a", "--out", "b", wrong)]
    assert "401" in messages[0] and all("http://127.0.0.1" in message for message in messages)
    assert_no_password(*messages, caplog.text)


def test_a_file_opens_no_address_and_an_address_opens_no_file(refused, reader):
    playlist = "#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\n{}\n#EXT-X-ENDLIST\n".format
    clip, requests = write_film("clip.ts", range(9)).absolute(), []
    with web_server(lambda request: requests.append(request.path) or send_file(request)) as address:
        refused("infer", write_text("local.m3u8", playlist(f"{address}/clip.ts")))
        assert not requests
        refused("infer", f"{address}/{write_text('remote.m3u8', playlist(clip.as_uri()))}")
    assert "only rtsp" in refused("infer", clip.as_uri()) and not reader.seen


def self_signed(name):
    """A server's TLS settings, with a new certificate for 127.0.0.1 in NAME.pem."""
    if not shutil.which("openssl"):
        pytest.skip("openssl is not on the PATH")
    command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes"
    command += f" -keyout {name}.key -out {name}.pem -subj /CN={name}"
    subprocess.run([*command.split(), "-addext", "subjectAltName=IP:127.0.0.1"], check=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(f"{name}.pem", f"{name}.key")
    return context


@pytest.mark.parametrize(
    "layout", [{}, dict(hls_flags="single_file"), dict(hls_segment_type="fmp4")], ids=str
)
def test_a_playlist_over_https_gives_every_frame(mmvid, reader, monkeypatch, layout):
    write_film("hls/clip.m3u8", range(40), hls_time="0.4", hls_list_size="0", **layout)
    monkeypatch.setenv("SSL_CERT_FILE", "ours.pem")
    with web_server(send_file, self_signed("ours")) as address:
        printed = mmvid("infer", f"{address}/hls/clip.m3u8")
    assert reader.seen == list(range(40))
    assert_no_password(*printed)


def test_the_certificates_of_a_playlist_and_its_segments_are_checked(refused, reader, monkeypatch):
    write_film("clip.ts", range(9))
    monkeypatch.setenv("SSL_CERT_FILE", "ours.pem")
    with (
        web_server(send_file, self_signed("ours")) as trusted,
        web_server(send_file, self_signed("other")) as untrusted,
    ):
        segment = f"#EXTINF:1,\n{untrusted}/clip.ts"
        write_text("a.m3u8", f"#EXTM3U\n#EXT-X-TARGETDURATION:1\n{segment}\n#EXT-X-ENDLIST\n")
        assert "certificate verify failed" in refused("infer", f"{untrusted}/a.m3u8")
        refused("infer", f"{trusted}/a.m3u8")
    assert not reader.seen


def test_notes_and_downloads_hide_secrets(capsys):
    note(f"cannot fetch https://127.0.0.1/a.pth?token={PASSWORD} or rtsp://cam/pwd={PASSWORD}")
    with web_server(send_file) as address, pytest.raises(UserError, match="a password") as error:
        fetch(f"{address}/a.pth")
    assert_no_password(capsys.readouterr().err, str(error.value))


def test_a_stream_reconnects_and_times_out(refused, reader, patient):
    parts, over = iter([range(30), range(100, 130)]), threading.Event()

    def answer(request):
        numbers = next(parts, None)
        if numbers:
            send_pictures(request, numbers)
        if not numbers or numbers[0]:
            over.wait(30)  # silence

    with web_server(answer) as address:
        message = refused("infer", f"{address}/cam", "--out", "out", "--timeout", 2)
        over.set()
    assert "timed out" in message and reader.seen == [*range(30), *range(100, 130)]
    steps = np.diff([line["time"] for line in read_jsonl("out/detections.jsonl")])
    assert len(steps) == 59 and steps.min() >= 0 and steps[29] >= 0.5
    assert_no_password(message)


def test_a_slow_reader_drops_frames_and_stays_near_the_present():
    sent, delays = [], []
    numbers = (sent.append(time.monotonic()) or number for number in range(256))
    with web_server(lambda request: send_pictures(request, numbers)) as address:
        stream = open_source(f"{address}/cam")
        for frame in itertools.islice(stream, 12):
            delays.append(time.monotonic() - sent[number_of(frame.image)])
            time.sleep(0.25)
    assert stream.dropped > 20 and delays[-1] < 1.5  # it would be 2.5 s behind


def test_two_streams_run_at_once_and_ctrl_c_keeps_both(mmvid, reader):
    partial = [Path(f"out/{name}/detections.partial.jsonl") for name in "ab"]

    def interrupt_once_both_have_results(_number):
        if all(path.exists() and path.stat().st_size for path in partial):
            reader.before_each = lambda number: None
            os.kill(os.getpid(), signal.SIGINT)

    reader.before_each = interrupt_once_both_have_results
    with web_server(lambda request: send_pictures(request, range(3000))) as address:
        mmvid("track", f"{address}/a", f"{address}/b", "--live", "--out", "out")
    assert listing("out/a") == listing("out/b") == ["detections.jsonl", "tracks.csv", "video.mp4"]


@pytest.fixture
def rtsp_server(tmp_path_factory):
    if not (program := shutil.which("mediamtx")):
        pytest.skip("mediamtx is not on the PATH")
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    # Its other servers would listen on every interface.
    others = ("RTMP", "HLS", "WEBRTC", "SRT", "MOQ")
    environment = os.environ | {f"MTX_{name}": "no" for name in others}
    config = write_text(
        tmp_path_factory.mktemp("rtsp") / "mediamtx.yml",
        f"rtspAddress: 127.0.0.1:{port}\nrtspTransports: [tcp]\npaths:\n  all_others:\n"
        f"authInternalUsers:\n- user: me\n  pass: {PASSWORD}\n"
        "  permissions: [{action: publish}, {action: read}]\n",
    )
    with subprocess.Popen(
        [program, config], env=environment, stdout=subprocess.PIPE, text=True
    ) as server:
        try:
            assert any("[RTSP]" in line for line in server.stdout)
            yield f"rtsp://me:{PASSWORD}@127.0.0.1:{port}/cam"
        finally:
            server.terminate()


def publish(address, path, started):
    """Send a film at its own speed, as a camera would."""
    with (
        av.open(str(path)) as film,
        av.open(address, "w", "rtsp", options={"rtsp_transport": "tcp"}) as out,
    ):
        copies = [out.add_stream_from_template(stream) for stream in film.streams]
        out.start_encoding()
        started.set()
        first = None
        for packet in (packet for packet in film.demux() if packet.size):
            stamp = float(packet.dts * packet.time_base)
            first = time.monotonic() - stamp if first is None else first
            time.sleep(max(0, first + stamp - time.monotonic()))
            packet.stream = copies[packet.stream_index]
            out.mux(packet)


def test_rtsp_keeps_the_cameras_times_across_a_restart(mmvid, reader, rtsp_server, patient):
    with pytest.raises(UserError, match="404"):
        open_source(rtsp_server)
    films = [
        write_film("a.mp4", [*range(40), *range(40, 70, 3)], sound="aac"),
        write_film("b.mp4", range(100, 175), sound="aac"),
    ]
    started = threading.Event()
    camera = threading.Thread(target=lambda: [publish(rtsp_server, f, started) for f in films])
    camera.start()
    assert started.wait(20)
    printed = mmvid("infer", rtsp_server, "--out", "out", "--timeout", 3)
    camera.join()

    numbers = np.array(reader.seen)
    times = np.array([line["time"] for line in read_jsonl("out/detections.jsonl")])
    assert "trying again" in printed.err and (np.diff(times) >= 0).all()
    for part in (numbers < 100, numbers >= 100):
        assert part.sum() > 10
        assert np.diff(times[part])[3:] == pytest.approx(np.diff(numbers[part])[3:] / 25, abs=0.01)
    with av.open("out/video.mp4") as video:
        assert video.streams.audio[0].frames > 50
    assert_no_password(*printed)
