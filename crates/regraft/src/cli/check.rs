use std::fmt::Write;

use regraft_ir::{Diagnostic, Name, Result, printable};
use regraft_legalize::Target;
use serde_json::{Value, json};

use super::flags::DeviceFlag;
use super::model::Model;
use super::show;
use crate::{Assessment, Concession, Finding, Remedy, code};

/// List all that stops a model on a TensorFlow, and what fixes each cause.
///
/// Each fix is tried on a copy. The exit status is 1 if anything stops the model as it is.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  regraft check model.pb --target tf-1.3
  regraft check export --target tf-1.15 --device gpu
  regraft check model.pb --target embedded.toml --json")]
pub(super) struct Args {
    #[command(flatten)]
    model: Model,
    /// The TensorFlow that must run it: a release such as tf-1.3, or a target file.
    #[arg(long, value_name = "T")]
    target: String,
    #[command(flatten)]
    device: DeviceFlag,
    /// Print JSON, in which no list is cut short.
    #[arg(long)]
    json: bool,
}

impl Args {
    pub(super) fn run(self) -> Result<String> {
        let target = self.device.target(&self.target)?;
        let assessment = crate::check(self.model.load_any()?, target, &regraft_pass::Registry::linked()?)?;
        assessment.notices.iter().for_each(|notice| tracing::warn!("{notice}"));
        let opt = format!("regraft opt {} -o OUT.pb", self.model.spelling());
        let report = Report { assessment, target, opt };
        let text = if self.json { show::json(&report.json()) } else { report.text() };
        if report.assessment.findings.is_empty() {
            return Ok(text);
        }
        super::print(&text)?;
        Err(report.refusal().in_file(&self.model.path))
    }
}

struct Report {
    assessment: Assessment,
    target: Target,
    /// How every command that fixes something begins.
    opt: String,
}

impl Report {
    fn command(&self, remedy: Remedy) -> String {
        let target = show::quoted(&self.target.to_string());
        format!("{} --target {target} {}", self.opt, remedy.flags()).trim_end().into()
    }

    fn text(&self) -> String {
        let findings = &self.assessment.findings;
        if findings.is_empty() {
            return printable(&format!("the model runs on {} as it is", self.target)) + "\n";
        }
        let mut text = String::new();
        let same_remedy = |a: &Finding, b: &Finding| a.fix.as_ref().ok() == b.fix.as_ref().ok();
        for section in findings.chunk_by(same_remedy) {
            _ = match section[0].fix {
                Err(_) => writeln!(text, "not fixable:"),
                Ok(remedy) => writeln!(text, "{}:\n  $ {}", title(remedy), printable(&self.command(remedy))),
            };
            for Finding { cause, nodes, fix } in section {
                _ = writeln!(text, "  - {}", printable(cause));
                let details = [
                    (!nodes.is_empty()).then(|| listed(nodes)),
                    fix.as_ref().err().map(|why| format!("why: {why}")),
                ];
                details.iter().flatten().for_each(|line| _ = writeln!(text, "      {}", printable(line)));
            }
            text.push('\n');
        }
        text
    }

    fn json(&self) -> Value {
        let finding = |Finding { cause, nodes, fix }: &Finding| {
            let node = |(function, name): &(Option<Name>, Name)| json!({ "function": function.as_deref(), "node": name.as_str() });
            json!({
                "cause": cause,
                "fix": fix.as_ref().map_or("none", |remedy| if remedy.concession == Concession::None { "exact" } else { "lossy" }),
                "pipeline": fix.as_ref().ok().map(|remedy| remedy.pipeline),
                "command": fix.as_ref().ok().map(|&remedy| self.command(remedy)),
                "reason": fix.as_ref().err(),
                "nodes": Vec::from_iter(nodes.iter().map(node)),
            })
        };
        let Assessment { findings, remedy, notices } = &self.assessment;
        json!({
            "target": self.target.to_string(),
            "device": self.target.device().to_string(),
            "runs": findings.is_empty(),
            "blockers": Vec::from_iter(findings.iter().map(finding)),
            "command": remedy.map(|remedy| self.command(remedy)),
            "notices": Vec::from_iter(self.target.notices().iter().chain(notices)),
        })
    }

    fn refusal(&self) -> Diagnostic {
        let error =
            Diagnostic::new(code::BLOCKED, format!("the model does not run on {} as it is", self.target));
        match self.assessment.remedy {
            Some(remedy) => error.help(format!("this fixes all of it: {}", self.command(remedy))),
            None => error.help(
                "no command succeeds until what is not fixable is gone: \
                 leave it out with `--inputs` and `--outputs`, or change the model",
            ),
        }
    }
}

fn title(remedy: Remedy) -> String {
    let how = match remedy.concession {
        Concession::None => "exactly",
        Concession::Precision => "with a loss, which `legalize-types(lossy)` accepts",
        Concession::Interface => "with a loss, and with other types for inputs or outputs",
    };
    let when = if remedy.pipeline == "inference" { ", in a model frozen for inference" } else { "" };
    format!("fixable {how}{when}")
}

fn listed(nodes: &[(Option<Name>, Name)]) -> String {
    let name = |(function, name): &(Option<Name>, Name)| match function {
        Some(function) => format!("`{name}` in `{function}`"),
        None => format!("`{name}`"),
    };
    format!("at {}", regraft_legalize::listed(&Vec::from_iter(nodes.iter().map(name))))
}
