// The lists beside the graph, and going from one place to another.

const MOST_ROWS = 40;
const MOST_LETTERS = 44;
// A graph of up to this many nodes starts with its scopes open.
const FEW_NODES = 40;
const part = (id) => document.getElementById(id);

function row(text, remark, onclick, isCurrent = false) {
  const className = isCurrent ? "row current" : "row";
  return element(onclick ? "button" : "div", { className, onclick }, text, " ", element("small", {}, remark));
}

/** A heading with the first of the rows, and a button for more. */
function section(title, items, toRow) {
  const list = element("div", {}, ...(items.length && title ? [element("h2", {}, title)] : []));
  const extend = (start) => {
    const left = items.length - start - MOST_ROWS;
    const more = row("", `and ${left} more`, () => (more.remove(), extend(start + MOST_ROWS)));
    list.append(...items.slice(start, start + MOST_ROWS).map(toRow), ...(left > 0 ? [more] : []));
  };
  extend(0);
  return list;
}

function nodeRow(step, [graph, name], remark) {
  const card = nodesOf(step, graph)?.get(name)?.card;
  const where = graph === state.graph ? "" : ` in ${graph || "the main graph"}`;
  const shown = name.length > MOST_LETTERS ? `…${name.slice(-MOST_LETTERS)}` : name;
  const made = row(shown, remark ?? (card?.op ?? "") + where, card && (() => go(step, graph, name)));
  return Object.assign(made, { title: name });
}

function go(step, graph, name = null) {
  if (!nodesOf(step, graph)) graph = "";
  const [nodes, isElsewhere] = [nodesOf(step, graph), graph !== state.graph || !places.size];
  if (isElsewhere) state.open.clear();
  const opened = nodes.size <= FEW_NODES ? [...nodes.values()] : nodes.has(name) ? [nodes.get(name)] : [];
  for (const { around } of opened) for (const key of around) state.open.add(key);
  Object.assign(state, { step, graph });
  select(nodes.has(name) ? name : null);
  if (state.selected === null) fit(0.7);
  else centreOn(name);
  showLists();
}

function select(name) {
  state.selected = name;
  draw();
  part("details").replaceChildren(...(name === null ? aboutStep() : aboutNode(name)));
}

function aboutStep() {
  const [{ title, notices }, { added, changed, removed }] = [data.steps[state.step], changesOf(state.step)];
  const cards = [...nodesOf(state.step, state.graph).values()].map(({ card }) => card);
  const ported = (role) =>
    section(`${role}s`, cards.filter((card) => card.role === role), (card) =>
      nodeRow(state.step, [state.graph, card.name], card.types.join(", ")));
  const isLast = state.step === data.steps.length - 1;
  return [
    element("h1", {}, title),
    element("small", {}, "Click a scope to open it, and a node to read it. Drag or scroll to move; Ctrl and scroll to zoom."),
    section("then refused", data.refusal && isLast ? [data.refusal] : [], (text) => element("pre", {}, text)),
    section("notices", notices, (text) => element("p", {}, text)),
    section(`${added.length} added`, added, (place) => nodeRow(state.step, place)),
    section(`${changed.length} changed`, changed, (place) => nodeRow(state.step, place)),
    section(`${removed.length} removed`, removed, (place) => nodeRow(state.step - 1, place)),
    ported("input"),
    ported("output"),
  ];
}

function aboutNode(name) {
  const nodes = nodesOf(state.step, state.graph);
  const { card } = nodes.get(name);
  const link = (other, remark) => nodeRow(state.step, [state.graph, other], remark);
  const needs = ({ card: other }) => other.inputs.some(([source]) => source === name) || other.controls?.includes(name);
  const isHere = ([graph, own]) => state.step === 0 && graph === state.graph && own === name;
  const old = nodesOf(state.step - 1, state.graph)?.get(name)?.card;
  const spelled = ({ op, inputs, controls = [], attrs = [] }) => {
    const operands = [...inputs.map(([source, port]) => (port ? `${source}:${port}` : source)), ...controls.map((own) => `^${own}`)];
    return `${op}(${operands.join(", ")})${attrs.map(([key, value]) => `\n  ${key} = ${value}`).join("")}`;
  };
  return [
    element("h1", {}, name),
    element("code", {}, `${card.op} → ${card.types.join(", ") || "nothing"}`),
    section("stops it", data.blockers.filter((blocker) => blocker.nodes.some(isHere)), aboutBlocker),
    section("before this pass", old && meaning(old) !== meaning(card) ? [old] : [], (own) => row(spelled(own), "")),
    section("calls", card.calls ?? [], (graph) => row(graph, "", () => go(state.step, graph))),
    section("inputs", card.inputs, ([source, port]) =>
      link(source, `${port ? `:${port} ` : ""}${nodes.get(source)?.card.types[port] ?? ""}`)),
    section("runs after", card.controls ?? [], (source) => link(source)),
    section("users", [...nodes.values()].filter(needs), (user) => link(user.card.name)),
    section("attributes", card.attrs ?? [], ([key, value]) => row(`${key} = ${value}`, "")),
  ];
}

function aboutBlocker({ cause, advice }) {
  return element("div", {}, element("p", { className: "cause" }, cause), element("small", {}, advice));
}

function showLists() {
  const { graphs } = data.steps[state.step];
  const count = (step) => data.steps[step].graphs.reduce((sum, [graph]) => sum + nodesOf(step, graph).size, 0);
  const steps = data.steps.length > 1 || data.refusal ? [...data.steps.keys()] : [];
  part("steps").replaceChildren(section("steps  ← →", steps, (step) =>
    row(data.steps[step].title, `${count(step)} nodes`, () => go(step, state.graph, state.selected), step === state.step)));
  const at = graphs.findIndex(([graph]) => graph === state.graph);
  const listed = at < MOST_ROWS ? graphs : graphs.toSpliced(at, 1).toSpliced(1, 0, graphs[at]);
  part("graphs").replaceChildren(section("graphs", graphs.length > 1 ? listed : [], ([graph]) =>
    row(graph || "main", `${nodesOf(state.step, graph).size} nodes`, () => go(state.step, graph), graph === state.graph)));
  search();
}

function search() {
  const words = part("search").value.toLowerCase().split(/\s+/).filter(Boolean);
  const found = [];
  for (const [graph] of words.length ? data.steps[state.step].graphs : []) {
    for (const [name, { card }] of nodesOf(state.step, graph)) {
      const text = `${name} ${card.op}`.toLowerCase();
      if (words.every((word) => text.includes(word))) found.push([graph, name]);
    }
  }
  const isExact = ([, name]) => name.toLowerCase() === words[0];
  found.sort((a, b) => isExact(b) - isExact(a));
  const none = words.length && !found.length ? [row("", "no node matches")] : [];
  part("found").replaceChildren(section(`${found.length} found`, found, (place) => nodeRow(state.step, place)), ...none);
}

part("search").addEventListener("input", search);
part("fit").addEventListener("click", () => fit(0));
part("close").addEventListener("click", () => (state.open.clear(), draw(), fit(0.7)));
document.addEventListener("keydown", (event) => {
  const step = state.step + (event.key === "ArrowRight") - (event.key === "ArrowLeft");
  if (event.target === part("search")) {
    if (event.key === "Enter") part("found").querySelector("button")?.click();
  } else if (event.key === "/") {
    event.preventDefault();
    part("search").focus();
  } else if (step !== state.step && data.steps[step]) {
    go(step, state.graph, state.selected);
  }
});

document.title = part("title").textContent = data.title;
go(0, "");
if (data.target) {
  const blockers = data.blockers.map((blocker) =>
    element("div", {}, aboutBlocker(blocker), section("", blocker.nodes, (place) => nodeRow(0, place))));
  const verdict = blockers.length ? blockers : [element("p", {}, "It runs as it is.")];
  part("blockers").append(element("h2", {}, `on ${data.target}`), ...verdict);
}
