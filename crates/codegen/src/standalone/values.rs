//! The numbers that depend on a run's sizes, as C that notices overflow.

use regraft_tensor::{Atom, Size, Symbol};
use rustc_hash::FxHashMap;

/// Each distinct number has a position, by which the tables name it.
pub(super) struct Values {
    /// In the order that the caller gives them.
    sizes: Vec<Symbol>,
    positions: FxHashMap<String, usize>,
    /// By position.
    expressions: Vec<String>,
    /// Whether one needs a symbol that the caller does not give.
    pub(super) is_undecided: bool,
}

impl Values {
    pub(super) fn new(sizes: Vec<Symbol>) -> Values {
        Values { sizes, positions: FxHashMap::default(), expressions: Vec::new(), is_undecided: false }
    }

    /// Which of the caller's sizes a symbol is.
    pub(super) fn given(&self, symbol: Symbol) -> Option<usize> {
        self.sizes.iter().position(|&other| other == symbol)
    }

    pub(super) fn size(&mut self, size: &Size) -> usize {
        let expression = self.expression(size);
        self.intern(expression)
    }

    /// The size, or zero if it is negative. It is not simplified, since bounds take no account of overflow.
    pub(super) fn amount(&mut self, size: &Size) -> usize {
        let expression = match size.known() {
            Some(known) => known.max(0).to_string(),
            None => format!("checked_max({}, 0)", self.operand(size)),
        };
        self.intern(expression)
    }

    /// The bytes of an array. They are invalid if it has a negative size, or more bytes than any machine.
    pub(super) fn bytes<'a>(
        &mut self,
        element_bytes: usize,
        dims: impl IntoIterator<Item = &'a Size>,
    ) -> usize {
        let (mut fixed, mut open) = (Some(element_bytes as i64), Vec::new());
        for size in dims {
            match size.known() {
                Some(known) => {
                    fixed = fixed.filter(|_| known >= 0).and_then(|bytes| bytes.checked_mul(known))
                }
                None => open.push(self.operand(size)),
            }
        }
        let expression = match fixed {
            None => "INVALID".into(),
            Some(small @ ..=0x7fff_ffff) if open.is_empty() => small.to_string(),
            Some(large) if open.is_empty() => format!("checked_extend({large}, 1)"),
            Some(fixed) => {
                open.iter().fold(fixed.to_string(), |bytes, size| format!("checked_extend({bytes}, {size})"))
            }
        };
        self.intern(expression)
    }

    /// Zero if the size lies between `-most - 1` and `most`, and else invalid.
    pub(super) fn fits(&mut self, size: &Size, most: i64) -> usize {
        let expression = match size.known() {
            Some(known) if (-most - 1..=most).contains(&known) => "0".into(),
            _ => format!("checked_fits({}, {most})", self.operand(size)),
        };
        self.intern(expression)
    }

    /// Whether a value is a literal that is not negative.
    pub(super) fn is_surely_valid(&self, position: usize) -> bool {
        self.expressions[position].bytes().all(|byte| byte.is_ascii_digit())
    }

    /// `VALUE_COUNT`, and the function `evaluate`.
    pub(super) fn print(&self) -> String {
        let assign = |(position, expression)| format!("  values[{position}] = {expression};\n");
        let assignments: String = self.expressions.iter().enumerate().map(assign).collect();
        let count = self.expressions.len().max(1);
        format!(
            "enum {{ VALUE_COUNT = {count} }};\n\n\
             static __attribute__((noinline)) void evaluate(const i64 *sizes, i64 *values) {{\n{assignments}}}\n"
        )
    }

    fn intern(&mut self, expression: String) -> usize {
        let next = self.positions.len();
        *self.positions.entry(expression).or_insert_with_key(|expression| {
            self.expressions.push(expression.clone());
            next
        })
    }

    /// A literal, or the value that holds the size.
    fn operand(&mut self, size: &Size) -> String {
        size.known().map_or_else(|| format!("values[{}]", self.size(size)), literal)
    }

    fn expression(&mut self, size: &Size) -> String {
        let combine = |name: &str, parts: Vec<String>| {
            parts.into_iter().reduce(|a, b| format!("checked_{name}({a}, {b})")).unwrap_or_else(|| "0".into())
        };
        let (terms, constant) = size.parts();
        let mut summands = Vec::new();
        for term in terms {
            let mut factors: Vec<_> = term.factors.iter().map(|atom| self.atom(atom)).collect();
            factors.extend((term.coefficient != 1).then(|| literal(term.coefficient)));
            summands.push(combine("mul", factors));
        }
        summands.extend((constant != 0).then(|| literal(constant)));
        combine("add", summands)
    }

    fn atom(&mut self, atom: &Atom) -> String {
        let (name, a, b) = match atom {
            Atom::Symbol(symbol) => {
                let given = self.given(*symbol);
                self.is_undecided |= given.is_none();
                return given.map_or_else(|| "INVALID".into(), |index| format!("sizes[{index}]"));
            }
            Atom::FloorDiv(a, b) => ("div", a, b),
            Atom::Min(a, b) => ("min", a, b),
            Atom::Max(a, b) => ("max", a, b),
            Atom::Broadcast(a, b) => ("broadcast", a, b),
        };
        let expression = format!("checked_{name}({}, {})", self.operand(a), self.operand(b));
        format!("values[{}]", self.intern(expression))
    }
}

fn literal(value: i64) -> String {
    if value == i64::MIN { "INVALID".into() } else { value.to_string() }
}
