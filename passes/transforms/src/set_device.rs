use regraft_pass::prelude::*;

/// Pins the nodes to a device.
///
/// A node of a function that has no device of its own keeps following its caller. `strip-devices` removes the pins.
#[derive(Default, Deserialize, Describe)]
#[serde(default, rename_all = "kebab-case")]
struct SetDevice {
    /// The device, such as `/device:CPU:0`. Without it nothing changes.
    device: Option<String>,
    /// Leave the nodes that have a device as they are.
    only_unset: bool,
}

inventory::submit! { PassInfo::module::<SetDevice>("set-device") }

impl Pass for SetDevice {
    fn run(&self, cx: &mut Context<'_>) -> Result<()> {
        if self.device.is_none() {
            cx.notice("nothing changes without the option `device`");
        }
        cx.rewrite(&[self])
    }
}

impl Rewrite for SetDevice {
    type Root = AnyNode;

    fn rewrite(&self, _: AnyNode, patch: &mut Patch<'_>) -> Outcome {
        let (root, old) = (patch.root(), &patch.root_node().device);
        let Some(device) = self.device.as_ref().filter(|&device| old != device) else { return Ok(()) };
        if old.is_empty() && patch.graph().is_body() {
            return Ok(());
        }
        (old.is_empty() || !self.only_unset).or_skip("it has a device")?;
        patch.node_mut(root).device = device.into();
        Ok(())
    }
}
