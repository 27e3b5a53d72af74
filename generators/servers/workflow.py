"""A ComfyUI workflow in API form, whose nodes' titles say where Memreel's inputs go."""

import difflib
import re
from collections import defaultdict
from collections.abc import Collection, Mapping
from copy import deepcopy
from pathlib import Path
from typing import Any

from memreel.common.command import user_path
from memreel.common.errors import ContractError, MemreelError, short_list
from memreel.common.user_files import read_document
from testbed.disk.files import hash_json

#: Nodes by id. An input is a value, or a link: [a node's id, its output's index].
Graph = dict[str, dict[str, Any]]
#: The server's `/object_info`: each node class's declared inputs.
NodeClasses = Mapping[str, Any]

_BUNDLED = Path(__file__).with_name("workflows")
_REFERENCE = re.compile(r"reference_\d+")
#: For each title, the names of the input that may take its value.
_INPUTS = {
    "prompt": ("text", "prompt", "positive_prompt", "value", "string"),
    "seed": ("seed", "noise_seed", "value"),
    "width": ("width", "value"),
    "height": ("height", "value"),
    "frames": ("length", "num_frames", "amount", "value"),
    "fps": ("fps", "frame_rate", "value"),
}
_IMAGE_INPUTS = ("image",)
#: The editor exports this button of `LoadImage` as if it were an input.
_EDITOR_INPUTS = ("upload",)


class Workflow:
    def __init__(self, name: str, needs_first_frame: bool) -> None:
        bundled = _BUNDLED / f"{name}.json"
        self.name, path = (
            name,
            bundled if "/" not in name and bundled.is_file() else user_path(name),
        )
        graph = self._validated(read_document(path))
        self._titled: dict[str, list[str]] = defaultdict(list)
        for node_id, node in graph.items():
            title = str((node.get("_meta") or {}).get("title", ""))
            self._titled[re.sub(r"[\s-]+", "_", title.strip().lower())].append(node_id)
        self.slots = sum(bool(_REFERENCE.fullmatch(title)) for title in self._titled)
        pictures = ["first_frame"] if needs_first_frame else self._reference_titles(self.slots)
        self._check_titles(["output", "prompt", "seed", *pictures])
        (self.output,) = self._titled["output"]
        self._graph = _ancestors(graph, self.output)
        self._shot_titles = ["prompt", "seed", *pictures]
        for title in self._shot_titles:
            if not self._nodes(title):
                raise self._error(f"its node {title!r} does not lead to `output`. Connect it")

    def content_hash(self) -> str:
        """Hash what decides its results, without the values that each shot replaces."""
        graph = self.bound({title: f"<{title}>" for title in self._shot_titles})
        graph[self.output]["inputs"].pop("filename_prefix", None)
        return hash_json(graph)[:16]

    def check(self, classes: NodeClasses, server: str) -> None:
        """Refuse a node or an input that the server lacks. It would ignore such an input."""
        for node_id, node in self._graph.items():
            if (declared := classes.get(node["class_type"])) is None:
                raise self._error(
                    f"{server} has no node {node['class_type']}. Install it, or update ComfyUI"
                )
            known = {name for group in declared["input"].values() for name in group or ()}
            # A group of inputs that grows in the editor is declared by its prefix.
            used = {
                name.partition(".")[0] if name not in known else name for name in node["inputs"]
            }
            # Custom nodes often take inputs that they do not declare.
            is_custom = str(declared.get("python_module")).startswith("custom_nodes")
            for name in sorted(used - known - {*_EDITOR_INPUTS}):
                close = difflib.get_close_matches(name, known - used, 1, 0.8)
                if close or not is_custom:
                    raise self._error(
                        f"node {node_id} ({node['class_type']}) has no input {name!r} on {server}. "
                        f"Use {short_list(close or sorted(known), 12)}"
                    )

    def check_slots(self, budget: int) -> None:
        if budget > self.slots:
            raise self._error(
                f"budget={budget} is above its {self.slots} reference slots. Lower the budget, or "
                f"add a LoadImage node titled reference_{self.slots + 1}"
            )

    def check_budget(self, budget: int, classes: NodeClasses) -> None:
        """Refuse a budget unless the workflow runs with any number of references up to it."""
        self.check_slots(budget)
        for count in range(budget + 1):
            self.without_slots_after(count, self._graph, classes)

    def bound(self, values: Mapping[str, Any]) -> Graph:
        """Return the graph with each value in the nodes that have its key as their title."""
        graph = {
            n: {"class_type": node["class_type"], "inputs": deepcopy(node["inputs"])}
            for n, node in self._graph.items()
        }
        for title, value in values.items():
            for node_id in self._nodes(title):
                inputs, names = graph[node_id]["inputs"], _INPUTS.get(title, _IMAGE_INPUTS)
                found = [name for name in names if name in inputs and not _is_link(inputs[name])]
                if len(found) != 1:
                    raise self._error(
                        f"its node {title!r} needs one unconnected input of {', '.join(names)}. "
                        "Give that title to the node that holds the value"
                    )
                inputs[found[0]] = value
        return graph

    def uncached(self, graph: Graph, nonce: str) -> Graph:
        """Keep the server from answering an equal graph from its cache. Models stay loaded."""
        # An undeclared input is ignored, except that it is part of the node's cache key.
        marked = {*self._nodes("seed"), self.output} & graph.keys()
        return graph | {
            n: graph[n] | {"inputs": graph[n]["inputs"] | {"memreel_job": nonce}} for n in marked
        }

    def without_slots_after(self, count: int, graph: Graph, classes: NodeClasses) -> Graph:
        """Remove the unused reference slots, and every node that requires one of them."""
        unused = self._reference_titles(self.slots)[count:]
        removed = {node_id for title in unused for node_id in self._nodes(title)}

        def lost_inputs(node: Mapping[str, Any]) -> set[str]:
            return {name for name, v in node["inputs"].items() if _is_link(v) and v[0] in removed}

        while stranded := {
            node_id
            for node_id, node in graph.items()
            if node_id not in removed
            and lost_inputs(node) & {*classes[node["class_type"]]["input"].get("required", ())}
        }:
            removed |= stranded
        if self.output in removed:
            raise self._error(
                f"it cannot run without {unused[0]}, and a shot may have {count} references. Lead "
                "each reference into an optional input, as of ReferenceLatent"
            )
        kept = {
            node_id: node | {"inputs": {k: v for k, v in node["inputs"].items() if k not in lost}}
            for node_id, node in graph.items()
            for lost in [lost_inputs(node)]
        }
        kept = _ancestors(kept, self.output)
        for title in ("prompt", "seed", *self._reference_titles(count)):
            if not kept.keys() & self._nodes(title):
                raise self._error(f"with {count} references, {title} no longer leads to `output`")
        return kept

    def _validated(self, document: Any) -> Graph:
        nodes = document.values() if isinstance(document, dict) else ()
        if not nodes or not all(
            isinstance(n, dict) and "class_type" in n and isinstance(n.get("inputs"), dict)
            for n in nodes
        ):
            is_editors = isinstance(document, dict) and "nodes" in document
            kind = "is in the editor's format" if is_editors else "is no graph of nodes"
            raise self._error(f"it {kind}. In ComfyUI, choose File, Export (API)")
        links = (v[0] for node in nodes for v in node["inputs"].values() if _is_link(v))
        if missing := sorted({*links} - document.keys()):
            raise self._error(f"it links to node {missing[0]}, which it lacks. Export it again")
        return dict(document)

    def _check_titles(self, required: Collection[str]) -> None:
        if missing := [title for title in required if title not in self._titled]:
            raise self._error(
                f"no node has the title {short_list(missing)}. Double-click a node's title to "
                "rename it, and export the workflow again"
            )
        pictures = (t for t in self._titled if t == "first_frame" or _REFERENCE.fullmatch(t))
        if unfilled := [title for title in pictures if title not in required]:
            raise self._error(
                f"nothing would fill its node {unfilled[0]}. video=comfy takes a first_frame, and "
                "keyframe=comfy and generator=comfy take references"
            )
        if len(self._titled["output"]) > 1:
            raise self._error("several nodes have the title output. Rename all but one")

    def _nodes(self, title: str) -> list[str]:
        return [node_id for node_id in self._titled.get(title, ()) if node_id in self._graph]

    @staticmethod
    def _reference_titles(count: int) -> list[str]:
        return [f"reference_{number}" for number in range(1, count + 1)]

    def _error(self, problem: str) -> MemreelError:
        return ContractError(f"Workflow {self.name}: {problem}.")


def _is_link(value: Any) -> bool:
    return isinstance(value, list) and [type(part) for part in value] == [str, int]


def _ancestors(graph: Graph, output: str) -> Graph:
    """Return the nodes that the output needs. Previews would only cost time."""
    needed, pending = set(), [output]
    while pending:
        if (node_id := pending.pop()) not in needed:
            needed.add(node_id)
            pending += [value[0] for value in graph[node_id]["inputs"].values() if _is_link(value)]
    return {node_id: node for node_id, node in graph.items() if node_id in needed}
