//! The plugin's end of the protocol.

use std::io::{self, BufReader, BufWriter, Write};
use std::sync::{Arc, Mutex, PoisonError};

use regraft_ir::wire::Blobs;
use regraft_ir::{Diagnostic, Module, Node, Result, SavedValues};
use regraft_pass::remote::{Errand, Transcript};
use regraft_pass::{Registry, is_variable};
use regraft_tensor::Tensor;

use super::protocol::{Catalog, GREETING, Reply, Request, SERVE, Saved, VERSION, Values};
use super::socket::{self, Socket};
use crate::code;

/// Answers the tool that started this program, until it hangs up.
pub(crate) fn serve() -> Result<()> {
    _ = tracing_subscriber::fmt().with_max_level(tracing::Level::WARN).without_time().try_init();
    match answer_all() {
        Err(error) if error.kind() != io::ErrorKind::UnexpectedEof => Err(no_tool(&error)),
        _ => Ok(()),
    }
}

fn no_tool(error: &io::Error) -> Diagnostic {
    Diagnostic::new(code::PLUGIN_PROTOCOL, format!("cannot talk to regraft: {error}"))
        .help(format!("`{SERVE}` is for regraft to give; name this program in its --plugin"))
}

fn answer_all() -> io::Result<()> {
    let mut socket = socket::inherited()?;
    socket.write_all(format!("{GREETING}{VERSION}\n").as_bytes())?;
    let (mut input, mut blobs) = (BufReader::new(socket), Blobs::default());
    let mut request = blobs.receive(&mut input)?;
    let (tool, registry) = (Arc::new(Tool(Mutex::new((input, blobs)))), Registry::linked());
    let registry = || registry.as_ref().map_err(Diagnostic::clone);
    loop {
        let reply = match request {
            Request::List => Reply::Catalog(registry().and_then(catalog)),
            Request::Check(call) => {
                Reply::Checked(registry().and_then(|registry| call.check(registry)).err())
            }
            Request::Run { errand, saved } => {
                let saved = saved.map(|origin| Arc::new(OnRequest { tool: tool.clone(), origin }) as _);
                Reply::Ran(registry().and_then(|registry| run(*errand, saved, registry)))
            }
            Request::Value(_) => return Err(io::Error::other("a value came unasked")),
        };
        _ = io::stdout().flush();
        request = tool.exchange(&reply)?;
    }
}

#[derive(Debug)]
struct Tool(Mutex<(BufReader<Socket>, Blobs)>);

impl Tool {
    fn exchange(&self, reply: &Reply) -> io::Result<Request> {
        let (input, blobs) = &mut *self.0.lock().unwrap_or_else(PoisonError::into_inner);
        blobs.send(reply, &mut BufWriter::new(input.get_ref()))?;
        blobs.receive(input)
    }
}

fn catalog(registry: &Registry) -> Result<Catalog> {
    Ok(Catalog {
        passes: registry.passes().map(|(name, manual)| (name.into(), manual.clone())).collect(),
        pipelines: registry.pipelines().map(|(name, text)| (name.into(), text.into())).collect(),
        custom_ops: regraft_ops::custom_ops()?.into_iter().map(Into::into).collect(),
    })
}

fn run(
    mut errand: Errand,
    saved: Option<Arc<dyn SavedValues>>,
    registry: &Registry,
) -> Result<(Box<Transcript>, Saved)> {
    errand.module.saved = saved.clone();
    let transcript = errand.run(registry)?;
    let saved = match (&transcript.module.saved, &saved) {
        (None, _) => Saved::Dropped,
        (Some(after), Some(before)) if Arc::ptr_eq(after, before) => Saved::Kept,
        (Some(after), _) => Saved::Replaced(read_all(&transcript.module, &**after)?),
    };
    Ok((Box::new(transcript), saved))
}

fn read_all(module: &Module, saved: &dyn SavedValues) -> Result<Values> {
    let mut values = Values { origin: saved.origin(), by_name: Default::default() };
    for (_, node) in module.main.nodes().filter(|(_, node)| is_variable(node)) {
        values.by_name.extend(saved.value(node)?.map(|value| (node.name.clone(), value)));
    }
    Ok(values)
}

/// The tool's saved values, each of which crosses only if the pass reads it.
#[derive(Debug)]
struct OnRequest {
    tool: Arc<Tool>,
    origin: String,
}

impl SavedValues for OnRequest {
    fn value(&self, variable: &Node) -> Result<Option<Tensor>> {
        match self.tool.exchange(&Reply::NeedValue(Box::new(variable.clone()))) {
            Ok(Request::Value(value)) => value,
            Ok(_) => Err(no_tool(&io::Error::other("it answered out of turn"))),
            Err(error) => Err(no_tool(&error)),
        }
    }

    fn origin(&self) -> String {
        self.origin.clone()
    }
}
