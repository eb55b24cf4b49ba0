"""LangGraph's side of the inbox benchmark: interrupt-and-resume cycles on its SQLite checkpointer.

    python cycles.py FOLDER SECONDS

Prints a JSON line for each way of calling. A cycle starts a new thread, runs until the graph asks, answers, and runs to
the end. The databases are made in FOLDER, and every commit is synced.
"""

import asyncio
import json
import sqlite3
import sys
import time
import uuid
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from importlib.metadata import version
from os import cpu_count
from pathlib import Path
from typing import TypedDict

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import BaseCheckpointSaver
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver
from langgraph.graph import START, StateGraph
from langgraph.graph.state import CompiledStateGraph
from langgraph.types import Command, interrupt

CALLERS = 64
SYNCED = "PRAGMA synchronous = FULL"


class State(TypedDict):
    answer: str


Graph = CompiledStateGraph[State, None, State, State]


def ask(state: State) -> State:
    return {"answer": interrupt("Go on?")}


async def ask_async(state: State) -> State:
    return ask(state)


def build(saver: BaseCheckpointSaver[str]) -> Graph:
    graph = StateGraph(State)
    # A plain function in an async graph would pay for a hop to another thread.
    graph.add_node("ask", ask_async if isinstance(saver, AsyncSqliteSaver) else ask)
    graph.add_edge(START, "ask")
    return graph.compile(checkpointer=saver)


def new_thread() -> RunnableConfig:
    return {"configurable": {"thread_id": str(uuid.uuid4())}}


def check(asked: dict[str, object], ended: dict[str, object]) -> None:
    if "__interrupt__" not in asked or ended != {"answer": "yes"}:
        raise RuntimeError(f"not a cycle: {asked}, then {ended}")


def cycle(graph: Graph) -> None:
    thread = new_thread()
    asked = graph.invoke(State(answer=""), thread, durability="sync")
    check(asked, graph.invoke(Command(resume="yes"), thread, durability="sync"))


async def cycle_async(graph: Graph) -> None:
    thread = new_thread()
    asked = await graph.ainvoke(State(answer=""), thread, durability="sync")
    check(asked, await graph.ainvoke(Command(resume="yes"), thread, durability="sync"))


def connect(file: Path) -> Graph:
    connection = sqlite3.connect(file, check_same_thread=False, timeout=60)
    connection.execute(SYNCED)
    graph = build(SqliteSaver(connection))
    cycle(graph)  # Makes the tables and warms up, before the clock starts.
    return graph


def threads(file: Path, seconds: float, callers: int) -> float:
    graph = connect(file)
    start = time.perf_counter()

    def caller(_: int) -> int:
        count = 0
        while time.perf_counter() - start < seconds:
            cycle(graph)
            count += 1
        return count

    with ThreadPoolExecutor(callers) as pool:
        return sum(pool.map(caller, range(callers))) / (time.perf_counter() - start)


async def tasks(file: Path, seconds: float, callers: int) -> float:
    async with AsyncSqliteSaver.from_conn_string(str(file)) as saver:
        await saver.conn.execute(SYNCED)
        graph = build(saver)
        await cycle_async(graph)
        start = time.perf_counter()

        async def caller() -> int:
            count = 0
            while time.perf_counter() - start < seconds:
                await cycle_async(graph)
                count += 1
            return count

        counts = await asyncio.gather(*(caller() for _ in range(callers)))
        return sum(counts) / (time.perf_counter() - start)


def processes(file: Path, seconds: float, callers: int) -> float:
    """Shares the callers among a process for each core, so that the interpreter lock is not the limit."""
    count = min(cpu_count() or 1, callers)
    with ProcessPoolExecutor(count) as pool:
        pool.submit(threads, file, 0, 1).result()  # Processes that make the tables at once would collide.
        rates = [pool.submit(threads, file, seconds, callers // count) for _ in range(count)]
        return sum(rate.result() for rate in rates)


def report(way: str, callers: int, rate: float) -> None:
    line = {"langgraph": version("langgraph"), "way": way, "callers": callers, "cycles_per_second": rate}
    print(json.dumps(line), flush=True)


def main() -> None:
    folder, seconds = Path(sys.argv[1]), float(sys.argv[2])
    for callers in (1, CALLERS):
        report("threads", callers, threads(folder / f"threads-{callers}.db", seconds, callers))
        report("asyncio", callers, asyncio.run(tasks(folder / f"asyncio-{callers}.db", seconds, callers)))
    report("processes", CALLERS, processes(folder / "processes.db", seconds, CALLERS))


if __name__ == "__main__":
    main()
