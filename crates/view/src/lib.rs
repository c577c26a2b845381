//! Draws a graph, and what passes make of it, as one HTML page.
//!
//! Each name scope is laid out by itself, with the scopes in it closed. The page's script opens one by pushing its
//! neighbours aside, so it needs no layout library, and what was above or to the left stays so. Nodes and scopes
//! are stored once however many steps have them.

mod card;
mod layout;
mod scope;
mod tree;

use indexmap::IndexSet;
use regraft_ir::{Module, Name};
use serde::Serialize;

use crate::card::Card;
use crate::layout::Layouts;
use crate::scope::Scope;

/// What a page shows.
#[derive(Default, Serialize)]
pub struct Page {
    title: String,
    steps: Vec<Step>,
    target: Option<String>,
    blockers: Vec<Blocker>,
    refusal: Option<String>,
    #[serde(flatten)]
    tables: Tables,
}

#[derive(Default, Serialize)]
struct Tables {
    nodes: IndexSet<Card>,
    scopes: IndexSet<Scope>,
    #[serde(skip)]
    layouts: Layouts,
}

#[derive(Serialize)]
struct Step {
    title: String,
    notices: Vec<String>,
    /// Each function's name and outermost scope. The main graph is first, and its name is empty.
    graphs: Vec<(String, usize)>,
}

#[derive(Serialize)]
struct Blocker {
    cause: String,
    advice: String,
    nodes: Vec<(String, String)>,
}

impl Page {
    /// A page without steps.
    pub fn new(title: impl Into<String>) -> Page {
        Page { title: title.into(), ..Page::default() }
    }

    /// Adds the module as it is now, with what a pass had to say. The page compares it with the step before.
    pub fn add_step(&mut self, title: impl Into<String>, module: &Module, notices: Vec<String>) {
        let graphs = module.graphs().map(|(function, graph)| {
            (function.map(Name::to_string).unwrap_or_default(), scope::draw(module, graph, &mut self.tables))
        });
        self.steps.push(Step { title: title.into(), notices, graphs: graphs.collect() });
    }

    /// Names the target that the blockers are for.
    pub fn set_target(&mut self, target: String) {
        self.target = Some(target);
    }

    /// Marks nodes of the first step, each with its function.
    pub fn add_blocker(&mut self, cause: String, advice: String, nodes: &[(Option<Name>, Name)]) {
        let named = |(function, node): &(Option<Name>, Name)| {
            (function.as_deref().unwrap_or_default().to_owned(), node.to_string())
        };
        self.blockers.push(Blocker { cause, advice, nodes: nodes.iter().map(named).collect() });
    }

    /// Says why there are no further steps.
    pub fn set_refusal(&mut self, text: String) {
        self.refusal = Some(text);
    }

    /// The whole page. It loads nothing else.
    pub fn html(&self) -> String {
        // Without a `<`, nothing in a model can end the element that holds it.
        let data = serde_json::to_string(self).expect("its keys are strings").replace('<', "\\u003c");
        let script = [
            include_str!("../page/model.js"),
            include_str!("../page/canvas.js"),
            include_str!("../page/panel.js"),
        ];
        include_str!("../page/page.html")
            .replace("/* style */", include_str!("../page/page.css"))
            .replace("/* script */", &script.join("\n"))
            .replace("/* data */", &data)
    }
}
