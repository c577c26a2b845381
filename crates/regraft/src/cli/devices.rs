use regraft_ir::Result;
use serde_json::json;

use super::show;
use crate::Adapter;

/// List the GPUs that `--backend gpu` can use, the default first.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  regraft devices
  regraft run model.pb --feed in.npz -o out.npz --backend gpu --adapter 1")]
pub(super) struct Args {
    /// Print JSON.
    #[arg(long)]
    json: bool,
}

impl Args {
    pub(super) fn run(self) -> Result<String> {
        let adapters = Adapter::all()?;
        if self.json {
            let entry = |Adapter {
                             name, api, driver, kind, buffer_bytes, workgroup_bytes, obstacle, ..
                         }| {
                json!({
                    "name": name, "kind": kind, "api": api, "driver": driver,
                    "buffer_bytes": buffer_bytes, "workgroup_bytes": workgroup_bytes, "obstacle": obstacle,
                })
            };
            return Ok(show::json(&Vec::from_iter(adapters.into_iter().map(entry))));
        }
        if adapters.is_empty() {
            return Ok(
                "there is no GPU adapter; `--backend gpu` needs a Vulkan, Metal or DirectX 12 driver\n"
                    .into(),
            );
        }
        let heading = ["", "adapter", "kind", "API", "largest tensor", "driver"].map(String::from);
        let rows = adapters.into_iter().enumerate().map(|(number, adapter)| {
            let Adapter { name, api, driver, kind, buffer_bytes, obstacle, .. } = adapter;
            let driver =
                obstacle.into_iter().fold(driver, |driver, why| format!("{driver}; unusable, since {why}"));
            [number.to_string(), name, kind.into(), api, show::bytes(buffer_bytes), driver]
        });
        Ok(show::table([heading].into_iter().chain(rows)))
    }
}
