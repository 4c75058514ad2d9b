"""What the agent is given: short resources and findings at once, long ones on demand, and a Python sandbox."""

from dataclasses import dataclass, replace

from skillforge.common.escaping import fence
from skillforge.errors import UnscoredError
from skillforge.judge import prompts
from skillforge.judge.long_runs import PAGE_CHARACTERS, in_parts
from skillforge.judge.state import JudgeState, Order, response_name
from skillforge.models import Json
from skillforge.models.schemas import schema_problem, strict_object
from skillforge.sandbox import Execution
from skillforge.skill import Entry
from skillforge.skill.format import SCRIPT_TYPES
from skillforge.types import Evidence, as_run, view
from skillforge.verifiers.script import Script, case_for_scripts

FINAL_ANSWER = "final_answer"
# Told only that nothing was printed, a small model makes up the result.
_NO_OUTPUT = "Nothing was printed, so you have no result yet. Run the code again, with print() around the result."
_LONGEST_CODE = 4_000
# Characters. A turn spent on opening a text resends the whole prompt, which costs more than showing a short one.
_SHORT = 1_500
_SHORT_RESOURCES_IN_ALL = 4_500
_SHORT_FINDING = 400
# What grades mean comes first. The other types are code, or prescribe a form of answer that is not ours.
_SHOWN_TYPES = ("rubric", "calibration", "principle", "checklist", "reference")
_MATERIALS = {
    "reference": "The case's reference answer.",
    "checklist": "What a good response to this request must do.",
    "tests": "The case's Python tests.",
}


@dataclass(frozen=True)
class _IndexEntry:
    line: str
    text: str | None = None
    runnable: bool = False
    # It is in the prompt already, so it is not offered. A procedure may still tell the model to open it.
    shown: bool = False


class Toolbox:
    def __init__(self, state: JudgeState, order: Order) -> None:
        self._state = state
        self._order = order
        self._short_resources = _short_resources(state)
        self._short_materials = {
            name: text for name, text in prompts.materials(state.sample).items() if len(text) <= _SHORT
        }
        self._long_runs = {
            index: run
            for place, index in enumerate(order)
            if state.settings.max_steps and (run := in_parts(response_name(place), state.sample.responses[index]))
        }
        self._items = self._collect()
        self._offered = {name: item for name, item in self._items.items() if not item.shown}
        self.specifications = _specify(self._offered, state.sample.has_runs)

    @property
    def index(self) -> str:
        return "\n".join(f"- {name} {item.line}" for name, item in self._offered.items())

    @property
    def short_resources(self) -> str:
        return prompts.paragraphs(
            *(f"## {name} {_line(e)}\n{e.text.strip()}" for name, e in self._short_resources.items())
        )

    @property
    def short_materials(self) -> str:
        return "\n".join(fence(name, text) for name, text in self._short_materials.items())

    @property
    def responses(self) -> str:
        """Each long run as its outline."""
        state = self._state
        shown = [
            self._long_runs[index].outline if index in self._long_runs else response
            for index, response in enumerate(state.sample.responses)
        ]
        return prompts.responses(replace(state, sample=state.sample.with_responses(*shown)), self._order)

    @property
    def has_long_runs(self) -> bool:
        return bool(self._long_runs)

    @property
    def findings(self) -> str:
        """Every assessment, so that no response can push its own out of sight by drawing a long observation."""
        return prompts.verifier_results(map(_shortened, self._state.verified), self._order)

    async def use(self, name: str, arguments: Json) -> str:
        """A misuse is answered in words, so that the model can correct it."""
        specification = next(
            (tool for tool in _specify(self._items, self._state.sample.has_runs) if tool["name"] == name), None
        )
        if specification is None:
            return f"error: there is no tool named {name[:60]}"
        if problem := schema_problem(arguments, specification["parameters"]):
            return f"error: {problem}"
        if name == "list_resources":
            return self.index or "(all are shown above)"
        if name == "view_resource":
            return self._items[arguments["id"]].text or ""
        if name == "run_resource":
            return _cut(await self._run_resource(arguments["id"]))
        return await self._run_python(arguments["code"])

    def _collect(self) -> dict[str, _IndexEntry]:
        items: dict[str, _IndexEntry] = {}
        state = self._state
        found = {item.criterion for item in state.verified}
        long = {item.criterion for item in state.verified if len(item.observation) > _SHORT_FINDING}
        scripts_shown = {criterion.script for criterion in state.skill.criteria if criterion.id in found - long}
        for name, entry in state.skill.bank.items():
            shown = name in self._short_resources or name in scripts_shown
            items |= _pages(name, _line(entry), entry.text, entry.resource.type in SCRIPT_TYPES, shown)
        for evidence in state.verified:
            line = f"({evidence.source}): run it to see its findings in full."
            items.setdefault(evidence.criterion, _IndexEntry(line, None, True, evidence.criterion not in long))
        for name, text in prompts.materials(state.sample).items():
            line = f"({name}): {_MATERIALS.get(name, 'Supplied with the case.')}"
            items |= _pages(f"case/{name}", line, text, shown=name in self._short_materials)
        for run in self._long_runs.values():
            for number, (name, part) in enumerate(run.parts.items(), start=1):
                items[name] = _IndexEntry(f"(the whole run, part {number} of {len(run.parts)})", part)
        return items

    async def _run_resource(self, name: str) -> str:
        """A criterion's verifier has already run; its record is shown, and the model has no way to alter it."""
        state = self._state
        entry = state.skill.bank.get(name)
        criteria = {c.id for c in state.skill.criteria if c.script == name} if entry else {name}
        recorded = [item for item in state.verified if item.criterion in criteria or item.criterion == name]
        if recorded or entry is None:
            return prompts.verifier_results(recorded, self._order)
        if entry.resource.type == "tool":
            return await self._run_python(entry.text)
        script, shown = Script(code=entry.text), state.sample.with_responses(*self._shown())
        try:
            if not await script.applies(shown, state.services):
                return "it does not apply to this request"
            findings = await script.check(shown, state.services)
        except UnscoredError as error:
            return f"error: {error}"
        return "\n".join(f"{response_name(i)}: {f.assessment:.2f} ({f.observation})" for i, f in enumerate(findings))

    async def _run_python(self, code: str) -> str:
        sample, shown = self._state.sample, [view(response, "reply") for response in self._shown()]
        named = {response_name(place): text for place, text in enumerate(shown)}
        variables: Json = {"prompt": sample.request, "case": case_for_scripts(sample), "responses": shown, **named}
        if sample.has_runs:
            variables["runs"] = [as_run(response).messages() for response in self._shown()]
        return _report(await self._state.services.sandbox.run(code, variables=variables))

    def _shown(self) -> list[str]:
        return [self._state.sample.responses[index] for index in self._order]


def _short_resources(state: JudgeState) -> dict[str, Entry]:
    """Chosen from the skill alone, so that every case shares the prompt's start. Those that are criteria come first."""
    entries = [entry for entry in state.skill.bank.values() if entry.resource.type in _SHOWN_TYPES]
    entries.sort(key=lambda entry: (entry.resource.force == "advisory", _SHOWN_TYPES.index(entry.resource.type)))
    chosen, room = {}, _SHORT_RESOURCES_IN_ALL
    for entry in entries:
        if len(entry.text) <= min(_SHORT, room):
            chosen[entry.resource.id] = entry
            room -= len(entry.text)
    return chosen


def _shortened(finding: Evidence) -> Evidence:
    if len(finding.observation) <= _SHORT_FINDING:
        return finding
    start = finding.observation[:_SHORT_FINDING]
    return finding.model_copy(update={"observation": f"{start}... run_resource shows the rest"})


def _specify(items: dict[str, _IndexEntry], has_runs: bool) -> list[Json]:
    viewable = [name for name, item in items.items() if item.text is not None]
    runnable = [name for name, item in items.items() if item.runnable]
    python = (
        "Run Python (standard library only) and see what it prints. Each call starts afresh. "
        "The strings `prompt` and `response_1`, `response_2`, ... are set, and `responses` lists them."
    )
    if has_runs:
        python += " They hold only the last reply. `runs` lists each whole run, as OpenAI chat messages."
    tools = [
        items and _tool("list_resources", "List the resources."),
        viewable and _tool("view_resource", "Read a resource.", id={"type": "string", "enum": viewable}),
        runnable
        and _tool("run_resource", "Run a verifier or tool on every response.", id={"type": "string", "enum": runnable}),
        _tool("python_sandbox", python, code={"type": "string", "maxLength": _LONGEST_CODE}),
    ]
    return [tool for tool in tools if tool and isinstance(tool, dict)]


def _tool(name: str, description: str, **parameters: Json) -> Json:
    return {"name": name, "description": description, "parameters": strict_object(**parameters)}


def _line(entry: Entry) -> str:
    resource = entry.resource
    force = "" if resource.force == "advisory" else f", {resource.force}"
    when = f" Applies: {resource.when}" if resource.when else ""
    return " ".join(f"({resource.type}{force}): {resource.description}{when}".split())


def _pages(name: str, line: str, text: str, runnable: bool = False, shown: bool = False) -> dict[str, _IndexEntry]:
    """A long resource is offered in parts, so that all of it can be read and none is cut."""
    starts = range(0, max(len(text), 1), PAGE_CHARACTERS)
    items = {name: _IndexEntry(line, text[:PAGE_CHARACTERS], runnable, shown)}
    for number, start in enumerate(starts[1:], start=2):
        items[f"{name}#{number}"] = _IndexEntry(
            f"(part {number} of {len(starts)})", text[start : start + PAGE_CHARACTERS], shown=shown
        )
    return items


def _report(run: Execution) -> str:
    ending = f"{run.status}: {run.error}" if run.status != "ok" else run.value or ""
    return "\n".join(filter(None, [_cut(run.stdout.rstrip()), _cut(ending)])) or _NO_OUTPUT


def _cut(text: str) -> str:
    extra = len(text) - PAGE_CHARACTERS
    return f"{text[:PAGE_CHARACTERS]}\n[{extra:,} more characters are not shown]" if extra > 0 else text
