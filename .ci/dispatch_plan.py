"""Runs what `regraft compile --emit wgsl` writes, as docs/gpu.md describes it, on wgpu-py alone."""

from __future__ import annotations

import json
import math
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import wgpu

FUNCTIONS: dict[str, Callable[[list[int]], int]] = {
    "add": sum,
    "mul": math.prod,
    "min": min,
    "max": max,
    "div": lambda pair: pair[0] // pair[1] if pair[1] else 0,
    "broadcast": lambda pair: pair[1] if pair[0] == 1 else pair[0],
    "equal": lambda pair: pair[0] == pair[1],
    "at_least": lambda pair: pair[0] >= pair[1],
    "broadcasts_to": lambda pair: pair[0] in (1, pair[1]),
}
STORED = {"f32": "<f4", "i64": "<i8", "u64": "<u8", "u32": "<u4"}
STORAGE = wgpu.BufferUsage.STORAGE | wgpu.BufferUsage.COPY_SRC | wgpu.BufferUsage.COPY_DST
MOST_GROUPS = 65535


class Run:
    def __init__(self, path: Path, inputs: dict[str, Any]) -> None:
        self.folder, self.plan = path.parent, json.loads(path.read_text())
        assert (self.plan["format"], self.plan["version"]) == ("regraft-dispatch-plan", 1)
        axes = [
            pair for port in self.plan["inputs"] for pair in zip(port["shape"], inputs[port["name"]].shape)
        ]
        self.sizes = {axis[1]: size for axis, size in axes if isinstance(axis, list)}
        assert len(self.sizes) == self.plan["size_count"]

        self.device = wgpu.gpu.request_adapter_sync().request_device_sync()
        weights = memoryview((self.folder / self.plan["weights"]).read_bytes())
        self.buffers = [self.buffer(entry, weights) for entry in self.plan["buffers"]]
        self.status = self.device.create_buffer(size=4, usage=STORAGE)
        for port in self.plan["inputs"]:
            elements = np.ascontiguousarray(inputs[port["name"]], STORED.get(port["type"], "<i4"))
            self.device.queue.write_buffer(self.buffers[port["buffer"]], 0, elements)
        self.bound: dict[int, tuple[Any, Any]] = {}
        self.pipelines: dict[str, tuple[Any, Any]] = {}

    def value(self, size: Any) -> int:
        if isinstance(size, int):
            return size
        if size[0] == "size":
            return int(self.sizes[size[1]])
        return FUNCTIONS[size[0]]([self.value(operand) for operand in size[1:]])

    def buffer(self, entry: Any, weights: memoryview) -> Any:
        buffer = self.device.create_buffer(size=self.value(entry["bytes"]), usage=STORAGE)
        if "weights_offset" in entry:
            self.device.queue.write_buffer(buffer, 0, weights[entry["weights_offset"] :][: buffer.size])
        return buffer

    def pipeline(self, dispatch: Any) -> tuple[Any, Any]:
        own = ["storage" if binding["written"] else "read-only-storage" for binding in dispatch["bindings"]]
        entries = [
            {"binding": number, "visibility": wgpu.ShaderStage.COMPUTE, "buffer": {"type": kind}}
            for number, kind in enumerate(["uniform", "storage", *own])
        ]
        layout = self.device.create_bind_group_layout(entries=entries)
        module = self.device.create_shader_module(code=(self.folder / dispatch["shader"]).read_text())
        layouts = self.device.create_pipeline_layout(bind_group_layouts=[layout])
        stage = {"module": module, "entry_point": "main"}
        return self.device.create_compute_pipeline(layout=layouts, compute=stage), layout

    def bind(self, dispatch: Any) -> tuple[Any, Any]:
        if dispatch["shader"] not in self.pipelines:
            self.pipelines[dispatch["shader"]] = self.pipeline(dispatch)
        pipeline, layout = self.pipelines[dispatch["shader"]]
        words = np.array([self.value(size) for size in dispatch["sizes"]], "<i4")
        words = np.pad(words, (0, -len(words) % 4))
        sizes = self.device.create_buffer_with_data(data=words, usage=wgpu.BufferUsage.UNIFORM)
        buffers = [sizes, self.status, *(self.buffers[binding["buffer"]] for binding in dispatch["bindings"])]
        entries = [{"binding": at, "resource": {"buffer": buffer}} for at, buffer in enumerate(buffers)]
        return pipeline, self.device.create_bind_group(layout=layout, entries=entries)

    def dispatch(self, index: int) -> None:
        dispatch = self.plan["dispatches"][index]
        groups = self.value(dispatch["sizes"][0])
        if groups <= 0:
            return
        if index not in self.bound:
            self.bound[index] = self.bind(dispatch)
        commands = self.device.create_command_encoder()
        compute = commands.begin_compute_pass()
        compute.set_pipeline(self.bound[index][0])
        compute.set_bind_group(0, self.bound[index][1])
        compute.dispatch_workgroups(min(groups, MOST_GROUPS), math.ceil(groups / MOST_GROUPS))
        compute.end()
        self.device.queue.submit([commands.finish()])

    def read(self, buffer: Any, stored: str) -> Any:
        assert not any(self.device.queue.read_buffer(self.status)), "a kernel has failed"
        return np.frombuffer(self.device.queue.read_buffer(buffer), stored)

    def holds(self, buffer: int) -> bool:
        return bool(self.read(self.buffers[buffer], "<u4")[0])

    def take(self, steps: list[Any]) -> None:
        for step in steps:
            if "dispatch" in step:
                self.dispatch(step["dispatch"])
            elif "require" in step:
                assert self.value(step["require"]), f"{step['node']}: {step['message']}"
            elif "if" in step:
                self.take(step["then" if self.holds(step["if"]) else "else"])
            elif "while" in step:
                self.take(step["test"])
                while self.holds(step["while"]):
                    self.take(step["body"] + step["test"])
            else:
                self.take(step["body"] * self.value(step["repeat"]))

    def outputs(self) -> dict[str, Any]:
        self.take(self.plan["steps"])
        outputs = {}
        for port in self.plan["outputs"]:
            shape = [self.value(size) for size in port["shape"]]
            elements = self.read(self.buffers[port["buffer"]], STORED.get(port["type"], "<i4"))
            outputs[port["name"]] = elements[: math.prod(shape)].reshape(shape)
        return outputs
