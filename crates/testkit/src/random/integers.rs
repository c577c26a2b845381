//! Random integer arithmetic, at and around the ends of each type.

use proptest::collection::vec;
use proptest::prelude::*;
use regraft_tensor::DType;

const TYPES: [DType; 5] = [DType::I32, DType::I64, DType::I16, DType::I8, DType::U8];
const UNARY: [&str; 5] = ["Identity", "Neg", "Abs", "Square", "Sign"];
const BINARY: [&str; 6] = ["Add", "Sub", "Mul", "Minimum", "Maximum", "BitwiseAnd"];
const DIVISIONS: [&str; 4] = ["FloorDiv", "FloorMod", "TruncateDiv", "TruncateMod"];
const REDUCTIONS: [&str; 3] = ["Sum", "Max", "Min"];

/// What to do, and numbers that choose ops, operands and constants.
type Step = (u8, [usize; 4]);

/// Like [`fixtures`](super::fixtures), of vectors of three integers: arithmetic that wraps, casts, sizes and indices.
pub fn integer_fixtures() -> impl Strategy<Value = String> {
    vec((0..12u8, prop::array::uniform4(0..60usize)), 1..12).prop_map(|steps| {
        let values = vec![("%a".into(), DType::I32), ("%b".into(), DType::U8)];
        let mut writer = Writer { text: String::new(), count: 0, values };
        for step in steps {
            let value = writer.step(step);
            writer.values.push(value);
        }
        let outputs: Vec<_> = writer.values[2..].iter().map(|(name, _)| name.as_str()).collect();
        format!(
            "graph(%a: i32[3], %b: u8[3], %m: f32[?, 5]) {{\n{}  fetch {}\n}}\n",
            writer.text,
            outputs.join(", ")
        )
    })
}

struct Writer {
    text: String,
    count: usize,
    values: Vec<(String, DType)>,
}

fn pick<T: Clone>(items: &[T], number: usize) -> T {
    items[number % items.len()].clone()
}

impl Writer {
    fn step(&mut self, (kind, [op, a, b, c]): Step) -> (String, DType) {
        let (x, dtype) = self.values[self.values.len() - 1 - a % self.values.len().min(4)].clone();
        // TensorFlow has most kernels for these two types only.
        let wide = pick(&TYPES[..2], b);
        let (x, dtype) = if TYPES[..2].contains(&dtype) { (x, dtype) } else { (self.cast(&x, wide), wide) };
        let (least, most) = dtype.integer_range().expect("it is an integer type");
        let numbers = [0, 1, -1, 3, 100, -128, 255, 256, 40_000, most - 1, most, least];
        let value = match kind {
            0 => return (self.cast(&x, pick(&TYPES, op)), pick(&TYPES, op)),
            1 => self.constant([op, b, c].map(|number| pick(&numbers, number)), dtype),
            2 | 3 => self.node(format!("{}({x})", pick(&UNARY, op))),
            4 | 5 => {
                let y = self.constant([b, b, c].map(|number| pick(&numbers, number)), dtype);
                self.node(format!("{}({x}, {y})", pick(&BINARY, op)))
            }
            6 => {
                let y = self.cast(&pick(&self.values, b).0, dtype);
                self.node(format!("{}({x}, {y})", pick(&BINARY, op)))
            }
            7 | 8 => {
                let y = self.constant([b, b, c].map(|number| pick(&[1, 2, 7, 256, -3, most], number)), dtype);
                self.node(format!("{}({x}, {y})", pick(&DIVISIONS, op)))
            }
            9 => {
                let axis = self.node("Const {value = 0} : i32[]".into());
                let scalar = self.node(format!("{}({x}, {axis})", pick(&REDUCTIONS, op)));
                self.node(format!("Pack({scalar}, {scalar}, {scalar})"))
            }
            10 => {
                let y = self.constant([op, b, c].map(|number| pick(&numbers, number)), dtype);
                let is_less = self.node(format!("Less({x}, {y})"));
                self.node(format!("Select({is_less}, {y}, {x})"))
            }
            _ => {
                let axis = self.node("Const {value = 0} : i32[]".into());
                let shape = self.node(format!("Shape(%m) {{out_type = {dtype}}}"));
                let index = self.node(format!("ArgMax({x}, {axis}) {{output_type = {dtype}}}"));
                let index = self.node(format!("Pack({index})"));
                self.node(format!("ConcatV2({shape}, {index}, {axis})"))
            }
        };
        (value, dtype)
    }

    fn node(&mut self, definition: String) -> String {
        self.count += 1;
        self.text += &format!("  %n{} = {definition}\n", self.count);
        format!("%n{}", self.count)
    }

    fn constant(&mut self, elements: [i128; 3], dtype: DType) -> String {
        self.node(format!("Const {{value = {elements:?}}} : {dtype}[3]"))
    }

    fn cast(&mut self, value: &str, dtype: DType) -> String {
        self.node(format!("Cast({value}) {{DstT = {dtype}}}"))
    }
}
