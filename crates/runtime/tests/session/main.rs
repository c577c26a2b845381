//! The CPU backend through its public API.

#[cfg(feature = "gpu")]
mod adapter;
mod flow;
mod recorded;
mod regions;

use regraft_runtime::{Backend, Options, Session};

fn session(text: &str, options: Options) -> regraft_ir::Result<Session> {
    Session::new(regraft_ir::text::parse(text, &regraft_ops::TensorFlow).unwrap(), options)
}

fn without_fallback(backend: Backend) -> Options {
    let mut options = Options::new(backend);
    options.fallback = false;
    options
}

fn on_threads(count: usize) -> Options {
    let mut options = Options::default();
    options.threads = Some(count);
    options
}
