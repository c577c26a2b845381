//! Compiles a model ahead of time, into a folder that needs no runtime.

use std::fs;
use std::path::Path;

use regraft_formats::{StagedFolder, write_atomically};
use regraft_ir::{Diagnostic, Graph, Module, Result, did_you_mean};
use regraft_pass::{Pipeline, Registry};
use regraft_runtime::{Bundle, Emit, Isa, Prefix};
use regraft_tensor::{Dim, Shape, Size, Symbol};

use crate::code;
use crate::interface::{self, require_outputs};
use crate::load::require_sound;

/// How to compile a model ahead of time.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct CompileOptions {
    /// Starts the names of the files and of the C functions. The default is `model`.
    pub name: String,
    /// What to write.
    pub emit: Emit,
    /// The processor to schedule C for. With one, the files are the same on every machine. The default is this one's.
    pub cpu: Option<Isa>,
    /// Inputs' shapes that say more than the model does, such as `ids=batch,128`. `?` leaves a size as it is, and
    /// the axes that have the same word share one run-time size.
    pub shapes: Vec<String>,
}

impl Default for CompileOptions {
    fn default() -> CompileOptions {
        CompileOptions { name: "model".into(), emit: Emit::C, cpu: None, shapes: Vec::new() }
    }
}

/// Writes kernels, weights and what calls them into `folder`, whole or not at all. It returns a line for each input
/// and output.
///
/// The folder has to be new, empty, or an earlier result of the same name. A training flag is false unless it is an
/// input, and variables keep the values that they have now.
pub fn compile(module: Module, options: &CompileOptions, folder: impl AsRef<Path>) -> Result<String> {
    let (folder, name) = (folder.as_ref(), &options.name);
    let prefix = Prefix::new(name).ok_or_else(|| {
        Diagnostic::new(code::BAD_PREFIX, format!("`{name}` cannot start the names of C functions"))
            .help("use a letter, followed by at most 63 letters, digits and underscores")
    })?;
    require_outputs(&module)?;
    let mut module =
        Pipeline::parse("dce, fix-training-flags", &Registry::linked()?)?.run(module, &mut [])?;
    require_sound(&module, |_| true)?;
    regraft_ops::infer_types(&mut module)?;
    let shapes = input_shapes(&module.main, &options.shapes).map_err(|error| module.locate(error))?;
    let bundle = regraft_runtime::bundle(&module, &shapes, &prefix, options.emit, options.cpu)?;

    let guard = |path: &Path| require_replaceable(path, &bundle);
    let staged = StagedFolder::new(folder, &guard)?;
    for (name, contents) in &bundle.files {
        write_atomically(staged.place(name)?, |file| file.write_all(contents))?;
    }
    staged.commit()?;
    Ok(bundle.summary)
}

fn require_replaceable(path: &Path, bundle: &Bundle) -> Result<()> {
    let refuse = |what: String| {
        let error = Diagnostic::new(code::FOLDER_TAKEN, format!("the compiled model would replace {what}"));
        Err(error.in_file(path).help("choose another folder, or move that away"))
    };
    if path.symlink_metadata().is_err() {
        return Ok(());
    }
    let Ok(entries) = fs::read_dir(path).and_then(Iterator::collect::<std::io::Result<Vec<_>>>) else {
        return refuse("something other than a folder that can be read".into());
    };
    let names = || entries.iter().map(|entry| (entry.file_name().to_string_lossy().into_owned(), entry));
    let is_earlier_result = bundle.has_predecessor(|name| fs::read(path.join(name)).ok());
    let others =
        names().filter(|(name, entry)| !(is_earlier_result && bundle.owns(name) && entry.path().is_file()));
    others.map(|(name, _)| name).min().map_or(Ok(()), |name| refuse(format!("a folder that holds `{name}`")))
}

/// By input, what the model and the user together say of its shape.
fn input_shapes(graph: &Graph, stated: &[String]) -> Result<Vec<Shape>> {
    let inputs = &graph.interface().inputs;
    let mut shapes: Vec<_> = inputs.iter().map(|port| graph.ty(port.value).shape.clone()).collect();
    let mut words = Vec::new();
    for text in stated {
        let refusal = |message: String| Diagnostic::new(code::BAD_SHAPE, message);
        let (name, dims) = parse_shape(text, &mut words).ok_or_else(|| {
            refusal(format!("`{text}` is not an input with a shape"))
                .help("write it as `image=batch,224,224,3`")
        })?;
        let value = interface::port(graph, inputs, name).ok().map(|port| port.value);
        let index = inputs.iter().position(|port| Some(port.value) == value).ok_or_else(|| {
            let help = did_you_mean(name, inputs.iter().map(|port| port.key.as_str()));
            refusal(format!("`{name}` is not an input"))
                .help(help.unwrap_or_else(|| "`regraft inspect` lists the model's inputs".into()))
        })?;
        let old = &shapes[index];
        let fits = |(axis, dim): (usize, &Dim)| match (dim, old.size(axis).and_then(Size::known)) {
            (Some(size), Some(fixed)) => *size == fixed,
            _ => true,
        };
        if old.rank().is_some_and(|rank| rank != dims.len()) || !dims.iter().enumerate().all(fits) {
            return Err(refusal(format!(
                "`{text}` does not fit the input's shape {}",
                old.without_symbols()
            ))
            .at_node(graph[inputs[index].value.node].name.clone())
            .help("write `?` for each size that the model fixes"));
        }
        shapes[index] =
            Shape::new(dims.into_iter().enumerate().map(|(axis, dim)| dim.or(old.size(axis).cloned())));
    }
    match inputs.iter().zip(&shapes).find(|(_, shape)| shape.rank().is_none()) {
        Some((port, _)) => {
            let error = Diagnostic::new(
                code::BAD_SHAPE,
                format!("the rank of the input `{}` is not known", port.key),
            );
            let help = format!("state its shape, as in `--shape {}=batch,28,28`", port.key);
            Err(error.at_node(graph[port.value.node].name.clone()).help(help))
        }
        None => Ok(shapes),
    }
}

/// `words` has the names of the run-time sizes so far.
fn parse_shape<'a>(text: &'a str, words: &mut Vec<&'a str>) -> Option<(&'a str, Vec<Dim>)> {
    let (name, sizes) = text.rsplit_once('=')?;
    // `1x?x3`, as `pin-shapes` has it.
    let is_crossed = sizes.starts_with(|c: char| !c.is_alphabetic()) && !sizes.contains(',');
    let sizes = sizes.split(if is_crossed { 'x' } else { ',' }).filter(|_| !sizes.trim().is_empty());
    let dims = sizes.map(str::trim).map(|size| match size {
        "?" | "-1" => Some(None),
        _ if Prefix::new(size).is_some() => {
            words.extend((!words.contains(&size)).then_some(size));
            // Inference numbers its own symbols from zero.
            let position = words.iter().position(|&word| word == size)?;
            Some(Some(Symbol(u32::MAX - position as u32).into()))
        }
        _ => size.parse::<u32>().ok().map(|size| Some(Size::from(size as usize))),
    });
    Some((name.trim(), dims.collect::<Option<_>>()?))
}
