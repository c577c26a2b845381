//! What the original gives, and whether a later version of it gives the same.

use std::sync::Arc;

use regraft_ir::{Diagnostic, Graph, Interface, Module, Name, Port, Result, Target};
use regraft_ops::{effects, seed_random_ops};
use regraft_tensor::Tensor;

use super::inputs::{Inputs, MadeUpWeights};
use super::judge::Judge;
use super::state::{self, State};
use super::{Omission, Tolerance, VerifyOptions};
use crate::{Gap, code};
use regraft_pass::is_blank;

/// One call sets state, the next reads it, and a third shows whether that one wrote it rightly.
const STATEFUL_CALLS: usize = 3;

/// Outputs are tried one by one only if there are no more than this many.
const MAX_TRIED_ALONE: usize = 256;

/// The keys of the outputs to fetch and of the targets to run.
#[derive(Clone, Default)]
pub(super) struct Request {
    pub(super) outputs: Vec<Name>,
    targets: Vec<Name>,
}

impl Request {
    pub(super) fn bind(&self, graph: &Graph) -> Result<Interface> {
        let interface = graph.interface();
        let gone =
            |key: &Name| Diagnostic::new(code::RESULTS_DIFFER, format!("`{key}` is no longer an output"));
        let output = |key: &Name| {
            interface.outputs.iter().find(|port| port.key == *key).cloned().ok_or_else(|| gone(key))
        };
        let target = |key: &Name| {
            interface.targets.iter().find(|port| port.key == *key).cloned().ok_or_else(|| gone(key))
        };
        Ok(Interface {
            outputs: self.outputs.iter().map(output).collect::<Result<Vec<Port>>>()?,
            targets: self.targets.iter().map(target).collect::<Result<Vec<Target>>>()?,
            ..interface.clone()
        })
    }
}

/// A run of calls from a fresh start, with what the original gave.
pub(super) struct Draw {
    /// Seeds the random ops.
    salt: u32,
    pub(super) calls: Vec<Vec<Tensor>>,
    pub(super) results: Vec<Vec<Tensor>>,
}

/// How a graph departs from the original.
#[derive(Clone)]
pub(super) enum Fault {
    Differs { output: Name, call: usize, gap: Gap },
    Fails(Diagnostic),
}

pub(super) struct Reference<'a> {
    pub(super) inputs: &'a Inputs,
    pub(super) request: Request,
    pub(super) draws: Vec<Draw>,
    pub(super) omissions: Vec<Omission>,
}

impl<'a> Reference<'a> {
    /// Runs as much of the original as the judge can.
    pub(super) fn record(
        original: &Module,
        inputs: &'a Inputs,
        judge: &Judge,
        options: &VerifyOptions,
    ) -> Result<Reference<'a>> {
        let interface = original.main.interface();
        let outputs = interface.outputs.iter().map(|port| port.key.clone()).collect();
        let targets = interface.targets.iter().map(|target| target.key.clone()).collect();
        let mut reference = Reference {
            inputs,
            request: Request { outputs, targets },
            draws: Vec::new(),
            omissions: Vec::new(),
        };
        for port in interface.outputs.iter().filter(|port| original.main.ty(port.value).dtype.is_handle()) {
            reference.omit(&port.key, "it is a handle, which has no value to compare".into());
        }
        let mut drawn = reference.draw(original, &reference.request, judge, options, options.draws.get())?;
        let Request { outputs, targets } = reference.request.clone();
        if drawn.is_err() && (2..=MAX_TRIED_ALONE).contains(&(outputs.len() + targets.len())) {
            let outputs =
                outputs.iter().map(|key| (key, Request { outputs: vec![key.clone()], targets: Vec::new() }));
            let targets =
                targets.iter().map(|key| (key, Request { targets: vec![key.clone()], outputs: Vec::new() }));
            for (key, alone) in outputs.chain(targets) {
                if let Err(error) = reference.draw(original, &alone, judge, options, 1)? {
                    reference.omit(key, unrunnable("the original", &error));
                }
            }
            if !reference.request.outputs.is_empty() {
                drawn = reference.draw(original, &reference.request, judge, options, options.draws.get())?;
            }
        }
        match drawn {
            Ok(draws) => reference.draws = draws,
            Err(error) => reference.omit_all(&unrunnable("the original", &error)),
        }
        Ok(reference)
    }

    /// Up to `wanted` draws that the original accepts, or else the error of the first.
    fn draw(
        &self,
        original: &Module,
        request: &Request,
        judge: &Judge,
        options: &VerifyOptions,
        wanted: usize,
    ) -> Result<Result<Vec<Draw>>> {
        let needed = original.main.needed_by_call();
        let has_state = original.main.nodes().filter(|(id, _)| needed[id.index()]).any(|(_, node)| {
            let effects = effects(original, node);
            effects.writes || effects.random
        });
        let (call_count, styles) = (if has_state { STATEFUL_CALLS } else { 1 }, self.inputs.styles());
        let (mut draws, mut first_error, mut refused) = (Vec::<Draw>::new(), None, vec![false; styles]);
        let tries = if styles == 1 { 1 } else { styles * wanted };
        let is_telling = |draw: &Draw| !draw.results.iter().flatten().any(is_blank);
        for draw in 0..tries {
            // A draw that gives NaN is kept, but another is tried in its place.
            let telling = draws.iter().filter(|draw| is_telling(draw)).count();
            if telling == wanted || draws.len() >= wanted.max(styles) {
                break;
            }
            if refused[draw % styles] {
                continue;
            }
            let salt = options.seed.wrapping_add(draw as u32);
            let outcome =
                match (0..call_count).map(|call| self.inputs.draw(options.seed, draw, call)).collect() {
                    Ok(calls) => {
                        let draw = Draw { salt, calls, results: Vec::new() };
                        self.run(original, request.bind(&original.main)?, &draw, judge)?
                            .map(|results| Draw { results, ..draw })
                    }
                    Err(error) => Err(error),
                };
            match outcome {
                Ok(draw) => draws.push(draw),
                Err(error) => (refused[draw % styles], first_error) = (true, first_error.or(Some(error))),
            }
        }
        Ok(first_error.filter(|_| draws.is_empty()).map_or(Ok(draws), Err))
    }

    /// Runs a version of the graph on a draw's inputs, with the outputs and targets of `interface`.
    pub(super) fn run(
        &self,
        module: &Module,
        interface: Interface,
        draw: &Draw,
        judge: &Judge,
    ) -> Result<Result<Vec<Vec<Tensor>>>> {
        let (positions, inputs): (Vec<_>, Vec<_>) = self.inputs.places(&module.main).into_iter().unzip();
        let pick = |call: &Vec<Tensor>| positions.iter().map(|&position| call[position].clone()).collect();
        let states = State::all(&module.main, &inputs);
        let mut module = module.clone();
        module.saved.get_or_insert_with(|| Arc::new(MadeUpWeights));
        module.main.set_interface(Interface { inputs, ..interface });
        if let Err(error) = seed_random_ops(&mut module, draw.salt) {
            return Ok(Err(error));
        }
        state::run(judge, module, &states, draw.calls.iter().map(pick).collect())
    }

    /// The first way in which a graph departs from the original on one draw.
    pub(super) fn fault(
        &self,
        module: &Module,
        draw: &Draw,
        judge: &Judge,
        tolerance: Tolerance,
    ) -> Result<Option<Fault>> {
        let results = match self.request.bind(&module.main) {
            Ok(interface) => self.run(module, interface, draw, judge)?,
            Err(error) => Err(error),
        };
        let results = match results {
            Ok(results) => results,
            Err(error) => return Ok(Some(Fault::Fails(error))),
        };
        Ok(draw.results.iter().zip(&results).enumerate().find_map(|(call, (before, after))| {
            self.request.outputs.iter().zip(before.iter().zip(after)).find_map(|(output, (before, after))| {
                Some(Fault::Differs { output: output.clone(), call, gap: tolerance.gap(before, after)? })
            })
        }))
    }

    /// Leaves out the outputs that need an op of `result` that the interpreter lacks.
    pub(super) fn omit_beyond_interpreter(&mut self, result: &Module) -> Result<()> {
        for key in self.request.outputs.clone().into_iter().chain(self.request.targets.clone()) {
            let mut alone = self.request.clone();
            alone.outputs.retain(|other| *other == key);
            alone.targets.retain(|other| *other == key);
            let (Ok(interface), Some(draw)) = (alone.bind(&result.main), self.draws.first()) else {
                continue;
            };
            match self.run(result, interface, draw, &Judge::Interpreter)? {
                Err(error) if error.code() == regraft_ops::Interpreter::CANNOT_RUN => {
                    self.omit(&key, unrunnable("the result", &error));
                }
                _ => {}
            }
        }
        Ok(())
    }

    /// Leaves out the outputs whose agreement shows nothing.
    pub(super) fn omit_blank(&mut self) {
        for (at, key) in self.request.outputs.clone().iter().enumerate().rev() {
            if self.draws.iter().flat_map(|draw| &draw.results).all(|results| is_blank(&results[at])) {
                self.omit(key, "it was empty or all NaN in every call".into());
            }
        }
    }

    fn omit_all(&mut self, reason: &str) {
        let Request { outputs, targets } = self.request.clone();
        outputs.iter().chain(&targets).for_each(|key| self.omit(key, reason.into()));
    }

    fn omit(&mut self, key: &Name, reason: String) {
        while let Some(at) = self.request.outputs.iter().position(|other| other == key) {
            self.request.outputs.remove(at);
            self.draws
                .iter_mut()
                .flat_map(|draw| &mut draw.results)
                .for_each(|results| drop(results.remove(at)));
        }
        self.request.targets.retain(|other| other != key);
        self.omissions.push(Omission { output: key.to_string(), reason });
    }
}

/// An error on one line.
pub(super) fn brief(error: &Diagnostic) -> String {
    let node = error.node().map(|node| format!(" at `{node}`")).unwrap_or_default();
    format!("{}{node}", error.message())
}

pub(super) fn unrunnable(graph: &str, error: &Diagnostic) -> String {
    format!("{graph} does not run: {}", brief(error))
}
