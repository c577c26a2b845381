//! TensorArrays of a fixed size.
//!
//! An element may be written once, and in most arrays read once. The program counts the uses, and checks the counts
//! when the array's life ends, which keeps that work out of the loops.

use regraft_ir::Node;
use regraft_prim::{BinaryOp, Builder, Comparison, Origin, ReduceOp, UnaryOp, Value};
use regraft_tensor::{DType, Shape, Tensor};

use super::item::{Item, setting};
use super::refusal::{Attempt, refuse};
use super::rows::{Rows, is_positive, ranked, size_in, zeros};
use super::walk::Scope;

#[derive(Clone)]
pub(super) struct Array {
    pub(super) rows: Rows,
    clears_after_read: bool,
    /// Whether the first write settles the element shape.
    has_identical_shapes: bool,
    /// By element, how often it was written. To read one that was not is to write zeros.
    writes: Value,
    /// By element, how often a read cleared it.
    clears: Value,
}

pub(super) fn lower(scope: &mut Scope, origin: Origin, node: &Node, operands: &[Item]) -> Attempt<Vec<Item>> {
    let (b, tensor) = (&mut scope.builder, |index: usize| operands[index].tensor());
    let op = node.op.trim_end_matches("V2").trim_end_matches("V3");
    if op == "TensorArray" {
        scope.arrays.insert(origin, Array::new(b, node, tensor(0)?)?);
        return Ok(vec![Item::Handle(origin), Item::Tensor(b.constant(Tensor::scalar(0f32)))]);
    }
    let array = match &operands[0] {
        Item::Handle(origin) if let Some(array) = scope.arrays.get_mut(origin) => array,
        Item::Refused(refusal) => return Err(refusal.clone()),
        _ => return refuse("the run decides which array it takes"),
    };
    setting(node, "dtype").map_or(Ok(()), |dtype| array.rows.require_dtype(dtype))?;
    let result = match op {
        "TensorArraySize" => b.sizes(DType::I32, &[], std::slice::from_ref(&array.rows.length))?,
        "TensorArrayRead" => array.read(b, ranked(b, tensor(1)?, 0)?, &Shape::UNKNOWN)?,
        "TensorArrayGather" => {
            let (indices, stated) = (ranked(b, tensor(1)?, 1)?, setting::<Shape>(node, "element_shape")?);
            if stated.to_known().is_none() {
                let any = is_positive(b, &b.ty(indices).count())?;
                b.check(any, any, "no element is taken, and the elements' shape is too vague")?;
            }
            array.read(b, indices, &stated)?
        }
        "TensorArrayWrite" | "TensorArrayScatter" => {
            let indices = ranked(b, tensor(1)?, usize::from(op == "TensorArrayScatter"))?;
            array.rows.write(b, indices, tensor(2)?)?;
            array.writes = array.counted(b, array.writes, indices, None)?;
            return Ok(vec![operands[3].clone()]);
        }
        _ => return refuse("there is no native kernel for this op"),
    };
    Ok(vec![Item::Tensor(result)])
}

/// Ends the life of the scope's arrays.
pub(super) fn check_uses(scope: &mut Scope) -> Attempt<()> {
    let b = &mut scope.builder;
    for (origin, array) in std::mem::take(&mut scope.arrays) {
        b.set_origin(origin);
        let (most, one) = (b.binary(BinaryOp::Max, array.writes, array.clears)?, b.scalar(DType::I64, 1.0)?);
        let once = b.compare(Comparison::LessEqual, most, one)?;
        b.check(once, once, "an element of the array was written twice, or read after it was cleared")?;
    }
    Ok(())
}

impl Array {
    fn new(b: &mut Builder, node: &Node, size: Value) -> Attempt<Array> {
        if setting(node, "dynamic_size")? {
            return refuse("only arrays of a fixed size are compiled");
        }
        let rows = Rows::new(b, setting(node, "dtype")?, size_in(b, size)?, setting(node, "element_shape")?)?;
        let never = zeros(b, DType::I64, std::slice::from_ref(&rows.length))?;
        Ok(Array {
            rows,
            clears_after_read: setting(node, "clear_after_read")?,
            has_identical_shapes: node.op == "TensorArrayV3" && setting(node, "identical_element_shapes")?,
            writes: never,
            clears: never,
        })
    }

    pub(super) fn values_mut(&mut self) -> Vec<&mut Value> {
        self.rows.values_mut().into_iter().chain([&mut self.writes, &mut self.clears]).collect()
    }

    fn read(&mut self, b: &mut Builder, indices: Value, stated: &Shape) -> Attempt<Value> {
        if !self.rows.is_full {
            let writes = match self.rows.spans(b, indices) {
                true => self.writes,
                false => b.gather(self.writes, indices, 0, 0)?,
            };
            let mut has_shape = b.convert(writes, DType::Bool)?;
            let is_blank = b.unary(UnaryOp::Not, has_shape)?;
            if self.rows.whole_shape(stated).is_none() {
                if self.has_identical_shapes {
                    has_shape = b.binary(BinaryOp::Or, has_shape, self.rows.is_started)?;
                }
                b.check(has_shape, has_shape, "an element was never written, and its shape is too vague")?;
            }
            let zeroed = b.convert(is_blank, DType::I64)?;
            self.writes = self.counted(b, self.writes, indices, Some(zeroed))?;
        }
        if self.clears_after_read {
            self.clears = self.counted(b, self.clears, indices, None)?;
        }
        self.rows.read(b, indices, stated)
    }

    /// `counts` with `amounts`, or else ones, added at the indices.
    fn counted(
        &self,
        b: &mut Builder,
        counts: Value,
        indices: Value,
        amounts: Option<Value>,
    ) -> Attempt<Value> {
        let amounts = amounts.map_or_else(|| b.scalar(DType::I64, 1.0), Ok)?;
        if self.rows.spans(b, indices) {
            return Ok(b.binary(BinaryOp::Add, counts, amounts)?);
        }
        let count = [b.ty(indices).count()];
        let (indices, amounts) = (b.reshape(indices, &count)?, b.broadcast(amounts, &count)?);
        Ok(b.scatter(Some(ReduceOp::Sum), counts, indices, amounts)?)
    }
}
