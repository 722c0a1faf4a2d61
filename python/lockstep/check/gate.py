"""Says whose code is running: the script's, a compiled call's, or a rehearsal's."""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Callable, Iterator
from typing import Any

import torch


class Gate:
    """One call is checked at a time. What it calls in turn is part of it."""

    def __init__(self) -> None:
        self._lock = threading.RLock()
        self.thread: int | None = None
        self.rehearsing = False  # Then a nested compiled function runs its original.
        # The graphs that the compiler made and that have run, with the backend that made each.
        self.graphs: dict[object, Any] = {}
        self.backend: Any = None  # The last that was asked for a graph.
        self.backend_error: Exception | None = None

    @contextlib.contextmanager
    def held(self, rehearsing: bool = False) -> Iterator[None]:
        with self._lock:
            before = self.thread, self.rehearsing
            self.thread, self.rehearsing = threading.get_ident(), rehearsing
            try:
                yield
            finally:
                self.thread, self.rehearsing = before

    def forget_graphs(self) -> None:
        self.graphs, self.backend, self.backend_error = {}, None, None

    def guard(self, compiled: Any, eager: Any, checked: Any) -> Callable[..., Any]:
        """A function that calls `checked(args, kwargs)`, unless it is part of another call.

        Dynamo may be watching, so on that path it starts no Python frame of its own.
        """

        def lockstep_call(*args: Any, **kwargs: Any) -> Any:
            if torch.compiler.is_dynamo_compiling():
                return compiled(*args, **kwargs)
            # A GPU's backward pass has a thread of its own.
            in_backward = torch._C._current_graph_task_id() != -1
            if self.thread == threading.get_ident() or (self.thread and in_backward):
                return (eager if self.rehearsing else compiled)(*args, **kwargs)
            return checked(args, kwargs)

        return lockstep_call

    def watch_graphs(self, call_user_compiler: Any) -> Callable[..., Any]:
        """Wraps the method by which Dynamo hands a graph to the backend."""

        def watched(output_graph: Any, *args: Any) -> Any:
            backend = self.backend = output_graph.compiler_fn
            try:
                graph = call_user_compiler(output_graph, *args)
            except Exception as error:
                self.backend_error = error
                raise
            if output_graph.export:
                return graph

            def run(*inputs: Any, **keywords: Any) -> Any:
                self.graphs[run] = backend
                return graph(*inputs, **keywords)

            run._boxed_call = getattr(graph, "_boxed_call", False)  # type: ignore[attr-defined]
            return run

        return watched
