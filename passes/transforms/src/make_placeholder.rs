use regraft_pass::prelude::*;

use crate::code;

/// Turns an input into a `Placeholder` of a given type and shape, so that `dce` can remove what computed it.
///
/// `dce` does this by itself, but not for a `PlaceholderWithDefault`, a reference variable or the result of a custom op.
#[derive(Default, Deserialize, Describe)]
#[serde(default)]
struct MakePlaceholder {
    /// One of the model's inputs. Without it nothing changes.
    input: Option<String>,
    /// Its element type, in case the graph does not tell, such as `int32`. The default is what its users take.
    r#type: Option<String>,
    /// Its sizes, with -1 for one that is open. The default is any shape.
    shape: Option<Vec<i64>>,
}

inventory::submit! { PassInfo::module::<MakePlaceholder>("make-placeholder") }

impl Pass for MakePlaceholder {
    fn run(&self, cx: &mut Context<'_>) -> Result<()> {
        let Some(name) = &self.input else {
            cx.notice("nothing changes without the option `input`");
            return Ok(());
        };
        let graph = &cx.module().main;
        let refusal = |why: &str| {
            Diagnostic::new(code::CANNOT_CUT, format!("cannot make `{name}` a placeholder: {why}"))
                .at_node(name)
        };
        let value = graph.resolve(name)?;
        if !graph.is_fed(value) {
            return Err(refusal("it is not an input").help("name it in --inputs"));
        }
        let stated = self.r#type.as_deref().map(|text| {
            DType::from_name(text).ok_or_else(|| {
                refusal(&format!("`{text}` is no type")).help("write it as `float`, `int32` or `quint8`")
            })
        });
        let stated = stated.transpose()?;
        let dtype = element_type(graph, value).or(stated);
        let dtype =
            dtype.ok_or_else(|| refusal("its type is not known").help("give it with the option `type`"))?;
        if let Some(stated) = stated.filter(|&stated| stated != dtype) {
            cx.notice(format!("`{name}` stays {dtype}, since the graph would not load with {stated} there"));
        }
        let size = |&size: &i64| usize::try_from(size).ok().map(Size::from);
        let shape = self.shape.as_ref().map_or(Shape::UNKNOWN, |sizes| Shape::new(sizes.iter().map(size)));
        let change =
            cx.edit(None, |editor| editor.rewrite(value.node, |patch| cut(value, dtype, shape, patch)))?;
        if change.is_none() && cx.module().main[value.node].op != "Placeholder" {
            cx.notice(format!(
                "`{name}` stays as it is, since a placeholder would not serve all of its node's users"
            ));
        }
        Ok(())
    }
}

fn element_type(graph: &Graph, value: Value) -> Option<DType> {
    let taken = graph.users(value).filter_map(|user| {
        let node = &graph[user];
        let types = ops::signature(&node.op)?.operand_types(&node.attrs).ok()?;
        Some(types.get(node.operands.iter().position(|&operand| operand == value)?)?.0)
    });
    [graph.ty(value).dtype].into_iter().chain(taken).find(|&dtype| dtype != DType::Unknown)
}

fn cut(value: Value, dtype: DType, shape: Shape, patch: &mut Patch<'_>) -> Outcome {
    let (graph, old) = (patch.graph(), patch.root_node());
    let is_updated = |user: NodeId| {
        let types = ops::signature(&graph[user].op).and_then(|op| op.operand_types(&graph[user].attrs).ok());
        types
            .is_some_and(|types| types.iter().zip(&graph[user].operands).any(|(ty, &it)| ty.1 && it == value))
    };
    let is_alone =
        value.port == 0 && !(1..old.results.len()).any(|port| graph.is_used(value.node.result(port)));
    (is_alone && !graph.users(value).any(is_updated))
        .or_skip("a placeholder would not serve all of its users")?;
    let node =
        ops::Placeholder { dtype, shape: shape.clone() }.into_node().with_results([Type::new(dtype, shape)]);
    let node = Node { name: old.name.clone(), device: old.device.clone(), ..node };
    if (&node.op, &node.attrs) != (&old.op, &old.attrs) {
        patch.order_by_hand();
        *patch.node_mut(value.node) = node;
    }
    Ok(())
}
