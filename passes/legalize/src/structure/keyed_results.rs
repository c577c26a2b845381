//! An output that callers know by a signature's key need not stay a result of the node that gave it.

use regraft_pass::prelude::*;

use crate::blockers::Judge;

/// Moves such outputs, where they are later results of an illegal node, to `Identity` nodes of their own.
/// Rules may then replace that node with several.
pub(crate) fn detach(cx: &mut Context<'_>, judge: Judge) -> Result<()> {
    let mut interface = cx.module().main.interface().clone();
    cx.edit(None, |editor| {
        for ir::Port { key, value } in interface.outputs.iter_mut().filter(|port| port.value.port > 0) {
            let graph = editor.graph();
            let is_keyed = graph.resolve(key).ok() != Some(*value) && !graph.is_fed(*value);
            if is_keyed
                && !judge.causes(graph, value.node).is_empty()
                && graph.ty(*value).dtype != DType::Unknown
            {
                let change = editor.rewrite(value.node, |patch| {
                    patch.build(ops::Identity { input: *value });
                    Ok(())
                })?;
                *value = change.map_or(*value, |change| change.added[0].result(0));
            }
        }
        Ok(())
    })?;
    if interface != *cx.module().main.interface() {
        cx.module_mut().main.set_interface(interface);
    }
    Ok(())
}
