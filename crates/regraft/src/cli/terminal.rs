//! Standard error: notices and logs from `tracing` events, and progress from its spans.

use std::fmt::{self, Write as _};
use std::fs::File;
use std::io::{self, IsTerminal, Write as _};
use std::path::Path;
use std::sync::OnceLock;
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};
use regraft_ir::{Diagnostic, Result, printable};
use tracing::field::{Field, Visit};
use tracing::span::{Attributes, Id};
use tracing::{Event, Level, Metadata, Subscriber};
use tracing_chrome::{ChromeLayerBuilder, FlushGuard};
use tracing_subscriber::layer::{Context, Layer, SubscriberExt};
use tracing_subscriber::registry::LookupSpan;
use tracing_subscriber::util::SubscriberInitExt;

use crate::code;

/// Work that ends sooner than this shows no progress.
const PATIENCE: Duration = Duration::from_millis(400);

static SPINNER: OnceLock<ProgressBar> = OnceLock::new();

/// Writes lines to standard error as they are, clear of the progress.
pub(super) fn write_raw(text: &str) {
    SPINNER.get_or_init(ProgressBar::hidden).suspend(|| _ = io::stderr().write_all(text.as_bytes()));
}

pub(super) fn trace_file(path: &Path) -> Result<File> {
    let refuse = |cause| Diagnostic::new(code::CANNOT_RECORD, format!("cannot write the trace: {cause}"));
    File::create(path).map_err(|cause| refuse(cause).in_file(path))
}

#[derive(Clone)]
pub(super) struct Terminal {
    spinner: ProgressBar,
    /// The least important events that are shown.
    level: Level,
}

/// What a span is doing, and since when.
struct Work {
    label: String,
    start: Instant,
}

impl Terminal {
    /// The trace is complete once its guard is dropped.
    pub(super) fn install(verbosity: u8, quiet: bool, trace: Option<File>) -> (Terminal, Option<FlushGuard>) {
        let level = match verbosity {
            0 if quiet => Level::ERROR,
            0 => Level::WARN,
            1 => Level::DEBUG,
            _ => Level::TRACE,
        };
        let style = ProgressStyle::with_template("{spinner} {elapsed:>3} {wide_msg}");
        let spinner = ProgressBar::with_draw_target(None, ProgressDrawTarget::hidden())
            .with_style(style.expect("the template is well formed"));
        if !quiet && io::stderr().is_terminal() {
            let spinner = spinner.clone();
            std::thread::spawn(move || {
                std::thread::sleep(PATIENCE);
                spinner.set_draw_target(ProgressDrawTarget::stderr());
                spinner.enable_steady_tick(Duration::from_millis(100));
            });
        }
        let terminal = Terminal { spinner, level };
        _ = SPINNER.set(terminal.spinner.clone());
        let (chrome, guard) =
            trace.map(|file| ChromeLayerBuilder::new().writer(file).include_args(true).build()).unzip();
        // A plugin's `main` may have installed a subscriber of its own, which then stays.
        _ = tracing_subscriber::registry().with(terminal.clone()).with(chrome).try_init();
        (terminal, guard)
    }

    /// Clears the progress, for good.
    pub(super) fn finish(self) {
        self.spinner.finish_and_clear();
    }

    fn say(&self, kind: &str, text: &str) {
        self.spinner.suspend(|| _ = writeln!(io::stderr(), "{kind}: {}", printable(text)));
    }

    fn show_progress<S: Subscriber + for<'a> LookupSpan<'a>>(
        &self,
        innermost: Option<Id>,
        cx: &Context<'_, S>,
    ) {
        let spans =
            innermost.and_then(|id| cx.span_scope(&id)).into_iter().flat_map(|scope| scope.from_root());
        let labels: Vec<_> =
            spans.filter_map(|span| Some(span.extensions().get::<Work>()?.label.clone())).collect();
        self.spinner.set_message(printable(&labels.join(": ")));
    }
}

impl<S: Subscriber + for<'a> LookupSpan<'a>> Layer<S> for Terminal {
    fn enabled(&self, metadata: &Metadata<'_>, _: Context<'_, S>) -> bool {
        // The GPU's libraries log every step of their own.
        let is_foreign = ["naga", "wgpu"].iter().any(|name| metadata.target().starts_with(name));
        !is_foreign
            && *metadata.level() <= if metadata.is_span() { self.level.max(Level::DEBUG) } else { self.level }
    }

    fn on_new_span(&self, attributes: &Attributes<'_>, id: &Id, cx: Context<'_, S>) {
        let mut label = Words { text: attributes.metadata().name().into(), with_names: false };
        attributes.record(&mut label);
        if let Some(span) = cx.span(id) {
            span.extensions_mut().insert(Work { label: label.text, start: Instant::now() });
        }
    }

    fn on_enter(&self, id: &Id, cx: Context<'_, S>) {
        self.show_progress(Some(id.clone()), &cx);
    }

    fn on_close(&self, id: Id, cx: Context<'_, S>) {
        let Some(span) = cx.span(&id) else { return };
        if let Some(Work { label, start }) = span.extensions().get().filter(|_| self.level >= Level::DEBUG) {
            self.say("log", &format!("{label} took {:.1?}", start.elapsed()));
        }
        self.show_progress(span.parent().map(|parent| parent.id()), &cx);
    }

    fn on_event(&self, event: &Event<'_>, _: Context<'_, S>) {
        let mut words = Words { text: String::new(), with_names: true };
        event.record(&mut words);
        self.say(
            if *event.metadata().level() <= Level::WARN { "note" } else { "log" },
            words.text.trim_start(),
        );
    }
}

/// The fields of a span or an event, on one line.
struct Words {
    text: String,
    with_names: bool,
}

impl Visit for Words {
    fn record_str(&mut self, field: &Field, value: &str) {
        self.record_debug(field, &format_args!("{value}"));
    }

    fn record_debug(&mut self, field: &Field, value: &dyn fmt::Debug) {
        _ = match field.name() {
            name if self.with_names && name != "message" => write!(self.text, " {name}={value:?}"),
            _ => write!(self.text, " {value:?}"),
        };
    }
}
