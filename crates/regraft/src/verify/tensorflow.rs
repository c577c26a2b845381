//! The user's own TensorFlow, in a child process that runs `judge.py`.

use std::cell::RefCell;
use std::fmt::Display;
use std::fs::{self, File};
use std::io::{BufRead, BufReader, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdout, Command, Stdio};

use regraft_ir::{Diagnostic, Module, NodeId, Port, Result};
use regraft_pass::is_variable;
use regraft_tensor::{Tensor, npz};
use serde::Deserialize;
use serde_json::json;
use tempfile::TempDir;

use super::confine::require_confined;
use crate::code;

/// Sets the script's replies apart from whatever else is printed.
const REPLY: &str = "regraft-judge ";

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Reply {
    Version(String),
    Done(()),
    Refused(String),
}

pub(super) struct TensorFlowProcess {
    name: String,
    python: PathBuf,
    child: RefCell<(Child, BufReader<ChildStdout>)>,
    folder: TempDir,
}

impl TensorFlowProcess {
    pub(super) fn start(python: &Path) -> Result<TensorFlowProcess> {
        let _span = tracing::debug_span!("start TensorFlow").entered();
        let spawn = || {
            let folder = tempfile::tempdir()?;
            fs::write(folder.path().join("judge.py"), include_str!("judge.py"))?;
            let mut child = Command::new(python)
                .arg(folder.path().join("judge.py"))
                .stdin(Stdio::piped())
                .stdout(Stdio::piped())
                .stderr(File::create(folder.path().join("log"))?)
                .spawn()?;
            let replies = BufReader::new(child.stdout.take().expect("it is piped"));
            std::io::Result::Ok((folder, RefCell::new((child, replies))))
        };
        let (folder, child) = spawn().map_err(|cause| broken(python, cause))?;
        let mut process = TensorFlowProcess { name: String::new(), python: python.into(), child, folder };
        let Reply::Version(version) = process.reply()? else {
            return Err(broken(python, "it gave no version"));
        };
        process.name = format!("TensorFlow {version}");
        Ok(process)
    }

    pub(super) fn name(&self) -> &str {
        &self.name
    }

    pub(super) fn run(&self, mut module: Module, calls: &[Vec<Tensor>]) -> Result<Result<Vec<Vec<Tensor>>>> {
        require_confined(&module)?;
        let (saved, path) = (module.saved.take(), |name| self.folder.path().join(name));
        let (graph, interface) = (&module.main, module.main.interface());
        let (mut arrays, mut variables) = (Vec::new(), Vec::new());
        for (_, node) in graph.nodes().filter(|(_, node)| is_variable(node)) {
            if let Some(value) = saved.as_ref().map(|saved| saved.value(node)).transpose()?.flatten() {
                arrays.push((format!("variable{}", variables.len()), value));
                variables.push(node.name.as_str());
            }
        }
        for (call, inputs) in calls.iter().enumerate() {
            arrays
                .extend(inputs.iter().enumerate().map(|(at, input)| (format!("{call}_{at}"), input.clone())));
        }
        let tensor = |port: &Port| format!("{}:{}", graph[port.value.node].name, port.value.port);
        let node = |&id: &NodeId| graph[id].name.as_str();
        let request = json!({
            "variables": variables,
            "initializers": Vec::from_iter(interface.initializers.iter().map(node)),
            "inputs": Vec::from_iter(interface.inputs.iter().map(tensor)),
            "outputs": Vec::from_iter(interface.outputs.iter().map(tensor)),
            "targets": Vec::from_iter(interface.targets.iter().map(|target| node(&target.node))),
            "calls": calls.len(),
        });
        let outputs: Vec<_> = interface.outputs.iter().map(|port| graph.ty(port.value).dtype).collect();
        // Without an interface, the file has the graph's own names and nothing else.
        module.main.set_interface(Default::default());
        if let Err(error) = regraft_formats::write(&module, path("graph.pb")) {
            return Ok(Err(error));
        }

        let failed = |cause: &dyn Display| broken(&self.python, cause);
        let file = File::create(path("in.npz")).map_err(|cause| failed(&cause))?;
        npz::write(BufWriter::new(file), &arrays).map_err(|cause| failed(&cause))?;
        // If the process has gone, the lack of a reply says so, with its last words.
        _ = writeln!(self.child.borrow_mut().0.stdin.as_mut().expect("it is piped"), "{request}");
        if let Reply::Refused(reason) = self.reply()? {
            return Ok(Err(Diagnostic::new(code::JUDGE_REFUSES, reason)));
        }
        let file = File::open(path("out.npz")).map_err(|cause| failed(&cause))?;
        let arrays = npz::read(BufReader::new(file)).map_err(|cause| failed(&cause))?;
        let result = |call: usize, at: usize| {
            let found = arrays.iter().find(|(name, _)| *name == format!("{call}_{at}"));
            let (_, tensor) = found.ok_or_else(|| failed(&"a result is missing"))?;
            // NumPy has only the bits of bfloat16 and of the quantized types.
            Ok(tensor.reinterpret(outputs[at]).unwrap_or_else(|_| tensor.clone()))
        };
        let results = (0..calls.len()).map(|call| (0..outputs.len()).map(|at| result(call, at)).collect());
        results.collect::<Result<_>>().map(Ok)
    }

    fn reply(&self) -> Result<Reply> {
        let (_, replies) = &mut *self.child.borrow_mut();
        let mut lines = replies.split(b'\n').map_while(Result::ok);
        let reply = lines.find_map(|line| serde_json::from_slice(line.strip_prefix(REPLY.as_bytes())?).ok());
        reply.ok_or_else(|| {
            let log = fs::read(self.folder.path().join("log")).unwrap_or_default();
            let log = String::from_utf8_lossy(&log);
            broken(&self.python, log.trim().lines().last().unwrap_or("it ended without a word"))
        })
    }
}

impl Drop for TensorFlowProcess {
    fn drop(&mut self) {
        let (child, _) = self.child.get_mut();
        _ = child.kill();
        _ = child.wait();
    }
}

fn broken(python: &Path, cause: impl Display) -> Diagnostic {
    Diagnostic::new(code::JUDGE_BROKEN, format!("cannot run TensorFlow with `{}`", python.display()))
        .note(cause.to_string())
        .help("give --verify-with a Python 3.6 or later in which `import tensorflow` works")
}
