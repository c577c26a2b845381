//! Decides how each graph changes. A function that is given values in place of handles is specialised under a
//! new name, once for all the calls that need the same of it, so that no signature changes under its callers.

use regraft_pass::prelude::*;

use super::Job;
use super::steps::Step;
use crate::handles::{InstanceId, Reach, Site, StateId, Usage};

/// These describe a function's old signature, or let TensorFlow swap it for another function that has it.
const SIGNATURE_ATTRS: [&str; 5] = [
    "_input_shapes",
    "api_implements",
    "api_preferred_device",
    "forward_function_name",
    "backward_function_name",
];

/// In topological order.
type Steps = Vec<(NodeId, Step)>;

pub(super) struct Plan {
    values: FxHashMap<StateId, Tensor>,
    /// Callees come before their callers.
    functions: Vec<Specialised>,
    main: Steps,
}

struct Specialised {
    name: Name,
    original: Name,
    steps: Steps,
}

impl Plan {
    pub(super) fn new(job: &Job<'_>, staying: &Reach, values: FxHashMap<StateId, Tensor>) -> Result<Plan> {
        let accesses = job.frozen.iter().flat_map(|&state| job.handles.accesses(state, staying));
        let usages: FxHashMap<_, _> = accesses
            .filter(|access| access.usage != Usage::Dereference)
            .map(|access| (access.site, access.usage))
            .collect();
        let mut plan = Plan { values, functions: Vec::new(), main: Vec::new() };
        let (mut renamed, mut made) = (FxHashMap::default(), FxHashMap::default());
        for instance in staying.instances() {
            let mut steps = Steps::new();
            for node in job.handles.graph(job.module, instance).topological_order()? {
                let site = Site { instance, node };
                if staying.contains(site) {
                    steps.extend(
                        plan.step(job, site, usages.get(&site).copied(), &renamed)?.map(|step| (node, step)),
                    );
                }
            }
            match &job.handles[instance].function {
                None => plan.main = steps,
                Some(_) if steps.is_empty() => {}
                Some(original) => {
                    let name = made
                        .entry((original, steps.clone()))
                        .or_insert_with(|| plan.add(job.module, original, steps));
                    renamed.insert(instance, name.clone());
                }
            }
        }
        Ok(plan)
    }

    pub(super) fn apply(&self, cx: &mut Context<'_>) -> Result<()> {
        for Specialised { name, original, steps } in &self.functions {
            let functions = &mut cx.module_mut().functions;
            let mut function = functions[original].clone();
            function.attrs.retain(|attr, _| !SIGNATURE_ATTRS.contains(&attr.as_str()));
            functions.insert(name.clone(), function);
            cx.edit(Some(name), |editor| self.take(steps, editor))?;
        }
        cx.edit(None, |editor| self.take(&self.main, editor))
    }

    /// Sends the values along every path that the handles took. Each node is ill-typed until its turn comes.
    fn take(&self, steps: &Steps, editor: &mut Editor<'_>) -> Result<()> {
        for (id, step) in steps {
            if editor.graph().get(*id).is_some() {
                editor.rewrite(*id, |patch| step.stage(&self.values, patch))?;
            }
        }
        Ok(())
    }

    fn step(
        &self,
        job: &Job<'_>,
        site: Site,
        usage: Option<Usage>,
        renamed: &FxHashMap<InstanceId, Name>,
    ) -> Result<Option<Step>> {
        let node = &job.handles.graph(job.module, site.instance)[site.node];
        let results = || {
            let types =
                (0..node.results.len()).map(|port| self.frozen_type(job, site, site.node.result(port)));
            types.collect::<Result<Vec<_>>>()
        };
        if let Some((_, callees)) = job.handles.call(job.module, site) {
            let functions: Vec<_> = callees.iter().map(|callee| renamed.get(callee).cloned()).collect();
            let changes = usage.is_some() || functions.iter().any(Option::is_some);
            return changes.then(|| Ok(Step::Call { functions, results: results()? })).transpose();
        }
        Ok(match usage {
            Some(Usage::Define) => {
                Some(Step::Constant(job.handles.named_by(site.instance, site.node.result(0))[0]))
            }
            Some(Usage::Forward) => Some(Step::Forward(results()?)),
            Some(Usage::Read) => Some(Step::Read),
            Some(Usage::Write | Usage::Hint) => Some(Step::Drop),
            Some(Usage::Dereference | Usage::Escape) | None => None,
        })
    }

    /// The type of the tensor that takes the place of a handle, if one does.
    fn frozen_type(&self, job: &Job<'_>, site: Site, value: Value) -> Result<Option<Type>> {
        let names = job.handles.named_by(site.instance, value);
        let Some(&first) = names.iter().find(|&&state| job.is_frozen(state)) else { return Ok(None) };
        let mut ty = Type::of_tensor(&self.values[&first]);
        for other in names {
            match self.values.get(other) {
                Some(value) if value.dtype() == ty.dtype => ty.shape = ty.shape.join(&value.shape()),
                value => {
                    let how = if value.is_some() { "has another element type" } else { "is not frozen" };
                    let why =
                        format!("one handle names either it or `{}`, which {how}", job.handles[*other].name);
                    return Err(job
                        .refuse(502, first, site, &why, "chooses between them")
                        .help(job.leave_out(first)));
                }
            }
        }
        Ok(Some(ty))
    }

    fn add(&mut self, module: &Module, original: &Name, steps: Steps) -> Name {
        let mut name = Name::from(format!("{original}_frozen"));
        let mut number = self.functions.iter().filter(|function| function.original == *original).count();
        while module.functions.contains_key(&name)
            || self.functions.iter().any(|function| function.name == name)
        {
            name = format!("{original}_frozen_{number}").into();
            number += 1;
        }
        self.functions.push(Specialised { name: name.clone(), original: original.clone(), steps });
        name
    }
}
