"""Loading and listing OpenAPI documents, beside FastMCP: ``python benchmarks/openapi.py FILE...``.

Each library loads each file in a process of its own. The time is that from the file's path to the
list of MCP tools, without the imports.
"""

import asyncio
import json
import logging
import resource
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

import yaml

BASE_URL = "https://api.invalid/"
SECONDS = 120


def ours() -> Callable[[Path], int]:
    import httpx2  # noqa: F401

    from tool4py import Toolkit
    from tool4py.openapi import load_api

    return lambda path: len(Toolkit(load_api(path, base_url=BASE_URL)).schemas("mcp"))


def fastmcp() -> Callable[[Path], int]:
    import fastmcp.server.providers.openapi
    import httpx2

    client = httpx2.AsyncClient(base_url=BASE_URL)

    def load(path: Path) -> int:
        data = path.read_bytes()
        document = json.loads(data) if path.suffix == ".json" else yaml.load(data, yaml.CSafeLoader)
        tools = asyncio.run(fastmcp.FastMCP.from_openapi(document, client).list_tools())
        return len([tool.to_mcp_tool() for tool in tools])

    return load


LIBRARIES = {"tool4py": ours, "FastMCP": fastmcp}


def measure_here(library: str, path: Path) -> None:
    logging.disable()
    load = LIBRARIES[library]()
    start = time.process_time()
    count = load(path)
    megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(json.dumps([count, time.process_time() - start, megabytes]))


def measure(library: str, path: str) -> tuple[float | None, str]:
    command = [sys.executable, __file__, library, path]
    try:
        done = subprocess.run(command, capture_output=True, timeout=SECONDS, check=True)
    except subprocess.TimeoutExpired:
        return None, f"not done in {SECONDS} s"
    except subprocess.CalledProcessError:
        return None, "fails"
    count, seconds, megabytes = json.loads(done.stdout)
    return seconds, f"{count} tools, {seconds:.2f} s, {megabytes:.0f} MB"


if __name__ == "__main__":
    if sys.argv[1] in LIBRARIES:
        measure_here(sys.argv[1], Path(sys.argv[2]))
    else:
        print("| Document | tool4py / FastMCP | tool4py | FastMCP |\n|---|--:|--:|--:|")
        for name in sys.argv[1:]:
            (own, own_text), (peer, peer_text) = (measure(each, name) for each in LIBRARIES)
            ratio = f"{own / peer:.2f}" if own and peer else ""
            print(f"| {Path(name).name} | {ratio} | {own_text} | {peer_text} |", flush=True)
