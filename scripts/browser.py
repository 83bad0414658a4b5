"""Building pages with Emscripten, serving them, and opening them in a headless Chromium."""

import base64
import contextlib
import functools
import http.server
import json
import os
import queue
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
DEPS = (ROOT / ".deps").resolve()
NATIVE = ROOT / "build"
BUILD = ROOT / "build-browser"
PREFIX = BUILD / "prefix"
SWIFTSHADER = "libvk_swiftshader.so"

Message = dict[str, Any]


def run(*command: str | Path) -> None:
    """Runs a step of a build, with Emscripten first on the PATH if it is one of Emscripten's."""
    path = [os.environ["PATH"], str(DEPS / "ninja/bin")]
    if command[0] == "emcmake" or command[0] == "cmake":
        path.insert(0, str(DEPS / "emscripten/bin"))
    environment = {**os.environ, "PATH": os.pathsep.join(path)}
    # Emscripten expects Binaryen 123, which no package has.
    environment |= {"EM_BINARYEN_ROOT": str(DEPS / "binaryen"), "EMCC_CFLAGS": "-Wno-version-check"}
    if subprocess.run(command, env=environment, stdout=sys.stderr, check=False).returncode != 0:
        sys.exit(f"`{' '.join(map(str, command))}` failed")


def build_folder(folder: Path, *targets: str) -> None:
    jobs = os.environ.get("CMAKE_BUILD_PARALLEL_LEVEL", str(len(os.sched_getaffinity(0))))
    run("cmake", "--build", folder, "--parallel", jobs, "--target", *targets)


def configure(source: Path, folder: Path, *options: str) -> None:
    if not (folder / "build.ninja").exists():
        run("emcmake", "cmake", "-S", source, "-B", folder, "-GNinja", "-Wno-dev", *options)


def build_native(*arguments: str) -> None:
    """The programs that compile a page's kernels. The arguments are those of scripts/build."""
    run(sys.executable, ROOT / "scripts/deps.py", "build", "emscripten")
    is_new = not (NATIVE / "cmake_install.cmake").exists()
    options = ["-DPLAIT_BUILD_TESTS=OFF"] if is_new else []
    run(ROOT / "scripts/build", NATIVE, *options, *arguments, "plait_cli", "plait-precompile")


def prepare_chromium() -> None:
    """Installs it, and builds the native programs that tests and benchmarks need."""
    run(sys.executable, ROOT / "scripts/deps.py", "build", "test", "browser")
    build_native("-DPLAIT_BUILD_TESTS=ON", "plait-remote-compiler", "plait-lavapipe-driver")


def build(*pages: str) -> None:
    """Installs the library in PREFIX, and builds those pages in BUILD/pages."""
    precompiler = f"-DPLAIT_PRECOMPILER={NATIVE}/tools/plait-precompile"
    configure(ROOT, BUILD, precompiler, "--log-level=WARNING")
    build_folder(BUILD, "plait", *pages)
    run("cmake", "--install", BUILD, "--prefix", PREFIX)


def build_project(source: Path, build_type: str) -> Path:
    """Builds a project of its own against PREFIX, as a user would, and returns its folder."""
    folder = BUILD / "projects" / source.name
    options = [f"-DCMAKE_FIND_ROOT_PATH={PREFIX}", f"-DCMAKE_PREFIX_PATH={PREFIX}"]
    configure(source, folder, *options, f"-DCMAKE_BUILD_TYPE={build_type}", "--log-level=WARNING")
    build_folder(folder, "all")
    return folder


@contextlib.contextmanager
def serve(
    folder: Path, port: int = 0, answer: Callable[[bytes], bytes] | None = None
) -> Iterator[str]:
    """Serves a folder on the loopback address as any static host would, and gives its address.
    `answer` gets the body of each POST."""

    class Handler(http.server.SimpleHTTPRequestHandler):
        def do_POST(self) -> None:
            if answer is None:
                return self.send_error(405)
            body = answer(self.rfile.read(int(self.headers["Content-Length"])))
            self.send_response(200)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)
            return None

        def log_message(self, *_: object) -> None:
            pass

    handler = functools.partial(Handler, directory=str(folder))
    with http.server.ThreadingHTTPServer(("127.0.0.1", port), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


class BrowserError(Exception):
    """Chromium has stopped, or has not answered in time."""


class Chromium:
    """A headless Chromium on a software GPU, which can reach nothing but the loopback address.
    It is driven through the DevTools protocol, over a pair of pipes."""

    DRIVERS = ("swiftshader", "lavapipe")

    OPTIONS = (
        "--headless",
        "--remote-debugging-pipe",
        "--no-sandbox",
        "--no-first-run",
        "--disable-dev-shm-usage",
        "--disable-background-networking",
        "--disable-component-update",
        "--disable-sync",
        "--no-pings",
        "--no-proxy-server",
        "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
        "--enable-unsafe-webgpu",
        "--enable-features=Vulkan",
        "--use-vulkan=swiftshader",
        "--use-angle=swiftshader",
        "--use-webgpu-adapter=swiftshader",
        # A busy machine can take longer over one kernel than these allow.
        "--disable-gpu-watchdog",
        "--disable-hang-monitor",
    )

    def __init__(self, driver: str = DRIVERS[0]) -> None:
        self._profile = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
        self._log = Path(self._profile.name, "log")
        unpacked = DEPS / "chromium/usr/lib"
        folder = unpacked / "chromium"
        environment = {
            name: text for name, text in os.environ.items() if not name.startswith("VK_")
        }
        environment |= {f"DBUS_{bus}_BUS_ADDRESS": "disabled:" for bus in ("SYSTEM", "SESSION")}
        environment["HOME"] = self._profile.name
        libraries = unpacked / "x86_64-linux-gnu"
        environment["LD_LIBRARY_PATH"] = f"{libraries}:{libraries}/pulseaudio"
        if driver == "lavapipe":
            environment |= {
                "PLAIT_SWIFTSHADER": str(folder / SWIFTSHADER),
                "PLAIT_LAVAPIPE": str(DEPS / "test/lib/libvulkan_lvp.so"),
                "LD_PRELOAD": str(DEPS / "test/lib/libstdc++.so.6"),  # lavapipe's own.
                "XDG_CACHE_HOME": str(BUILD / "cache"),
            }
            # See tests/browser/lavapipe_driver.cpp.
            folder = shutil.copytree(folder, Path(self._profile.name, "chromium"))
            shutil.copy(NATIVE / "tools/libplait-lavapipe-driver.so", folder / SWIFTSHADER)
        program = str(folder / "chromium")
        # It wants the pipes as its descriptors 3 and 4.
        command = ["sh", "-c", 'exec "$@" 3<&0 4>&1 0</dev/null 1>&2', "sh", program, *self.OPTIONS]
        with self._log.open("w") as log:
            self._process = subprocess.Popen(
                [*command, f"--user-data-dir={self._profile.name}", "about:blank"],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                env=environment,
                start_new_session=True,
            )
        self._messages: queue.Queue[Message | None] = queue.Queue()
        self._events: list[Message] = []
        self._calls = 0
        threading.Thread(target=self._listen, daemon=True).start()

    def __enter__(self) -> "Chromium":
        return self

    def __exit__(self, *_: object) -> None:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self._process.pid, signal.SIGKILL)
        self._process.wait()
        self._profile.cleanup()

    def _listen(self) -> None:
        assert self._process.stdout is not None
        rest = b""
        while more := os.read(self._process.stdout.fileno(), 1 << 20):
            *whole, rest = (rest + more).split(b"\0")
            for message in whole:
                self._messages.put(json.loads(message))
        self._messages.put(None)

    def _receive(self, seconds: float) -> Message:
        try:
            message = self._messages.get(timeout=seconds)
        except queue.Empty:
            raise BrowserError(f"Chromium has said nothing for {seconds:.0f} s") from None
        if message is None:
            self._messages.put(None)
            raise BrowserError(f"Chromium has stopped:\n{self._log.read_text()[-4000:]}")
        return message

    def call(self, session: str | None, method: str, **parameters: object) -> Message:
        assert self._process.stdin is not None
        self._calls += 1
        sent = {"id": self._calls, "method": method, "params": parameters}
        sent |= {"sessionId": session} if session else {}
        with contextlib.suppress(BrokenPipeError):  # _receive() says why.
            self._process.stdin.write(json.dumps(sent).encode() + b"\0")
            self._process.stdin.flush()
        while (message := self._receive(120)).get("id") != self._calls:
            self._events.append(message)
        if "error" in message:
            raise BrowserError(f"{method}: {message['error']['message']}")
        result: Message = message["result"]
        return result

    def events(self, session: str, seconds: float | None) -> Iterator[Message]:
        """Those so far, and unless `seconds` is None all later ones, with at most that between."""
        while self._events or seconds is not None:
            event = self._events.pop(0) if self._events else self._receive(seconds or 0)
            if event.get("sessionId") == session:
                yield event

    @contextlib.contextmanager
    def open(self, address: str, script: str = "") -> Iterator["Page"]:
        """`script` runs before the page's own."""
        target = self.call(None, "Target.createTarget", url="about:blank")["targetId"]
        session = self.call(None, "Target.attachToTarget", targetId=target, flatten=True)
        page = Page(self, session["sessionId"])
        for domain in ("Inspector", "Log", "Page", "Runtime"):
            page.call(f"{domain}.enable")
        size = {"width": 1200, "height": 800, "deviceScaleFactor": 1, "mobile": False}
        page.call("Emulation.setDeviceMetricsOverride", **size)
        page.call("Page.addScriptToEvaluateOnNewDocument", source=script)
        page.call("Page.navigate", url=address)
        try:
            yield page
        finally:
            self.call(None, "Target.closeTarget", targetId=target)


class Page:
    """`complaints` has every warning and error of the page's console, WebGPU's among them."""

    def __init__(self, browser: Chromium, session: str) -> None:
        self._browser, self._session = browser, session
        self.complaints: list[str] = []

    def call(self, method: str, **parameters: object) -> Message:
        return self._browser.call(self._session, method, **parameters)

    def lines(self, seconds: float | None = 300) -> Iterator[str]:
        """What the page prints, with at most `seconds` between lines. None gives those so far."""
        for event in self._browser.events(self._session, seconds):
            method, about = event.get("method"), event.get("params", {})
            if method == "Inspector.targetCrashed":
                raise BrowserError("the page has crashed")
            if method == "Runtime.exceptionThrown":
                details = about["exceptionDetails"]
                raise BrowserError(details.get("exception", {}).get("description", details["text"]))
            if method == "Runtime.consoleAPICalled":
                words = (one.get("value", one.get("description")) for one in about["args"])
                line, level = " ".join(map(str, words)), about["type"]
            elif method == "Log.entryAdded":
                line, level = about["entry"]["text"], about["entry"]["level"]
            else:
                continue
            if level in ("warning", "error"):
                self.complaints.append(line)
            yield line

    def value(self, expression: str) -> object:
        return self.call("Runtime.evaluate", expression=expression)["result"].get("value")

    def wait_for(self, expression: str, seconds: float = 300) -> None:
        deadline = time.monotonic() + seconds
        while not self.value(expression):
            if time.monotonic() > deadline:
                raise BrowserError(f"`{expression}` has not come true in {seconds:.0f} s")
            time.sleep(0.2)

    def screenshot(self) -> bytes:
        return base64.b64decode(self.call("Page.captureScreenshot")["data"])
