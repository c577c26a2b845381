// What the page knows. A model's text is only ever set as text, and its names are keys only of a Map.

const data = JSON.parse(document.getElementById("data").textContent);

const state = { step: 0, graph: "", selected: null, open: new Set() };

// By a graph's outermost scope.
const indexes = new Map();

/** By name, each node's card and the scopes around it; null if the step has no such graph. */
function nodesOf(step, graph) {
  const own = data.steps[step];
  const root = own && (own.roots ??= new Map(own.graphs)).get(graph);
  if (root === undefined) return null;
  if (!indexes.has(root)) {
    const nodes = new Map();
    const visit = (scope, around) => {
      for (const item of data.scopes[scope].items) {
        if ("node" in item) nodes.set(data.nodes[item.node].name, { card: data.nodes[item.node], around });
        else visit(item.scope, [...around, data.scopes[item.scope].key]);
      }
    };
    visit(root, []);
    indexes.set(root, nodes);
  }
  return indexes.get(root);
}

/** What a card says, apart from the types, which inference refines all the time. */
function meaning({ op, inputs, controls, attrs }) {
  return JSON.stringify([op, inputs, controls, attrs]);
}

/** The step's added, changed and removed nodes, each as a graph's name and its own. */
function changesOf(step) {
  const own = data.steps[step];
  if (!own.changes) {
    own.changes = { added: [], changed: [], removed: [] };
    const graphs = step ? new Set([...own.graphs, ...data.steps[step - 1].graphs].map(([name]) => name)) : [];
    for (const graph of graphs) {
      const [before, after] = [step - 1, step].map((at) => nodesOf(at, graph) ?? new Map());
      if (before === after) continue;
      for (const [name, { card }] of after) {
        const old = before.get(name)?.card;
        if (!old) own.changes.added.push([graph, name]);
        else if (old !== card && meaning(old) !== meaning(card)) own.changes.changed.push([graph, name]);
      }
      for (const name of before.keys()) if (!after.has(name)) own.changes.removed.push([graph, name]);
    }
  }
  return own.changes;
}

/** The class of each marked node of the graph in view, and of each scope around one. */
function marks() {
  const { added, changed } = changesOf(state.step);
  const blocked = state.step ? [] : data.blockers.flatMap((blocker) => blocker.nodes);
  const [nodes, scopes, all] = [new Map(), new Map(), nodesOf(state.step, state.graph)];
  for (const [mark, places] of Object.entries({ changed, added, blocked })) {
    for (const [graph, name] of places) {
      if (graph !== state.graph || !all.has(name)) continue;
      nodes.set(name, mark);
      for (const key of all.get(name).around) scopes.set(key, mark);
    }
  }
  return { nodes, scopes };
}

function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}
