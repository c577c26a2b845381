//! `--why`: what became of a node, and where one came from.

use regraft_ir::text::print_node;
use regraft_ir::{Diagnostic, Module, Name, Result, did_you_mean, printable};
use regraft_pass::{Observer, Skips, Stats, Step};

use super::dump::elided;
use crate::code;

/// Follows some nodes, by name, in the main graph and in every function.
pub(super) struct Histories(Vec<History>);

struct History {
    name: String,
    /// The node's line in each graph that has it, as of the last pass.
    lines: Vec<String>,
    events: Vec<String>,
}

fn place(function: Option<&Name>) -> String {
    function.map(|name| format!(" in `{name}`")).unwrap_or_default()
}

fn lines(module: &Module, name: &str) -> Vec<String> {
    let found = module.graphs().filter_map(|(function, graph)| Some((function, graph, graph.find(name)?)));
    found.map(|(function, graph, id)| elided(&print_node(graph, id)) + &place(function)).collect()
}

impl Histories {
    pub(super) fn new(names: Vec<String>, original: &Module) -> Histories {
        let start = |name: String| {
            let lines = lines(original, &name);
            History { events: lines.iter().map(|line| format!("was {line}")).collect(), lines, name }
        };
        Histories(names.into_iter().map(start).collect())
    }

    /// Refuses a name that the model has had at no time.
    pub(super) fn tell(self, result: &Module, skips: &Skips) -> Result<String> {
        let mut text = String::new();
        for History { name, mut events, .. } in self.0 {
            if events.is_empty() {
                let names =
                    result.graphs().flat_map(|(_, graph)| graph.nodes()).map(|(_, node)| node.name.as_str());
                let message =
                    format!("--why names `{name}`, but the model has no such node, before or after");
                return Err(
                    Diagnostic::new(code::NO_SUCH_NODE, message).maybe_help(did_you_mean(&name, names))
                );
            }
            for skip in skips.iter().filter(|skip| skip.node == name) {
                events.push(format!(
                    "{} skipped it{}: {}",
                    skip.pass,
                    place(skip.function.as_ref()),
                    skip.reason
                ));
            }
            for (function, graph) in result.graphs() {
                for (id, node) in graph.nodes() {
                    let origins: Vec<_> = graph.origins(id).into_iter().map(Name::as_str).collect();
                    if node.name != name && origins.contains(&name.as_str()) {
                        events.push(format!("went into `{}`{}", node.name, place(function)));
                    } else if node.name == name && !origins.is_empty() && origins != [&name] {
                        events.push(format!("comes from `{}`{}", origins.join("`, `"), place(function)));
                    }
                }
            }
            if events.len() == 1 {
                events.push("no pass changed it, or gave a reason not to".into());
            }
            text += &format!("{}\n", printable(&name));
            text.extend(events.iter().map(|event| format!("  {}\n", printable(event))));
        }
        Ok(text)
    }
}

impl Observer for Histories {
    fn after_pass(&mut self, step: &Step, module: &Module, stats: &Stats) -> Result<()> {
        for history in &mut self.0 {
            // Inference also changes a line, by refining its types, which is not the pass's doing.
            let untyped = |line: &String| line.rsplit_once(" : ").map(|(start, _)| start.to_owned());
            let (now, pass) = (lines(module, &history.name), step.name());
            let is_new = |line: &&String| !history.lines.iter().any(|old| untyped(old) == untyped(line));
            let changed = now.iter().filter(is_new).filter(|_| stats.changes > 0);
            history.events.extend(changed.map(|line| format!("{pass} made it {line}")));
            history.events.extend((now.len() < history.lines.len()).then(|| format!("{pass} removed it")));
            history.lines = now;
        }
        Ok(())
    }
}
