//! Steps with loops, and with the branches of TensorFlow 1.

use regraft_tensor::{DType, Tensor};

use super::writer::{Mode, Scope, Val, Writer, names};

impl Writer {
    pub(super) fn switch(&mut self, x: &Val) -> Option<Val> {
        let (passed, truth) = (self.passed(x)?, self.chance(50));
        let predicate = self.predicate(truth)?;
        let entering: Vec<_> = [predicate.clone()].into_iter().chain(passed).collect();
        let switch = |value: &Val| self.line(format!("Switch({}, {})", value.name, predicate.name));
        let switches: Vec<_> = entering.iter().map(switch).collect();
        let sides = [0, 1].map(|port| {
            self.within(Scope::default(), |writer| {
                for (value, switch) in entering.iter().zip(&switches) {
                    let inside = writer.known(format!("Identity({switch}:{port})"), value);
                    writer.scope.values.push(inside);
                }
                writer.scope.pivot = Some(writer.scope.values[0].name.clone());
                writer.taken_if(port == usize::from(truth), |writer| writer.block(x.dtype()))
            })
        });
        let [no, yes] = sides;
        let (sides, is_swapped) = ([no?, yes?], self.chance(30));
        let [first, second] = [is_swapped, !is_swapped].map(|side| &sides[usize::from(side)].name);
        let merge = self.line(format!("Merge({first}, {second})"));
        if self.chance(15) {
            self.scope
                .values
                .push(Val::exact(format!("{merge}:1"), Tensor::scalar(i32::from(truth != is_swapped))));
        }
        let result = sides[usize::from(truth)].named(merge);
        Some(if self.chance(50) { self.known(format!("Identity({})", result.name), &result) } else { result })
    }

    /// Writes a loop's body once for each trip, from the same draws. As long as the text comes out the same, it is
    /// sound for that trip's values too. Returns how many trips that allows, and the state after them.
    fn trips(
        &mut self,
        first: &[Val],
        mut body: impl FnMut(&mut Writer, &[Val]) -> Option<Vec<Val>>,
    ) -> Option<(i32, Vec<Val>)> {
        let (wanted, start) = (self.pick(&[0, 1, 2, 2, 3, 3]), self.clone());
        let mode = Mode { is_in_loop: true, is_dead: self.mode.is_dead || wanted == 0, ..self.mode };
        let mut body =
            |writer: &mut Writer, state: &[Val]| writer.in_mode(mode, |writer| body(writer, state));
        let mut state = body(self, first)?;
        if wanted == 0 {
            return Some((0, first.into()));
        }
        let text = self.sample.to_string();
        for trip in 1..wanted {
            let mut again = start.clone();
            match body(&mut again, &state) {
                Some(next) if again.sample.to_string() == text => state = next,
                _ => return Some((trip, state)),
            }
        }
        Some((wanted, state))
    }

    fn counter(&mut self) -> Val {
        if self.chance(40) { self.input(Tensor::scalar(0)) } else { self.constant(Tensor::scalar(0)) }
    }

    /// The next state, where the first value counts the trips. Some values stay as they are, and `fixed` is
    /// one that is the same in every trip.
    fn next_state(&mut self, state: &[Val], fixed: &Val) -> Option<Vec<Val>> {
        self.scope.values.extend_from_slice(state);
        (0..self.below(3)).for_each(|_| self.advance());
        let one = self.constant(Tensor::scalar(1));
        let mut next = vec![self.op("AddV2", &[&state[0], &one], "")?];
        for value in &state[1..] {
            let fits = |other: &Val| (other.dtype(), other.dims()) == (value.dtype(), value.dims());
            let changed = match self.below(6) {
                _ if value.name == fixed.name => None,
                _ if fits(fixed) && self.chance(60) => self.attempt(|writer| {
                    let invariant = writer.invariant(fixed)?;
                    writer.mix(value, &invariant).filter(fits)
                }),
                0 | 1 => None,
                2 | 3 => self.existing(fits),
                _ => self.attempt(|writer| {
                    let other = writer
                        .existing(|other| other.dtype() == value.dtype() && other.name != value.name)?;
                    writer.mix(value, &other).filter(fits)
                }),
            };
            next.push(changed.unwrap_or_else(|| value.clone()));
        }
        Some(next)
    }

    fn invariant(&mut self, fixed: &Val) -> Option<Val> {
        match self.below(4) {
            0 | 1 if self.mode.is_dead => self.trap(fixed),
            0 | 1 => self.step_from(fixed),
            2 => self.unary(fixed),
            _ => self.mix(fixed, fixed),
        }
    }

    fn mix(&mut self, x: &Val, y: &Val) -> Option<Val> {
        match x.dtype() {
            DType::String => None,
            DType::Bool => self.op("NotEqual", &[x, y], ""),
            _ => self.op(self.word("AddV2 Sub Mul"), &[x, y], ""),
        }
    }

    /// Something of a state that grows or draws random numbers, neither of which may be done only once.
    fn restless(&mut self, state: &str, grows: bool) -> String {
        if grows {
            let axis = self.constant(Tensor::scalar(0));
            return self.line(format!("ConcatV2({state}, {state}, {})", axis.name));
        }
        let shape = self.constant(Tensor::vector([2]));
        let noise = self.line(format!("RandomUniform({}) {{dtype = f32, seed = 3, seed2 = 4}}", shape.name));
        self.line(format!("AddV2({state}, {noise})"))
    }

    pub(super) fn functional_loop(&mut self, x: &Val) -> Option<Val> {
        let mut first = self.passed(x)?;
        first.splice(..0, [self.counter(), self.like(x.dtype(), x.dims())]);
        let (count, grows) = (first.len(), self.chance(50));
        let is_restless = self.scope.depth == 0 && self.chance(25);
        if is_restless {
            first.push(self.constant(Tensor::vector([1f32, 2.0])));
        }
        let (trips, last) = self.trips(&first, |writer, state| {
            let (_, next) = writer.function(state, |writer, state| {
                let mut next = writer.next_state(&state[..count], &state[1])?;
                next.extend(state.get(count).map(|extra| extra.named(writer.restless(&extra.name, grows))));
                Some(next)
            })?;
            Some(next)
        })?;
        let bodies = self.sample.functions.len() - 1;
        let (condition, _) = self.function(&first, |writer, state| {
            Some(vec![writer.op("Less", &[&state[0], &Tensor::scalar(trips)], "")?])
        })?;
        if is_restless {
            // Its size is not the same in each trip.
            for (_, text) in &mut self.sample.functions[bodies..] {
                *text = text.replace(&format!("%a{count}: f32[2]"), &format!("%a{count}: f32"));
            }
        }
        let shape = |(at, value): (usize, &Val)| match at == count {
            true => "shape[?]".into(),
            false => format!("shape{}", self.declared(value.dims())),
        };
        let shapes = first.iter().enumerate().map(shape).collect::<Vec<_>>().join(", ");
        let op = self.form_of("While", "StatelessWhile");
        let attrs = format!(
            "cond = {condition}, body = {}, output_shapes = [{shapes}]",
            self.sample.functions[bodies].0
        );
        let node = self.line(format!("{op}({}) {{{attrs}}}", names(&first)));
        if is_restless {
            self.fetch_unseen(format!("{node}:{count}"));
        }
        self.take_results(&node, &last[..count])
    }

    pub(super) fn frame(&mut self, x: &Val) -> Option<Val> {
        let mut first = self.passed(x)?;
        let mut invariants: Vec<_> = (0..self.below(2)).map(|_| self.operand()).collect();
        invariants.push(self.like(x.dtype(), x.dims()));
        first.insert(0, self.counter());
        let (count, is_restless) = (first.len(), self.scope.depth == 0 && self.chance(20));
        if is_restless {
            first.push(self.constant(Tensor::vector([1f32, 2.0])));
        }
        let frame = format!("loop{}_{}", self.sample.functions.len(), self.sample.lines.len());
        let enter = |value: &Val, is_constant: bool| {
            format!("Enter({}) {{frame_name = {frame:?}, is_constant = {is_constant}}}", value.name)
        };
        let mut merges = Vec::new();
        for (at, value) in first.iter().enumerate() {
            let entered = self.line(enter(value, false));
            merges.push(self.line(format!("Merge({entered}, %{frame}/{at}) : {}, i32[]", value.dtype())));
        }
        let (bound, limit) = (self.sample.lines.len(), self.line(String::new()));
        let less = self.line(format!("Less({}, {limit})", merges[0]));
        let condition = self.line(format!("LoopCond({less})"));
        let switches: Vec<_> =
            merges.iter().map(|merge| self.line(format!("Switch({merge}, {condition})"))).collect();

        let (trips, last) = self.trips(&first, |writer, state| {
            writer.within(Scope::default(), |writer| {
                let inside = |(value, switch)| writer.known(format!("Identity({switch}:1)"), value);
                let state: Vec<_> = state.iter().zip(&switches).map(inside).collect();
                let pivot = state[0].name.clone();
                for value in &invariants {
                    let entered = writer.line(enter(value, true));
                    let inside = writer.known(format!("Identity({entered}) after({pivot})"), value);
                    writer.scope.values.push(inside);
                }
                writer.scope.pivot = Some(pivot);
                let fixed = writer.scope.values.last()?.clone();
                let mut next = writer.next_state(&state[..count], &fixed)?;
                next.extend(state.get(count).map(|extra| extra.named(writer.restless(&extra.name, false))));
                for (at, value) in next.iter().enumerate() {
                    writer.line(format!("NextIteration({}) : {}", value.name, value.dtype()));
                    writer.sample.lines.last_mut()?.name = format!("%{frame}/{at}");
                }
                Some(next)
            })
        })?;
        self.sample.lines[bound].definition =
            format!("Const after({}) {{value = {trips}}} : i32[]", merges[0]);
        let mut exits: Vec<_> = last
            .iter()
            .zip(&switches)
            .map(|(value, switch)| self.known(format!("Exit({switch})"), value))
            .collect();
        if is_restless {
            self.sample.lines.last_mut()?.value = None;
            self.fetch_unseen(exits.pop()?.name);
        }
        let result = exits.pop();
        exits.retain(|_| self.chance(40));
        self.scope.values.extend(exits);
        result
    }
}
