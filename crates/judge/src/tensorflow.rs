//! A real TensorFlow release in a child process.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{BufRead, BufReader, Write};
use std::path::PathBuf;
use std::process::{Child, ChildStdout, Command, Stdio};
use std::time::Instant;

use anyhow::{Context, Result, bail, ensure};
use base64::Engine;
use base64::prelude::BASE64_STANDARD as BASE64;
use regraft::ir::{Graph, Value};
use regraft::tensor::{Bytes, DType};
use regraft::{Module, Tensor};
use regraft_legalize::Target;
use serde::{Deserialize, Serialize};
use tempfile::TempDir;

const RUNNER: &str = include_str!("runner.py");

/// What a release did with a graph.
#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Outcome<T = Tensor> {
    /// The outputs of each call, one after the other.
    Gives(Vec<T>),
    /// The importer, which checks shapes, has an objection.
    Unloadable(String),
    Rejects(String),
    Aborts,
}

#[derive(Serialize, Deserialize)]
struct Encoded {
    dtype: i32,
    dims: Vec<usize>,
    /// Each string, or else all the bytes.
    parts: Vec<String>,
}

#[derive(Serialize)]
struct Request<'a> {
    graph: String,
    feeds: Vec<(String, Encoded)>,
    fetches: Vec<String>,
    targets: Vec<&'a str>,
    initializers: Vec<&'a str>,
    calls: usize,
}

/// Runs modules on one release. Its replies are kept in the user's cache, so a second sweep asks only what is new.
pub(crate) struct TensorFlow {
    release: Target,
    runner: Option<(Child, BufReader<ChildStdout>)>,
    replies: HashMap<String, String>,
    log: File,
    scratch: TempDir,
}

impl TensorFlow {
    pub(crate) fn new(release: Target) -> Result<TensorFlow> {
        let folder = cache("regraft-judge")?;
        fs::create_dir_all(&folder)?;
        let path = folder.join(format!("{release}-{}.txt", &blake3::hash(RUNNER.as_bytes()).to_hex()[..8]));
        let log = File::options().create(true).append(true).open(&path)?;
        let text = fs::read_to_string(&path)?;
        let whole = text.split_inclusive('\n').filter(|line| line.ends_with('\n'));
        let replies =
            whole.filter_map(|line| line.split_once(' ')).map(|(key, reply)| (key.into(), reply.into()));
        // Saving syncs the file, which costs nothing in memory.
        let scratch = tempfile::tempdir_in("/dev/shm").or_else(|_| tempfile::tempdir())?;
        Ok(TensorFlow { release, runner: None, replies: replies.collect(), log, scratch })
    }

    /// The release that the tests were recorded on.
    pub(crate) fn today() -> Result<TensorFlow> {
        TensorFlow::new(regraft::prelude::ops::signature::REGISTRY.version().parse()?)
    }

    /// Loads a module with Python's importer, runs its initializers, and calls it `calls` times.
    pub(crate) fn run(&mut self, module: &Module, inputs: &[Tensor], calls: usize) -> Result<Outcome> {
        let path = self.scratch.path().join("graph.pb");
        regraft::save(module, &path)?;
        let (graph, interface) = (&module.main, module.main.interface());
        let feeds = interface.inputs.iter().zip(inputs);
        let request = serde_json::to_string(&Request {
            graph: BASE64.encode(fs::read(path)?),
            feeds: feeds
                .map(|(port, input)| Ok((name(graph, port.value), encode(input)?)))
                .collect::<Result<_>>()?,
            fetches: interface.outputs.iter().map(|port| name(graph, port.value)).collect(),
            targets: interface.targets.iter().map(|target| graph[target.node].name.as_str()).collect(),
            initializers: interface.initializers.iter().map(|&id| graph[id].name.as_str()).collect(),
            calls,
        })?;
        self.outcome(request)
    }

    /// The ops that Python's importer knows, unless it knows all.
    pub(crate) fn python_ops(&mut self) -> Result<Option<Vec<Bytes>>> {
        match self.outcome("{}".into())? {
            Outcome::Gives(names) => {
                Ok(names.first().map(|names| names.strings().map(Vec::from)).transpose()?)
            }
            failure => bail!("{} does not list its ops: {failure:?}", self.release),
        }
    }

    fn outcome(&mut self, request: String) -> Result<Outcome> {
        let key = blake3::hash(request.as_bytes()).to_hex()[..32].to_owned();
        if !self.replies.contains_key(&key) {
            let start = Instant::now();
            let mut reply = self.ask(request.clone())?;
            // An earlier graph may have damaged the process. The next one is fresh. A kernel that hung would again.
            if reply.starts_with("\"aborts\"") && start.elapsed().as_secs() < 3 {
                reply = self.ask(request)?;
            }
            self.log.write_all(format!("{key} {reply}").as_bytes())?;
            self.replies.insert(key.clone(), reply);
        }
        // Python spells a stray byte in a message as half of a surrogate pair.
        let reply = self.replies[&key].replace("\\udc", "\\u00");
        Ok(match serde_json::from_str::<Outcome<Encoded>>(&reply)? {
            Outcome::Gives(results) => Outcome::Gives(results.iter().map(decode).collect::<Result<_>>()?),
            Outcome::Unloadable(why) => Outcome::Unloadable(crate::one_line(&why)),
            Outcome::Rejects(why) => Outcome::Rejects(crate::one_line(&why)),
            Outcome::Aborts => Outcome::Aborts,
        })
    }

    fn ask(&mut self, request: String) -> Result<String> {
        let (child, replies) = match &mut self.runner {
            Some(runner) => runner,
            unstarted => unstarted.insert(start(self.release)?),
        };
        child.stdin.as_mut().context("the runner has no input")?.write_all((request + "\n").as_bytes())?;
        let mut reply = String::new();
        ensure!(replies.read_line(&mut reply)? > 0, "the runner of {} has ended", self.release);
        Ok(reply)
    }
}

impl Drop for TensorFlow {
    fn drop(&mut self) {
        // Waiting closes its input, at whose end it stops.
        _ = self.runner.take().map(|(mut child, _)| child.wait());
    }
}

fn start(release: Target) -> Result<(Child, BufReader<ChildStdout>)> {
    let series = release.to_string().replace("tf-", "");
    let environment = if series == "2.21" { "tf2".into() } else { format!("tf{series}") };
    let python = cache("regraft-envs")?.join(&environment).join("bin/python");
    let mut child = Command::new(&python)
        .args(["-W", "ignore", "-c", RUNNER])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()
        .with_context(|| format!("cannot start {}; run `cargo xtask env {environment}`", python.display()))?;
    let (mut replies, mut version) =
        (BufReader::new(child.stdout.take().context("no output")?), String::new());
    replies.read_line(&mut version)?;
    ensure!(version.starts_with(&format!("\"{series}.")), "{} has no TensorFlow {series}", python.display());
    Ok((child, replies))
}

fn cache(name: &str) -> Result<PathBuf> {
    Ok(std::env::home_dir().context("there is no home folder; set HOME")?.join(".cache").join(name))
}

fn name(graph: &Graph, value: Value) -> String {
    format!("{}:{}", graph[value.node].name, value.port)
}

fn encode(tensor: &Tensor) -> Result<Encoded> {
    let parts = match tensor.dtype() {
        DType::String => tensor.strings()?.iter().map(|string| BASE64.encode(string)).collect(),
        _ => vec![BASE64.encode(tensor.bytes()?)],
    };
    Ok(Encoded { dtype: tensor.dtype().number(), dims: tensor.dims().into(), parts })
}

fn decode(encoded: &Encoded) -> Result<Tensor> {
    let parts = encoded.parts.iter().map(|part| BASE64.decode(part).map(Bytes::from));
    let parts = parts.collect::<Result<Vec<_>, _>>()?;
    Ok(match DType::from_number(encoded.dtype).context("an unknown type")? {
        DType::String => Tensor::from_strings(&encoded.dims, parts)?,
        dtype => Tensor::from_bytes(dtype, &encoded.dims, parts.concat().into())?,
    })
}
