use regraft_pass::prelude::*;

use crate::files::graph_of;
use crate::{Files, paths};

/// Makes a tf.data pipeline read its files from another folder.
///
/// Only strings that reach an op which opens files are changed, be they whole paths, patterns, or the start of a
/// computed path. Either slash matches, and the results have `/`. If the elements hold the paths, they change too.
#[derive(Default, Deserialize, Describe)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
struct MovePaths {
    /// The old folder. By default, the deepest one that holds all the files; if empty, the working folder.
    from: Option<String>,
    /// The new folder. By default, the working folder.
    to: String,
}

inventory::submit! { PassInfo::module::<MovePaths>("move-paths") }

impl Pass for MovePaths {
    fn run(&self, cx: &mut Context<'_>) -> Result<()> {
        let files = Files::of(cx.module());
        for (function, id) in &files.computed {
            let name = &graph_of(cx.module(), function.as_ref())[*id].name;
            cx.notice(format!(
                "the paths that come from `{name}` are known only in a run, and are not moved"
            ));
        }
        let all = files.paths(cx.module());
        let common = || paths::common_folder(all.iter().map(|path| &path[..]));
        let from = self.from.clone().map_or_else(common, String::into_bytes);
        let moved = |path: &[u8]| paths::moved(path, &from, self.to.as_bytes());
        if let Some(example) = all.first().filter(|_| all.iter().all(|path| moved(path).is_none())) {
            let [from, example] = [&from[..], example].map(String::from_utf8_lossy);
            cx.notice(format!("no path lies in `{from}`; the first is `{example}`"));
        }
        for (function, id) in files.constants {
            let stage = |patch: &mut Patch<'_>| {
                let tensor = Files::changed(patch.root_node(), moved).or_skip("no path of it moves")?;
                patch.node_mut(id).attrs.insert("value", tensor);
                Ok(())
            };
            cx.edit(function.as_ref(), |editor| editor.rewrite(id, stage))?;
        }
        Ok(())
    }
}
